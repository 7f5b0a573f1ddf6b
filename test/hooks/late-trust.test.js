import { chmodSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { NO_BASES, stage } from '../support/metered.js';
import { billed } from '../support/workspace.js';

const STARTED_WITH = `/(^|\\0)NODE_EXTRA_CA_CERTS=/.test(require('fs').readFileSync('/proc/self/environ', 'utf8'))`;

/** Makes a model call as a client with a proxy agent does. `more` has further options for its TLS. */
const throughProxy = (more = '') => `
const proxy = new URL(process.env.HTTPS_PROXY);
const headers = { 'proxy-authorization': 'Basic ' + btoa(proxy.username + ':' + proxy.password) };
require('http')
  .request({ host: proxy.hostname, port: proxy.port, method: 'CONNECT', path: 'api.openai.com:443', headers })
  .on('connect', (_, socket) =>
    require('tls').connect({ socket, servername: 'api.openai.com', ${more} }).resume()
      .write('POST /v1/responses HTTP/1.1\\r\\nHost: api.openai.com\\r\\nConnection: close\\r\\nContent-Length: 19\\r\\n\\r\\n{"model":"gpt-5.5"}'))
  .end();`;

async function withoutExtraAuthorities() {
  const space = await stage({}, NO_BASES);
  space.env.NODE_EXTRA_CA_CERTS = undefined;
  return space;
}

test.each([
  ['itself', throughProxy()],
  ['with a context of its own', throughProxy(`secureContext: require('tls').createSecureContext()`)],
  ['in a worker thread', `new (require('worker_threads').Worker)('./call.cjs')`],
  ['in a child with no hook', `require('child_process').execSync('NODE_OPTIONS= node call.cjs')`],
])('a Node command trusts the meter behind the proxy: %s', async (_name, source) => {
  const space = await withoutExtraAuthorities();
  space.write('call.cjs', throughProxy());
  space.write('main.cjs', source);
  const { report, stderr } = await space.run('--steps 5', ['node', 'main.cjs']);
  expect(report, stderr).toMatchObject({ reason: 'done', used: { ...billed(space.bill), steps: 1 } });
});

test('a Node command still rejects a certificate that nobody vouches for', async () => {
  const space = await withoutExtraAuthorities();
  space.write('main.cjs', throughProxy());
  const { stderr } = await space.run('--steps 5 --allow-host api.openai.com --pass-keys', ['node', 'main.cjs']);
  expect([stderr, space.bill]).toEqual([expect.stringMatching(/SELF_SIGNED|UNABLE_TO_VERIFY/), []]);
});

test('a Node program that names authorities of its own keeps them behind the proxy', async () => {
  const space = await withoutExtraAuthorities();
  space.write('main.cjs', throughProxy());
  const line = `NODE_EXTRA_CA_CERTS=${space.env.SSL_CERT_FILE} node main.cjs`;
  const { code, stderr } = await space.run('--steps 5 --allow-host api.openai.com --pass-keys', line);
  expect([code, space.bill.length], stderr).toEqual([0, 1]);
});

describe.runIf(process.platform === 'linux')('NODE_EXTRA_CA_CERTS, which slows the start of Node 20', () => {
  const isNeededAtStart = !process.version.startsWith('v20.');
  const SOURCE = `console.log(${STARTED_WITH}, require('fs').existsSync(process.env.NODE_EXTRA_CA_CERTS))`;

  test.each([
    [['node', 'agent.cjs'], isNeededAtStart],
    [['./agent.cjs'], isNeededAtStart],
    [['sh', '-c', 'node agent.cjs'], true],
  ])('is set for the code of %j, and at its start: %s', async (command, isSetAtStart) => {
    const space = await withoutExtraAuthorities();
    chmodSync(space.write('agent.cjs', `#!/usr/bin/env node\n${SOURCE}`), 0o755);
    expect((await space.run('--steps 5', command)).stdout).toBe(`${isSetAtStart} true\n`);
  });

  test("is set at the start if it has the user's own authorities", async () => {
    const space = await stage();
    expect((await space.run('--steps 5', ['node', '-e', SOURCE])).stdout).toBe('true true\n');
  });
});

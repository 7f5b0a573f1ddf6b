import { once } from 'node:events';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test } from 'vitest';
import { stage } from '../../support/metered.js';
import { APIS } from '../../support/providers/apis.js';
import { billed, fixture, workspace } from '../../support/workspace.js';

const NO_BASES = { ANTHROPIC_BASE_URL: undefined, OPENAI_BASE_URL: undefined, GOOGLE_GEMINI_BASE_URL: undefined };
const ANSWER = '{"choices":[],"usage":{"prompt_tokens":5,"completion_tokens":5}}';

/** A port that is free now. */
async function freePort() {
  const { stdout } = await workspace().start([
    'node',
    '-e',
    `const s = net.createServer().listen(0, () => console.log(s.address().port, '') || s.close())`,
  ]);
  return Number(stdout);
}

const withServer = (port, line) =>
  `node -e 'http.createServer((q, r) => q.resume().on("end", () => r.end(${JSON.stringify(ANSWER)}))).listen(${port}, "127.0.0.1", () => console.log("up"))' >up &
  until test -s up; do sleep 0.05; done; ${line}`;
const NODE = `node ${fixture('clients/calls.cjs')} fetch`;
const CURL = `for n in 1 2 3 4; do curl -sf "$(cat base)/chat/completions" -d '{"model":"gpt-4o"}' || exit; done`;
const PYTHON = `python3 -c 'import urllib.request as u
for _ in range(4): u.urlopen(open("base").read() + "/chat/completions", b"""{"model":"gpt-4o"}""").read()'`;

describe.runIf(process.platform === 'linux')('a server on loopback', () => {
  test.each([NODE, CURL, PYTHON].flatMap((line) => [true, false].map((isInDotEnv) => ({ line, isInDotEnv }))))(
    'that the run has started is a mock, and is not counted (.env names it: $isInDotEnv): $line',
    async ({ line, isInDotEnv }) => {
      const [space, port] = [workspace(), await freePort()];
      space.write('base', `http://127.0.0.1:${port}/v1`);
      if (isInDotEnv) space.write('.env', `OPENAI_BASE_URL=http://127.0.0.1:${port}/v1`);
      const { code, report } = await space.run('--steps 3', withServer(port, line));
      expect([code, report.used.steps]).toEqual([0, 0]);
    },
  );

  test.each([
    `node -e 'http.request({ port: process.env.PORT, host: "127.0.0.1", method: "POST", path: "/v1/responses", headers: { host: "api.openai.com" } }, (r) => r.pipe(process.stdout)).end("{}")'`,
    `python3 -c 'import http.client, os
c = http.client.HTTPConnection("127.0.0.1", int(os.environ["PORT"]))
c.request("POST", "/v1/responses", b"{}", {"Host": "api.openai.com"}); print(c.getresponse().read().decode(), end="")'`,
  ])('that the run has started gets a call whose Host header names a provider: %s', async (line) => {
    const port = await freePort();
    const space = await stage({}, { PORT: String(port) });
    const { stdout, report } = await space.run('--steps 3', withServer(port, line));
    expect([stdout, report.used.steps, space.bill]).toEqual([ANSWER, 0, []]);
  });

  test.each([
    `node -e 'net.connect(process.env.PORT, "127.0.0.1", process.exit).on("error", () => console.log("closed"))'`,
    `python3 -c 'import os, socket; socket.socket().connect_ex(("127.0.0.1", int(os.environ["PORT"]))) and print("closed")'`,
  ])('that .env names is closed until it listens: %s', async (line) => {
    const port = await freePort();
    const space = workspace({ PORT: String(port) });
    space.write('.env', `OPENAI_BASE_URL=http://127.0.0.1:${port}/v1`);
    expect((await space.run('--steps 3', line)).stdout).toBe('closed\n');
  });

  test('outside the run that .env names gets the real key with a request that is no model call', async () => {
    const space = await stage({}, NO_BASES);
    space.write('.env', `OPENAI_BASE_URL=${space.upstream.url}/v1`);
    const headers = '{ authorization: "Bearer " + process.env.OPENAI_API_KEY }';
    await space.run('', ['node', '-e', `fetch("${space.upstream.url}/v1/models", { headers: ${headers} })`]);
    expect(space.upstream.requests[0].headers.authorization).toBe(`Bearer ${space.env.OPENAI_API_KEY}`);
  });

  test('that the run has started and the user has named is a model, and is counted', async () => {
    const port = await freePort();
    const space = workspace({ OPENAI_BASE_URL: `http://127.0.0.1:${port}/v1` });
    const { code, report } = await space.run('--steps 3', withServer(port, `echo $OPENAI_BASE_URL >base; ${CURL}`));
    expect([code, report.used.tokens]).toEqual([121, 30]);
  });

  test.each([NODE, PYTHON])('outside the run is a gateway, though nothing names it: %s', async (line) => {
    const space = await stage({}, NO_BASES);
    space.write('base', `${space.upstream.url}/v1`);
    const { code, report } = await space.run('--steps 3', line);
    expect([code, space.bill.length]).toEqual([121, 3]);
    expect(report.used).toMatchObject(billed(space.bill));
  });

  test.each([
    ['another address', '127.0.0.2', ''],
    [
      'the same address, and has stopped',
      '127.0.0.1',
      `(await import('node:child_process')).execSync('curl -s 127.0.0.1:' + port);`,
    ],
  ])(
    'that is a router is not charged for, though a server outside the run had its port on %s',
    async (_name, host, first) => {
      const outside = createServer(
        (_request, response) => outside.close() && response.setHeader('connection', 'close').end(),
      );
      await once(outside.listen(0, '127.0.0.1'), 'listening');
      onTestFinished(() => outside.close());
      const { port } = outside.address();
      const space = await stage({}, { ANTHROPIC_BASE_URL: `http://${host}:${port}` });
      space.write(
        'agent.mjs',
        `import { createServer } from 'node:http';
      const [port, body] = [${port}, JSON.stringify({ model: '${APIS.anthropic.model}', max_tokens: 100, messages: [] })];
      const post = async (url) => (await fetch(url, { method: 'POST', body })).text();
      ${first}
      const router = createServer(async (_request, response) => response.end(await post(process.env.OPENAI_BASE_URL + '/messages')));
      await new Promise((resolve) => router.listen(port, '${host}', resolve));
      for (let i = 0; i < 3; i++) await post(process.env.ANTHROPIC_BASE_URL + '/v1/messages');
      process.exit();`,
      );
      const { report, stderr } = await space.run('--cost 5', ['node', 'agent.mjs']);
      expect(report.used, stderr).toMatchObject({ ...billed(space.bill), steps: 3 });
    },
  );
});

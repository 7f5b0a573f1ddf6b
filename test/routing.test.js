import { X509Certificate } from 'node:crypto';
import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { crc32, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { KEYS, metered, send, sendThrough, stage } from './support/metered.js';
import { billed, noticeCodes } from './support/workspace.js';

const MESSAGE = { model: 'claude-sonnet-4-5', max_tokens: 99, messages: [] };
const NO_BASES = { ANTHROPIC_BASE_URL: undefined, OPENAI_BASE_URL: undefined, GOOGLE_GEMINI_BASE_URL: undefined };
const json = (value) => ({ raw: (response) => response.end(JSON.stringify(value)) });

/** A zstd frame of stored blocks, which needs no compressor. */
function zstd(bytes) {
  const head = Buffer.from([0x28, 0xb5, 0x2f, 0xfd, 0, 0x58, 0, 0, 0]);
  head.writeUIntLE((bytes.length << 3) | 1, 6, 3);
  return Buffer.concat([head, bytes]);
}

describe('programs reach the meter with no help', () => {
  const body = JSON.stringify(MESSAGE);
  const url = 'https://api.anthropic.com/v1/messages';
  test.each([
    ['curl', `curl -sf ${url} -d '${body}'`],
    ['fetch', `node -e 'fetch("${url}", { method: "POST", body: ${JSON.stringify(body)} }).then((r) => r.text())'`],
    [
      'node:https with its own agent',
      `node -e 'const h = require("https"); h.request("${url}", { method: "POST", agent: new h.Agent() }, (r) => r.resume()).end(${JSON.stringify(body)})'`,
    ],
    ['Python', `python3 -c 'import urllib.request as u; u.urlopen("${url}", b"""${body}""").read()'`],
  ])('%s', async (_name, script) => {
    const space = await stage({}, NO_BASES);
    expect((await space.run('--steps 5', script)).report).toMatchObject({
      reason: 'done',
      used: { ...billed(space.bill), steps: 1 },
    });
  });

  test.each([
    'curl -sf "$URL" -d "$BODY"',
    `node -e 'fetch(process.env.URL, { method: "POST", body: process.env.BODY }).then((r) => r.text())'`,
  ])('at a plain gateway on loopback that an agent config names: %s', async (script) => {
    const space = await stage({}, NO_BASES);
    space.write('opencode.json', { provider: { anthropic: { options: { baseURL: `${space.upstream.url}/v1` } } } });
    const { report } = await space.run('--steps 5', `${script}; curl -sf -X POST "$BUDGET_URL/step"`, {
      env: { URL: `${space.upstream.url}/v1/messages`, BODY: body },
    });
    expect([report.used.steps, report.used.tokens]).toEqual([2, billed(space.bill).tokens]);
  });
});

test("a base URL's gateway is the upstream, with its prefix, and nothing goes to the vendor", async () => {
  const run = await metered('--steps 5', {}, { env: { ANTHROPIC_BASE_URL: 'https://gateway.example.test/team/a' } });
  await run.call('anthropic');
  expect(run.upstream.tunnels.map(({ to }) => to)).toEqual(['gateway.example.test:443']);
  expect(run.upstream.requests[0]).toMatchObject({
    url: '/team/a/v1/messages',
    headers: { host: 'gateway.example.test', 'x-api-key': KEYS.ANTHROPIC_API_KEY },
  });
});

test('a 10 MB request with beta headers and a query arrives intact', async () => {
  const run = await metered('--tokens 100M');
  const body = Buffer.from(
    `{ "model": "claude-sonnet-4-5", "max_tokens": 9, "seed": 12345678901234567890, "system": "${'é\\u00e9😀'.repeat(850_000)}" }`,
  );
  await run.https('https://api.anthropic.com/v1/messages?beta=true', { body, headers: { 'anthropic-beta': 'a,b' } });
  const [{ url, headers, raw }] = run.upstream.requests;
  expect([url, headers['anthropic-beta'], raw.equals(body)]).toEqual(['/v1/messages?beta=true', 'a,b', true]);
});

test("the user's own proxy gets its credentials, for model hosts and tunnels alike", async () => {
  const space = await stage();
  const run = await space.open('--steps 5', { env: { HTTPS_PROXY: space.upstream.url.replace('//', '//me:p%40ss@') } });
  await run.https('https://api.anthropic.com/v1/messages', { body: MESSAGE });
  const tunnelled = await sendThrough({ ...run.env, ca: space.upstream.certificate }, 'https://files.example.test/a', {
    method: 'GET',
  });
  expect(tunnelled.text).toBe('{"path":"/a"}');
  expect(space.upstream.tunnels.map(({ headers }) => atob(headers['proxy-authorization'].slice(6)))).toEqual([
    'me:p@ss',
    'me:p@ss',
  ]);
});

test.each([
  ['--tokens 1M', 125, 'error'],
  ['--cost 1 --allow-host files.example.test', 0, 'done'],
  ['', 0, 'done'],
])('a run with "%s" that meters nothing and tunnels a host is exit %i', async (flags, code, reason) => {
  const result = await (await stage()).run(flags, 'curl -sf https://files.example.test/');
  expect(result).toMatchObject({ code, report: { reason } });
  expect(result.stderr).toMatch(
    code
      ? /--host files\.example\.test.*--allow-host files\.example\.test/
      : /No model call or budget step was metered/,
  );
});

describe('keys stay with budget', () => {
  test('the command has stable placeholders, and no file or message holds a key', async () => {
    const run = await metered('--steps 5', { status: 401 }, { env: { MY_COPY: `Bearer ${KEYS.OPENAI_API_KEY}` } });
    const rejected = await run.call('anthropic');
    const files = (dir) =>
      readdirSync(dir, { recursive: true })
        .map((name) => join(dir, name))
        .filter((file) => lstatSync(file).isFile());
    const stored = files(run.base).map((file) => readFileSync(file, 'latin1'));
    const result = await run.finish();
    expect(run.upstream.requests[0].headers['x-api-key']).toBe(KEYS.ANTHROPIC_API_KEY);
    expect(run.env).toMatchObject({
      ANTHROPIC_API_KEY: 'budget-placeholder-ANTHROPIC_API_KEY',
      MY_COPY: 'Bearer budget-placeholder-OPENAI_API_KEY',
    });
    expect(JSON.stringify([result, rejected.text, stored])).not.toMatch(/dummy-\w+-key|PRIVATE KEY/);
    expect(JSON.stringify([result.stderr, result.report, stored])).not.toContain(run.env.BUDGET_URL.split('/').pop());
  });

  test.each([
    ['api.openai.com', '', KEYS.OPENAI_API_KEY],
    ['openrouter.ai', '', 'budget-placeholder-OPENAI_API_KEY'],
    ['gateway.example.test', '--host gateway.example.test', 'budget-placeholder-OPENAI_API_KEY'],
    ['gateway.example.test', '--host gateway.example.test=OPENAI_API_KEY', KEYS.OPENAI_API_KEY],
  ])('toward %s with "%s", the provider sees %s', async (host, flags, seen) => {
    const run = await metered(`--steps 5 ${flags}`);
    const key = run.env.OPENAI_API_KEY;
    await run.https(`https://${host}/v1/responses?key=${key}`, {
      body: { model: 'gpt-5.5', input: key },
      headers: { authorization: `Bearer ${key}`, 'x-title': key },
    });
    expect(run.upstream.requests[0]).toMatchObject({
      url: `/v1/responses?key=${seen}`,
      headers: { authorization: `Bearer ${seen}`, 'x-title': key },
    });
    expect(run.bill[0].body.input).toBe(key);
    expect(noticeCodes((await run.finish()).report).includes('key_not_sent')).toBe(seen === key);
  });

  test.each(['--steps 5 --pass-keys', '--role foreground --time 1h'])('but not with %s', async (flags) => {
    expect((await metered(flags)).env).toMatchObject(KEYS);
  });

  test("a caller without the run's secret gets nothing", async () => {
    const run = await metered('--steps 5');
    const { origin } = new URL(run.env.BUDGET_URL);
    for (const path of ['/step', '/0123/step', '//to/ANTHROPIC_BASE_URL/v1/messages'])
      expect((await send(origin + path, { body: MESSAGE })).status).toBe(403);
    expect((await send(origin, { path: `${run.upstream.url}/v1/messages`, body: MESSAGE })).status).toBe(407);
    await expect(sendThrough({ HTTPS_PROXY: origin }, 'https://api.anthropic.com/v1/messages')).rejects.toThrow('407');
    expect([run.upstream.requests, (await run.status()).used.steps]).toEqual([[], 0]);
  });

  test('an upstream with a bad certificate gets nothing', async () => {
    const space = await stage();
    const run = await space.open('--steps 5', {
      env: { SSL_CERT_FILE: undefined, NODE_EXTRA_CA_CERTS: undefined, NODE_TLS_REJECT_UNAUTHORIZED: '0' },
    });
    const reply = await run.https('https://api.anthropic.com/v1/messages', { body: MESSAGE });
    expect([reply.status, space.upstream.requests]).toEqual([502, []]);
    expect((await run.finish()).report.used).toMatchObject({ steps: 1, tokens: 0 });
  });

  test("the run's authority is a CA that names model hosts and no others", async () => {
    const { env } = await metered('--steps 5');
    const authority = new X509Certificate(env.ca.slice(env.ca.lastIndexOf('-----BEGIN')));
    expect([authority.ca, authority.raw.includes('api.anthropic.com'), authority.raw.includes('example.test')]).toEqual(
      [true, true, false],
    );
  });
});

describe('policy', () => {
  test('--mask keeps values out of requests, the same way every time', async () => {
    const env = { DEPLOY_TOKEN: 'tok/"3n-é-123', SHORT_TOKEN: '1', OTHER: 'left-alone' };
    const run = await metered(['--steps', '5', '--mask', '*_TOKEN'], {}, { env });
    const text = `env: ${env.DEPLOY_TOKEN} 1 left-alone`;
    await run.call('anthropic', { text });
    await run.call('anthropic', {
      request: {
        body: gzipSync(JSON.stringify({ ...MESSAGE, messages: [{ role: 'user', content: text }] })),
        headers: { 'content-encoding': 'gzip' },
      },
    });
    await send(`${run.env.ANTHROPIC_BASE_URL}/v1/messages/count_tokens`, {
      body: { messages: [{ role: 'user', content: text }] },
    });
    expect(run.upstream.requests.map(({ raw }) => JSON.parse(raw).messages[0].content)).toEqual(
      Array(3).fill('env: [masked DEPLOY_TOKEN] 1 left-alone'),
    );
    expect((await run.finish()).report.notices).toEqual([
      { code: 'masked', message: expect.stringContaining('DEPLOY_TOKEN') },
    ]);
  });

  test('allowModels refuses any other model before it is sent', async () => {
    const run = await metered(
      '--role cheap',
      {},
      { config: { roles: { cheap: { allowModels: ['claude-haiku-*'] } } } },
    );
    expect([
      (await run.call('anthropic', { model: 'claude-haiku-4-5' })).status,
      (await run.call('anthropic')).status,
    ]).toEqual([200, 402]);
    expect(await run.finish()).toMatchObject({
      code: 125,
      report: { reason: 'error', message: expect.stringContaining('claude-sonnet-4-5') },
    });
    expect(run.bill).toHaveLength(1);
  });

  test.each([
    ['GET', 'api.openai.com/v1/models', '--cost 1', 200, 0],
    ['POST', 'api.anthropic.com/api/event_logging/batch', '--cost 1 --strict', 200, 0],
    ['POST', 'api.openai.com/v1/images/generations', '--cost 1', 200, 1],
    ['POST', 'api.openai.com/v1/images/generations', '--cost 1 --strict', 400, 0],
    ['POST', 'api.anthropic.com/v1/messages/batches', '--cost 1', 402, 0],
    ['POST', 'api.openai.com/v1/batches', '--steps 5', 200, 1],
  ])('%s %s under %s is %i, for %i steps', async (method, address, flags, status, steps) => {
    const run = await metered(flags);
    expect((await run.https(`https://${address}`, { method })).status).toBe(status);
    const { report } = await run.finish();
    expect([report.used.steps, run.upstream.requests.length, noticeCodes(report).includes('unknown_endpoint')]).toEqual(
      [steps, Number(status === 200), steps === 1],
    );
  });

  test('a WebSocket is turned back to HTTP', async () => {
    const run = await metered('--steps 5');
    const reply = await run.https('https://api.openai.com/v1/responses', {
      method: 'GET',
      headers: { connection: 'Upgrade', upgrade: 'websocket' },
    });
    expect([reply.status, run.upstream.requests]).toEqual([426, []]);
  });
});

describe('other ways to connect', () => {
  const gemini = {
    candidates: [{ finishReason: 'STOP' }],
    usageMetadata: { promptTokenCount: 100, candidatesTokenCount: 20 },
  };
  const claude = { usage: { input_tokens: 100, output_tokens: 20 } };
  const BEDROCK = 'bedrock-runtime.us-east-1.amazonaws.com/model/us.anthropic.claude-sonnet-4-5-20250929-v1%3A0';

  function chunk(event) {
    const frame = Buffer.from(
      `${'\0'.repeat(12)}\x0b:event-type\x07\0\x05chunk{"bytes":"${btoa(JSON.stringify(event))}"}\0\0\0\0`,
      'latin1',
    );
    frame.writeUInt32BE(frame.length, 0);
    frame.writeUInt32BE(20, 4);
    frame.writeUInt32BE(crc32(frame.subarray(0, 8)), 8);
    frame.writeUInt32BE(crc32(frame.subarray(0, -4)), frame.length - 4);
    return frame;
  }
  const invokeStream = {
    raw: (response) =>
      response.end(
        Buffer.concat(
          [
            { type: 'message_start', message: claude },
            { type: 'message_delta', ...claude },
          ].map(chunk),
        ),
      ),
  };

  test.each([
    [
      'Code Assist',
      'cloudcode-pa.googleapis.com/v1internal:generateContent',
      { model: 'gemini-2.5-pro', request: { contents: [] } },
      json({ response: gemini }),
      120,
    ],
    [
      'Gemini on Vertex',
      'us-central1-aiplatform.googleapis.com/v1/projects/p/locations/l/publishers/google/models/gemini-2.5-pro:generateContent',
      { contents: [] },
      json(gemini),
      120,
    ],
    [
      'Claude on Vertex',
      'us-east5-aiplatform.googleapis.com/v1/projects/p/locations/l/publishers/anthropic/models/claude-sonnet-4-5@20250929:rawPredict',
      { max_tokens: 99 },
      json(claude),
      120,
    ],
    [
      'Bedrock Converse',
      `${BEDROCK}/converse`,
      { messages: [] },
      json({ usage: { inputTokens: 100, outputTokens: 20 } }),
      120,
    ],
    ['Bedrock invoke', `${BEDROCK}/invoke`, { max_tokens: 99 }, json(claude), 120],
    ['Bedrock invoke, streamed', `${BEDROCK}/invoke-with-response-stream`, { max_tokens: 99 }, invokeStream, 120],
    [
      'embeddings',
      'api.openai.com/v1/embeddings',
      { model: 'text-embedding-3-small', input: 'a' },
      json({ usage: { prompt_tokens: 100, total_tokens: 100 } }),
      100,
    ],
    [
      'compaction',
      'api.openai.com/v1/responses/compact',
      { model: 'gpt-5.5', input: [] },
      json({ object: 'response.compaction', ...claude }),
      120,
    ],
  ])('%s is metered and priced', async (_name, address, body, script, tokens) => {
    const run = await metered('--cost 50', script);
    expect((await run.https(`https://${address}`, { body })).status).toBe(200);
    const { report } = await run.finish();
    expect([report.used.tokens, report.used.cost > 0, report.estimated]).toEqual([tokens, true, false]);
  });

  test('a ChatGPT login: its zstd body is read, and sent as it is with no cap added', async () => {
    const run = await metered('--tokens 10k', { counts: false, ...json(claude) });
    const body = zstd(Buffer.from('{"model":"gpt-5.5","input":[]}'));
    await run.https('https://chatgpt.com/backend-api/codex/responses', {
      body,
      headers: { 'content-encoding': 'zstd' },
    });
    expect(run.upstream.requests.at(-1).raw).toEqual(body);
    expect((await run.finish()).report.models['gpt-5.5'].tokens).toBe(120);
  });

  test('a Claude login: its token keeps its prefix, and is swapped in', async () => {
    const run = await metered('--steps 5', {}, { env: { CLAUDE_CODE_OAUTH_TOKEN: 'sk-ant-oat01-dummy' } });
    expect(run.env.CLAUDE_CODE_OAUTH_TOKEN).toMatch(/^sk-ant-oat01-budget/);
    await run.https('https://api.anthropic.com/v1/messages', {
      body: MESSAGE,
      headers: { authorization: `Bearer ${run.env.CLAUDE_CODE_OAUTH_TOKEN}` },
    });
    expect(run.upstream.requests[0].headers.authorization).toBe('Bearer sk-ant-oat01-dummy');
  });

  test('a signed request goes unchanged or not at all', async () => {
    const run = await metered('--tokens 10k', json(claude));
    const signed = (max_tokens) =>
      run.https(`https://${BEDROCK}/invoke`, {
        body: { max_tokens },
        headers: { authorization: 'AWS4-HMAC-SHA256 Credential=dummy' },
      });
    expect([(await signed(1000)).status, (await signed(32_000)).status]).toEqual([200, 402]);
    expect(run.upstream.requests.map(({ url, raw }) => [url, String(raw)])).toEqual([
      [`/${BEDROCK.split(/\/(.*)/)[1]}/invoke`, '{"max_tokens":1000}'],
    ]);
  });

  test('a background response is charged its usage once, however often it is polled', async () => {
    const done = { status: 'completed', output: [{ type: 'function_call', call_id: 'a', name: 'f' }], ...claude };
    const run = await metered('--tokens 50k', ({ method }) =>
      json({ id: 'resp_1', background: true, ...(method === 'POST' ? { status: 'queued', usage: null } : done) }),
    );
    await run.call('responses', { cap: 5000, extra: { background: true } });
    for (let i = 0; i < 2; i++) await send(`${run.env.OPENAI_BASE_URL}/responses/resp_1`, { method: 'GET' });
    expect((await run.finish()).report).toMatchObject({
      estimated: false,
      used: { steps: 1, tokens: 120, toolCalls: 1 },
    });
  });

  test('a background response that is not polled makes the next call wait, and in the end costs its hold', async () => {
    const run = await metered('--tokens 9000', ({ method }) =>
      json({
        id: 'resp_1',
        background: true,
        ...(method === 'POST' ? { status: 'queued' } : { status: 'completed', ...claude }),
      }),
    );
    for (let i = 0; i < 2; i++)
      expect((await run.call('responses', { cap: 5000, extra: { background: true } })).status).toBe(200);
    const { report } = await run.finish();
    expect([report.reason, report.estimated, report.used.outputTokens]).toEqual(['done', true, 5020]);
  });
});

test('credentials in a base URL reach its gateway, and not the command', async () => {
  const space = await stage();
  const run = await space.open('--steps 5', { env: { OPENAI_BASE_URL: space.upstream.url.replace('//', '//me:pw@') } });
  await run.call('chat');
  expect([space.upstream.requests[0].headers.authorization, run.env.OPENAI_BASE_URL.includes('pw@')]).toEqual([
    `Basic ${btoa('me:pw')}`,
    false,
  ]);
});

test('with a model on loopback, other local requests keep their Host and their failures', async () => {
  const space = await stage({}, NO_BASES);
  const { stdout } = await space.run(
    '--host localhost:2',
    `curl -s -o /dev/null -H 'Host: app.test' ${space.upstream.url}; curl -s 127.0.0.1:1 || echo down`,
  );
  expect([space.upstream.requests[0].headers.host, stdout]).toEqual(['app.test', 'down\n']);
});

test.each(['HTTPS_PROXY', 'ALL_PROXY'])('a SOCKS proxy in %s is an error, and is never bypassed', async (name) => {
  const space = await stage({}, { HTTPS_PROXY: undefined, [name]: 'socks5h://127.0.0.1:1' });
  expect(await space.run('', 'echo started')).toMatchObject({
    code: 125,
    stdout: '',
    stderr: expect.stringContaining(name),
  });
});

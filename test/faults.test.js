import { setTimeout as sleep } from 'node:timers/promises';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { API_NAMES, APIS } from './support/apis.js';
import { metered } from './support/metered.js';
import { latch } from './support/provider.js';
import { billed, noticeCodes } from './support/workspace.js';

const { frames: FRAMES } = APIS.anthropic.reply(
  { input: 900, cache_read: 0, cache_write: 0, output: 40 },
  'grüße 😀',
  [],
);
const MIB = 1024 * 1024;

/** Sends the first event, and the rest once `wait` resolves. */
const pausing = (wait) => ({
  async raw(response) {
    response.write(FRAMES[0]);
    await wait;
    response.end(FRAMES.slice(1).join(''));
  },
});

test.each([
  ['gzip', gzipSync],
  ['deflate', deflateSync],
  ['br', brotliCompressSync],
  ['identity', Buffer.from],
])('a reply in %s, split at every byte, reads the same and is counted exactly', async (encoding, encode) => {
  const raw = async (response) => {
    response.writeHead(200, { 'content-encoding': encoding });
    for (const byte of encode(FRAMES.join('')))
      await new Promise((resolve) => response.write(Buffer.of(byte), resolve));
    response.end();
  };
  const run = await metered('--steps 5', { raw });
  const { text, headers } = await run.call('anthropic', { stream: true });
  expect([text, headers['content-encoding']]).toEqual([FRAMES.join(''), undefined]);
  expect((await run.finish()).report).toMatchObject({ estimated: false, used: { tokens: 940 } });
});

test('an event reaches the agent before the next one is sent', async () => {
  const seen = latch();
  const run = await metered('--steps 5', pausing(seen));
  const { text } = await run.call('anthropic', {
    stream: true,
    request: { onReply: (reply) => reply.once('data', seen.open) },
  });
  expect(text).toBe(FRAMES.join(''));
});

test('a Chat stream is asked for its usage, which only a client that asked gets to see', async () => {
  const run = await metered('--steps 5');
  const [plain, asking] = [
    await run.call('chat', { stream: true }),
    await run.call('chat', { stream: true, extra: { stream_options: { include_usage: true } } }),
  ];
  expect([plain.text.includes('usage'), asking.text.includes('usage'), plain.text.endsWith('[DONE]\n\n')]).toEqual([
    false,
    true,
    true,
  ]);
  expect((await run.finish()).report).toMatchObject({ estimated: false, used: billed(run.bill) });
});

test.each(
  API_NAMES.flatMap((api) => [
    [api, true],
    [api, false],
  ]),
)('%s, stream %s: a cut reply is seen as cut, charged high, and holds nothing', async (api, stream) => {
  const run = await metered('--tokens 30k', (request) => ({ output: 2000, cutAt: request.n === 1 ? 0.5 : undefined }));
  expect((await run.call(api, { stream, cap: 20_000 })).isBroken).toBe(true);
  expect((await run.call(api, { stream, cap: 20_000 })).status).toBe(200);
  const { report } = await run.finish();
  expect([report.estimated, report.used.tokens >= billed(run.bill).tokens]).toEqual([true, true]);
});

describe('a client that hangs up', () => {
  const hangUp = (run) =>
    run.call('anthropic', { stream: true, request: { onReply: (reply) => reply.once('data', () => reply.destroy()) } });

  test('is charged exactly if the usage follows', async () => {
    const wait = latch();
    const run = await metered('--steps 5', pausing(wait));
    await hangUp(run);
    const finished = run.finish();
    await sleep(200);
    wait.open();
    expect((await finished).report).toMatchObject({ estimated: false, used: { tokens: 940 } });
  });

  test('is charged an estimate, up to the hold, if it never does', async () => {
    const run = await metered('--steps 5', pausing(latch()));
    await hangUp(run);
    await expect.poll(async () => (await run.status()).used.steps, { interval: 500 }).toBe(1);
    const { estimated, used } = (await run.finish()).report;
    expect([estimated, used.inputTokens, used.outputTokens > 2000, used.outputTokens <= 4096]).toEqual([
      true,
      900,
      true,
      true,
    ]);
  });

  test('while its call waits at the gate costs nothing', async () => {
    const wait = latch();
    const run = await metered('--tokens 10k', { wait });
    const first = run.call('anthropic', { cap: 9000 });
    await expect.poll(() => run.bill.length).toBe(1);
    await run.call('anthropic', { cap: 9000, request: { signal: AbortSignal.timeout(300) } }).catch(() => {});
    await run.status();
    wait.open();
    await first;
    expect([(await run.finish()).report.used.steps, run.bill.length]).toEqual([1, 1]);
  });
});

test('a stream that goes silent is stalled, with the known input charged', async () => {
  const run = await metered('--steps 5', pausing(latch()));
  const seen = latch();
  const reply = run.call('anthropic', { stream: true, request: { onReply: seen.open } });
  await seen;
  await run.budget(`set ${run.env.BUDGET_RUN} --idle 2s`);
  expect(await run.running).toMatchObject({
    code: 120,
    report: { reason: 'stalled', stop: { limit: 'idle' }, estimated: true, used: { inputTokens: 900 } },
  });
  expect((await reply).isBroken).toBe(true);
});

test('a provider that is down costs a step and no tokens', async () => {
  const run = await metered('--tokens 10k');
  run.upstream.close();
  expect(await run.call('anthropic')).toMatchObject({ status: 502, text: expect.stringContaining('ECONNREFUSED') });
  expect((await run.finish()).report.used).toMatchObject({ steps: 1, tokens: 0 });
});

test('a provider that drops the connection before answering is charged the prompt', async () => {
  const run = await metered('--steps 5', { raw: (response) => response.destroy() });
  expect((await run.call('anthropic')).status).toBe(502);
  const { report } = await run.finish();
  expect([report.estimated, report.used.inputTokens > 0]).toEqual([true, true]);
});

test.each([
  '{"usage":',
  '<html>oops</html>',
  '',
  'null',
  'data: {"usage":{"input_tokens":"x"},"choices":[null],"content":[null],"candidates":[null],"output":[null],"type":"message_start"}\n\ndata: 7\n\n',
])('a reply of %j passes as it is, and is charged an estimate', async (text) => {
  const run = await metered('--steps 9', { raw: (response) => response.end(text) });
  for (const api of API_NAMES) expect((await run.call(api)).text).toBe(text);
  const { report } = await run.finish();
  expect(report).toMatchObject({ reason: 'done', estimated: true, used: { steps: 4 } });
  for (const { inputTokens } of Object.values(report.models)) expect(inputTokens).toBeGreaterThan(2000);
});

test('a request that is not a JSON object is not sent, and the run goes on', async () => {
  const run = await metered('--steps 5');
  for (const body of ['{"model":', '[]', ''])
    expect((await run.call('anthropic', { request: { body } })).status).toBe(400);
  expect(
    (await run.call('anthropic', { request: { body: '{"messages":[null,1],"tools":[null],"system":7,"thinking":3}' } }))
      .status,
  ).toBe(200);
  const { report } = await run.finish();
  expect([report.reason, run.bill.length, noticeCodes(report).includes('bad_request')]).toEqual(['done', 1, true]);
});

test('a request over 128 MiB gets a 413, also if it is that large only when unpacked', async () => {
  const run = await metered('--steps 5');
  const declared = await run.call('anthropic', { request: { body: '{}', headers: { 'content-length': 129 * MIB } } });
  const packed = await run.call('anthropic', {
    request: { body: gzipSync(Buffer.alloc(129 * MIB, ' ')), headers: { 'content-encoding': 'gzip' } },
  });
  for (const reply of [declared, packed])
    expect(reply).toMatchObject({ status: 413, text: expect.stringContaining('128 MiB') });
  expect(run.upstream.requests).toEqual([]);
});

test('a slow reader holds the provider back, so nothing piles up in between', async () => {
  let sentBytes = 0;
  const raw = async (response) => {
    const frame = `data: "${'x'.repeat(65_536)}"\n\n`;
    for (; sentBytes < 200 * MIB && !response.destroyed; sentBytes += frame.length)
      await new Promise((resolve) => response.write(frame, resolve));
    response.end();
  };
  const run = await metered('--steps 5', { raw });
  const started = latch();
  const reply = run.call('anthropic', {
    stream: true,
    request: { onReply: (response) => started.open(response.pause()) },
  });
  const response = await started;
  for (let before = -1; before !== sentBytes; await sleep(500)) before = sentBytes;
  expect(sentBytes).toBeLessThan(64 * MIB);
  response.destroy();
  await reply;
});

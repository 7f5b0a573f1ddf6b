import { describe, expect, test } from 'vitest';
import { API_NAMES, APIS, eventsOf } from './support/apis.js';
import { metered, send, untilRefused } from './support/metered.js';
import { latch } from './support/provider.js';
import { billed, dollars, noticeCodes } from './support/workspace.js';

const EVERY_WAY = API_NAMES.flatMap((api) => [false, true].map((stream) => ({ api, stream })));
const SONNET = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 };
const many = (count, make) => Promise.all(Array.from({ length: count }, (_, i) => make(i)));

test.each(API_NAMES)('%s: the same call streamed and not has equal tokens and cost', async (api) => {
  const usage = { input: 1000, cache_read: 5000, output: 200 };
  const reports = [];
  for (const stream of [false, true]) {
    const run = await metered('--steps 1', { usage });
    await run.call(api, { stream });
    const refused = await run.call(api, { stream });
    expect([refused.status, refused.headers['x-should-retry']]).toEqual([api === 'anthropic' ? 402 : 400, 'false']);
    expect(JSON.parse(refused.text).error.message).toContain('step-budget');
    reports.push((await run.finish()).report);
  }
  const cost = { anthropic: 0.0075, chat: 0.0135, responses: 0.0135, gemini: 0.003875 }[api];
  for (const report of reports)
    expect(report).toMatchObject({ estimated: false, used: { steps: 1, tokens: 1200, inputTokens: 6000, cost } });
});

test('32 calls at once against 10 steps put exactly 10 on the bill', async () => {
  const wait = latch();
  const run = await metered('--steps 10', { wait });
  const replies = many(32, () => run.call('anthropic'));
  await expect.poll(() => run.bill.length).toBe(10);
  wait.open();
  expect((await replies).filter(({ status }) => status === 200)).toHaveLength(10);
  expect([(await run.finish()).code, run.bill.length]).toEqual([121, 10]);
});

test('calls of $0.10 under $0.50 stay within it, and the warning comes while the agent runs', async () => {
  const run = await metered('--cost 0.50', { output: 6660 });
  await untilRefused(() => run.call('anthropic', { cap: 8000 }));
  await run.running.printed('cost at');
  const { code, report } = await run.finish();
  expect([code, report.used.cost]).toEqual([123, dollars(run.bill, SONNET)]);
  expect(report.used.cost).toBeLessThanOrEqual(0.5);
  expect(report.used.cost).toBeGreaterThan(0.495);
});

test('20 calls of $0.30 at once stay within $1', async () => {
  const run = await metered('--cost 1', { output: 20_000 });
  await many(20, () => run.call('anthropic', { cap: 20_000 }));
  expect((await run.finish()).report.used.cost).toBe(dollars(run.bill, SONNET));
  expect([run.bill.length, dollars(run.bill, SONNET) <= 1]).toEqual([4, true]);
});

test('three APIs draw on one budget, and counting is free', async () => {
  const run = await metered('--steps 3');
  for (const api of ['chat', 'responses', 'anthropic']) {
    expect((await run.call(api)).status).toBe(200);
    expect((await send(`${run.env.ANTHROPIC_BASE_URL}/v1/messages/count_tokens`, { body: {} })).status).toBe(200);
  }
  expect((await run.finish()).report).toMatchObject({ reason: 'done', used: billed(run.bill) });
});

describe('parallel calls for 128,000 tokens', () => {
  test('run together and unchanged on an ample budget', async () => {
    const wait = latch();
    const run = await metered('--cost 100 --tokens 2M', { wait });
    const replies = many(8, () => run.call('anthropic', { cap: 128_000 }));
    await expect.poll(() => run.bill.length).toBe(8);
    wait.open();
    await replies;
    const sent = JSON.stringify(APIS.anthropic.request({ model: 'claude-sonnet-4-5', texts: ['hello'], cap: 128_000 }));
    expect(run.upstream.requests.map(({ raw }) => String(raw))).toEqual(Array(8).fill(sent));
  });

  test('all finish on a tight one', async () => {
    const run = await metered('--tokens 5000');
    const replies = await many(8, () => run.call('anthropic', { cap: 128_000 }));
    expect([replies.map(({ status }) => status), (await run.finish()).code]).toEqual([Array(8).fill(200), 0]);
  });
});

describe('a lowered output cap', () => {
  test.each(EVERY_WAY)('$api, stream $stream: an answer that it cuts is a budget stop', async ({ api, stream }) => {
    const run = await metered('--tokens 5000', { output: 100_000 });
    expect((await run.call(api, { stream, cap: api === 'anthropic' ? 64_000 : undefined })).status).toBe(200);
    const { code, report } = await run.finish();
    expect([code, report.used.tokens]).toEqual([122, billed(run.bill).tokens]);
    expect(report.used.tokens).toBeLessThanOrEqual(5000);
    expect(report.used.tokens).toBeGreaterThan(api === 'chat' ? 2700 : 4800);
  });

  test("an answer cut by the agent's own cap is not", async () => {
    const run = await metered('--tokens 50k', { output: 100_000 });
    await run.call('anthropic', { cap: 10 });
    expect((await run.finish()).code).toBe(0);
  });

  test('takes the thinking budget down with it, and leaves no room below 1,025', async () => {
    const run = await metered('--tokens 4000', { output: 3000 });
    const think = () =>
      run.call('anthropic', { cap: 32_000, extra: { thinking: { type: 'enabled', budget_tokens: 31_999 } } });
    expect([(await think()).status, (await think()).status]).toEqual([200, 402]);
    const { max_tokens, thinking } = run.bill[0].body;
    expect(thinking.budget_tokens).toBeGreaterThanOrEqual(1024);
    expect(thinking.budget_tokens).toBeLessThan(max_tokens);
  });

  test('is divided among several answers', async () => {
    const run = await metered('--tokens 10k');
    await run.call('chat', { extra: { n: 4 } });
    expect(run.bill[0].body.max_completion_tokens * 4).toBeLessThan(8000);
  });

  test.each([
    ['https://api.openai.com/v1', 'gpt-4o', {}, ['max_completion_tokens']],
    ['https://team.openai.azure.com/openai/deployments/x', 'gpt-4o', {}, ['max_completion_tokens']],
    ['https://api.mistral.ai/v1', 'mistral-large-latest', {}, ['max_tokens']],
    ['https://api.groq.com/openai/v1', 'llama-3.3-70b-versatile', {}, ['max_tokens']],
    [
      'https://openrouter.ai/api/v1',
      'openai/gpt-5',
      { max_completion_tokens: 99_999 },
      ['max_completion_tokens', 'max_tokens'],
    ],
    [
      'https://api.deepseek.com',
      'deepseek-chat',
      { max_completion_tokens: 10 },
      ['max_completion_tokens', 'max_tokens'],
    ],
  ])('at %s goes in the fields that the host obeys', async (base, model, extra, fields) => {
    const run = await metered('--tokens 5000');
    await run.https(`${base}/chat/completions`, { body: { model, messages: [], ...extra } });
    const caps = Object.entries(run.bill[0].body).filter(([key]) => key.startsWith('max_'));
    expect(caps.map(([key]) => key).sort()).toEqual(fields);
    expect(Math.max(...caps.map(([, value]) => value))).toBeLessThan(5000);
  });
});

describe('tool calls past their cap', () => {
  test.each(EVERY_WAY.flatMap((way) => [6, 0].map((cap) => ({ ...way, cap }))))(
    '$api, stream $stream: $cap of 8 get through',
    async ({ api, stream, cap }) => {
      const run = await metered(`--tool-calls ${cap}`, { tools: 8 });
      const { text } = await run.call(api, { stream, tools: true });
      const ids = [...new Set(text.match(/call_00001_\d/g))];
      expect(ids).toEqual(Array.from({ length: cap }, (_, i) => `call_00001_${i + 1}`));
      const indexes = [...new Set(eventsOf(text).flatMap((event) => event.index ?? event.output_index ?? []))];
      expect(indexes).toEqual(indexes.map((_, i) => i));
      expect(text).toContain('é abc');
      if (cap === 0) expect(text).not.toMatch(/"tool_use"|"tool_calls"/);
      expect((await run.call(api)).status).not.toBe(200);
      expect((await run.finish()).report).toMatchObject({
        reason: 'step-budget',
        stop: { limit: 'toolCalls' },
        used: { ...billed(run.bill), toolCalls: cap },
      });
    },
  );
});

test('each tool result counts once, however often it is sent', async () => {
  const run = await metered('--tool-bytes 2500', (request) => ({ status: request.n === 2 ? 500 : 200 }));
  const result = (id) => ({ role: 'tool', tool_call_id: id, content: 'é'.repeat(500) });
  const statusOf = async (...ids) => (await run.call('chat', { extra: { messages: ids.map(result) } })).status;
  const [a, b, c] = ['call_00000000a', 'call_00000000b', 'call_00000000c'];
  expect([
    await statusOf(a),
    await statusOf(a, b),
    await statusOf(a, b),
    await statusOf(b),
    await statusOf(b, c),
  ]).toEqual([200, 500, 200, 200, 400]);
  expect((await run.finish()).report.stop).toMatchObject({ limit: 'toolBytes', used: 2000, asked: 1000 });
});

test.each([
  ['--context-tokens 3000', 'contextTokens', 2],
  ['--input-tokens 7000', 'inputTokens', 3],
])('%s refuses the prompt that would pass it', async (flags, limit, calls) => {
  const run = await metered(flags, { cacheRead: 0.9 });
  await untilRefused((turn) => run.call('responses', { text: 'x'.repeat(4000 * (turn + 1)) }));
  expect([(await run.finish()).report.stop.limit, run.bill.length]).toEqual([limit, calls]);
});

describe('bounds', () => {
  test.each([true, false])(
    '20 calls behind a cache marker fit in 100,000 tokens (count endpoint: %s)',
    async (counts) => {
      const run = await metered('--tokens 100k', { counts, usage: { input: 200, cache_read: 50_000, output: 100 } });
      // With no count endpoint the first call has to fit by its bytes.
      const system = [
        { type: 'text', text: 'x'.repeat(counts ? 200_000 : 95_000), cache_control: { type: 'ephemeral' } },
      ];
      for (let i = 0; i < 20; i++)
        await run.call('anthropic', { text: `${i} ${'y'.repeat(800)}`, cap: 1000, extra: { system } });
      expect((await run.finish()).report).toMatchObject({ reason: 'done', used: { steps: 20, tokens: 6000 } });
    },
  );

  test('interleaved conversations are each bounded by their own last call, also after a compaction', async () => {
    const run = await metered('--context-tokens 60k');
    const talks = ['a', 'b', 'c'].map((name) => [name.repeat(40_000)]);
    // Each grows to 120,000 bytes: twice the cap, were it bounded by its bytes.
    for (let turn = 0; turn < 5; turn++) {
      for (const texts of talks) {
        expect((await run.call('chat', { texts })).status).toBe(200);
        texts.push('ok', 'z'.repeat(20_000));
      }
    }
    expect((await run.call('chat', { texts: ['a summary', ...talks[0].slice(-2)] })).status).toBe(200);
    expect((await run.call('chat', { texts: [...talks[1], 'ok', 'z'.repeat(20_000)] })).status).toBe(400);
  });

  test('a stored response is bounded by the reply that made it', async () => {
    const run = await metered('--context-tokens 20k --strict', (request) => ({
      counts: false,
      usage: { input: request.n * 9500 },
    }));
    await run.call('responses');
    const follow = async (id) => (await run.call('responses', { extra: { previous_response_id: id } })).status;
    expect([await follow('id_1'), await follow('id_2')]).toEqual([200, 400]);
    expect((await run.finish()).report.stop.limit).toBe('contextTokens');
  });

  test('a large inline image is not taken for a million tokens', async () => {
    const run = await metered('--tokens 20k', { usage: { input: 900 } });
    const content = [{ type: 'image_url', image_url: { url: `data:image/png;base64,${'A'.repeat(1e6)}` } }];
    expect((await run.call('chat', { text: content })).status).toBe(200);
  });

  test('a file given by URL is counted first', async () => {
    const run = await metered('--tokens 1M --strict');
    const { status } = await run.call('anthropic', {
      text: [{ type: 'document', source: { type: 'url', url: 'https://files.example.test/a.pdf' } }],
    });
    expect([status, run.upstream.requests.map(({ isCount }) => isCount)]).toEqual([200, [true, false]]);
  });
});

describe('calls with no bound', () => {
  const extra = { tools: [{ type: 'web_search_20250305', name: 'web_search' }] };

  test('go one at a time near the cap, and an overshoot is reported', async () => {
    const wait = latch();
    const run = await metered('--tokens 50k', { wait, usage: { input: 60_000 } });
    const replies = many(3, () => run.call('anthropic', { extra }));
    await expect.poll(() => run.bill.length).toBe(1);
    wait.open();
    await replies;
    const { code, report } = await run.finish();
    expect([code, run.bill.length, report.used.tokens]).toEqual([122, 1, 60_050]);
    expect(report.notices.find((notice) => notice.code === 'overshoot').message).toContain('by 10,050');
  });

  test('are ended once they are seen to pass', async () => {
    const closed = latch();
    const raw = async (response) => {
      response.on('close', closed.open).writeHead(200, { 'content-type': 'text/event-stream' });
      const event = `data: ${JSON.stringify({ choices: [{ index: 0, delta: { content: 'word'.repeat(100) } }] })}\n\n`;
      for (let i = 0; i < 5000 && !response.destroyed; i++)
        await new Promise((resolve) => response.write(event, () => setImmediate(resolve)));
    };
    const run = await metered('--tokens 10k', { raw });
    const reply = await run.https('https://api.x.ai/v1/chat/completions', {
      body: { model: 'grok-4', stream: true, messages: [] },
    });
    await closed;
    expect([reply.isBroken, reply.text.length < 50_000]).toEqual([true, true]);
    expect((await run.finish()).report).toMatchObject({ reason: 'token-budget', estimated: true });
  });

  test('are refused by --strict', async () => {
    const run = await metered('--tokens 1M --strict');
    expect((await run.call('anthropic', { extra })).text).toContain('web_search_20250305');
    expect([(await run.finish()).code, run.bill]).toEqual([125, []]);
  });
});

test('a provider that answers 429 for ever costs its steps and nothing else', async () => {
  const run = await metered('--steps 20', { status: 429 });
  expect(await run.call('anthropic')).toMatchObject({ status: 429, headers: { 'retry-after': '7' } });
  await untilRefused(() => run.call('anthropic'));
  const { report } = await run.finish();
  expect([run.bill.length, report.used.cost, report.models['claude-sonnet-4-5'].failed]).toEqual([20, 0, 20]);
  expect(noticeCodes(report)).toContain('failed_call');
});

describe('a run stops no earlier than it must', () => {
  const events = (list) => ({
    raw: (response) => response.end(list.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('')),
  });

  test('when the host cuts an answer at a limit of its own', async () => {
    const run = await metered(
      '--tokens 100k',
      events([{ choices: [{ finish_reason: 'length' }], usage: { prompt_tokens: 9, completion_tokens: 4096 } }]),
    );
    await run.call('chat', { stream: true });
    expect((await run.finish()).report.reason).toBe('done');
  });

  test('when the cap is raised while a shortened call is out', async () => {
    const wait = latch();
    const run = await metered('--tokens 5000', { wait, output: 9000 });
    const reply = run.call('anthropic', { cap: 9000 });
    await expect.poll(() => run.bill.length).toBe(1);
    await run.budget(`set ${run.env.BUDGET_RUN} --tokens 1M`);
    wait.open();
    await reply;
    expect((await run.finish()).report.reason).toBe('done');
  });

  test('when an answer that fits is long in bytes', async () => {
    const text = 'длинное '.repeat(100);
    const chunk =
      `data: ${JSON.stringify({ choices: [{ delta: { reasoning: text, reasoning_details: [{ text }] } }] })}\n\n`.replace(
        /[а-я]/g,
        (letter) => `\\u0${letter.charCodeAt(0).toString(16)}`,
      );
    const raw = async (response) => {
      for (let i = 0; i < 50; i++) await new Promise((resolve) => response.write(chunk, () => setImmediate(resolve)));
      events([{ choices: [], usage: { prompt_tokens: 9, completion_tokens: 7000 } }]).raw(response);
    };
    const run = await metered('--tokens 10k', { raw });
    await run.call('chat', { stream: true, extra: { web_search_options: {} } });
    expect((await run.finish()).report).toMatchObject({ reason: 'done', used: { tokens: 7009 } });
  });

  test('when tool calls were meant for a client that has gone', async () => {
    const wait = latch();
    const run = await metered('--tool-calls 2', { wait, tools: 3 });
    const controller = new AbortController();
    const reply = run.call('anthropic', { request: { signal: controller.signal } }).catch(() => {});
    await expect.poll(() => run.bill.length).toBe(1);
    controller.abort();
    await reply;
    await run.status();
    wait.open();
    expect((await run.finish()).report).toMatchObject({ reason: 'done', used: { steps: 1, toolCalls: 0 } });
  });
});

test('Responses tool calls that share an index are each counted', async () => {
  const frame = (type, id) =>
    `data: ${JSON.stringify({ type: `response.output_item.${type}`, output_index: 0, item: { type: 'function_call', call_id: id } })}\n\n`;
  const run = await metered('--tool-calls 1', {
    raw: (response) => response.end(['a', 'b', 'c'].map((id) => frame('added', id) + frame('done', id)).join('')),
  });
  expect((await run.call('responses', { stream: true })).text).toBe(frame('added', 'a') + frame('done', 'a'));
});

test('the same result with no id counts again in another conversation', async () => {
  const run = await metered('--tool-bytes 1M');
  const result = { role: 'user', parts: [{ functionResponse: { name: 'read', response: 'x'.repeat(1000) } }] };
  for (const text of ['a', 'b', 'b']) {
    const first = { role: 'user', parts: [{ text }] };
    for (const contents of [[first], [first, result]]) await run.call('gemini', { extra: { contents } });
  }
  expect((await run.finish()).report.used.toolBytes).toBe(3000);
});

test("a gateway's thinking budget follows a lowered cap, and a cap of 0 is never raised", async () => {
  const run = await metered('--tokens 8000');
  await run.call('chat', {
    model: 'anthropic/claude-sonnet-4.5',
    extra: { max_tokens: 32_000, reasoning: { max_tokens: 16_000 } },
  });
  await run.call('anthropic', { cap: 0 });
  const [{ body: chat }, { body: warming }] = run.bill;
  expect([chat.reasoning.max_tokens < chat.max_tokens, warming.max_tokens]).toEqual([true, 0]);
});

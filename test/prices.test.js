import { waitForUpdate } from '@pydantic/genai-prices';
import { describe, expect, test } from 'vitest';
import { metered, stage } from './support/metered.js';
import { noticeCodes, workspace } from './support/workspace.js';

const json = (value) => ({
  raw: (response) => response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(value)),
});
const stream = (...events) => ({
  raw: (response) => response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join('')),
});
const START = {
  type: 'message_start',
  message: { usage: { input_tokens: 9, cache_read_input_tokens: 1000, output_tokens: 1 } },
};

test.each([
  {
    name: 'a delta that repeats the input counts',
    script: stream(START, { type: 'message_delta', usage: { ...START.message.usage, output_tokens: 50 } }),
    used: { tokens: 59, cacheReadTokens: 1000, outputTokens: 50 },
  },
  {
    name: 'a delta that leaves them out',
    script: stream(START, { type: 'message_delta', usage: { input_tokens: null, output_tokens: 50 } }),
    used: { tokens: 59, cacheReadTokens: 1000, outputTokens: 50 },
  },
  {
    name: 'one-hour and five-minute cache writes',
    script: json({
      usage: {
        cache_creation_input_tokens: 200_000,
        cache_creation: { ephemeral_1h_input_tokens: 100_000, ephemeral_5m_input_tokens: 100_000 },
      },
    }),
    used: { tokens: 0, cost: 0.975 },
  },
  {
    name: 'search fees',
    script: json({ usage: { input_tokens: 1000, server_tool_use: { web_search_requests: 3 } } }),
    used: { cost: 0.033 },
  },
  {
    name: 'fast mode',
    model: 'claude-opus-5',
    script: json({ usage: { input_tokens: 1000, speed: 'fast' } }),
    used: { cost: 0.01 },
  },
  {
    name: 'a pinned region',
    model: 'claude-opus-5',
    script: json({ usage: { input_tokens: 1000, inference_geo: 'us' } }),
    used: { cost: 0.0055 },
  },
  {
    name: 'an advisor at its own price',
    script: json({
      usage: { input_tokens: 1, iterations: [{ input_tokens: 1000 }, { input_tokens: 1000, model: 'claude-opus-5' }] },
    }),
    used: { tokens: 2000, contextTokens: 1000, cost: 0.008 },
  },
  {
    name: "Gemini's cache and thoughts",
    api: 'gemini',
    script: json({
      usageMetadata: {
        promptTokenCount: 100_000,
        cachedContentTokenCount: 90_000,
        candidatesTokenCount: 200,
        thoughtsTokenCount: 800,
      },
    }),
    used: { tokens: 11_000, cacheReadTokens: 90_000, outputTokens: 1000 },
  },
  {
    name: 'a prompt at the tier',
    api: 'gemini',
    script: { usage: { input: 200_000, output: 1000 } },
    used: { cost: 0.26 },
  },
  {
    name: 'a prompt just above it',
    api: 'gemini',
    script: { usage: { input: 200_001, output: 1000 } },
    used: { cost: 0.5150025 },
  },
  {
    name: 'the priority tier',
    api: 'responses',
    model: 'gpt-6-astra',
    script: json({ service_tier: 'priority', usage: { input_tokens: 1000 } }),
    used: { cost: 0.02 },
  },
  {
    name: 'the flex tier',
    api: 'responses',
    model: 'gpt-6-astra',
    script: json({ service_tier: 'flex', usage: { input_tokens: 1000 } }),
    used: { cost: 0.005 },
  },
  {
    name: 'a cost that the reply reports',
    api: 'chat',
    script: json({ usage: { prompt_tokens: 1000, cost: 0.123456789 } }),
    used: { cost: 0.123456789 },
  },
  {
    name: 'a cost in ticks',
    api: 'chat',
    script: json({ usage: { prompt_tokens: 1000, cost_in_usd_ticks: 25_000_000 } }),
    used: { cost: 0.0025 },
  },
])('$name', async ({ api = 'anthropic', model, script, used }) => {
  const run = await metered('--cost 100', script);
  await run.call(api, model && { model });
  expect((await run.finish()).report.used).toMatchObject(used);
});

test.each([
  [190_000, 200],
  [210_000, 400],
])('near the cap, a prompt of %i tokens is held at its own tier', async (tokens, status) => {
  const run = await metered('--cost 0.30', { output: 60_000 });
  expect((await run.call('gemini', { text: 'x'.repeat(tokens * 4) })).status).toBe(status);
  expect((await run.finish()).report.used.cost ?? 0).toBeLessThanOrEqual(0.3);
});

test('a seller that reports more than the list price is held at its own rate from then on', async () => {
  const raw = (response, { raw: body }) => {
    const output = Math.min(1000, JSON.parse(body).max_completion_tokens);
    json({
      choices: [],
      usage: { prompt_tokens: 10, completion_tokens: output, cost: (10 * 5 + output * 30) * 4e-6 },
    }).raw(response);
  };
  const run = await metered('--cost 0.30', { raw });
  for (let i = 0; i < 4; i++) await run.call('chat', { cap: 1000 });
  expect((await run.finish()).report.used.cost).toBeLessThanOrEqual(0.3);
});

describe('a model with no known price', () => {
  test('takes the dearest price of its family under a cost cap', async () => {
    const run = await metered('--cost 5', { usage: { input: 1000, output: 0 } });
    await run.call('anthropic', { model: 'claude-opus-9' });
    expect((await run.finish()).report).toMatchObject({ estimated: true, used: { cost: 0.015 } });
  });

  test('is refused if it has no family, with the lines to paste', async () => {
    const run = await metered('--cost 5');
    await run.call('chat', { model: 'my-model' });
    const { code, stderr } = await run.finish();
    expect([code, run.bill]).toEqual([125, []]);
    run.write('.budgetrc.json', `{${stderr.match(/"prices".*/)[0]}}`);
    expect(await run.json('prices my-model')).toMatchObject({ input: 3, output: 15, source: 'config' });
  });

  test('has a cost of null under a token cap, also beside a priced one', async () => {
    const run = await metered('--tokens 1M');
    await run.call('chat', { model: 'my-model' });
    await run.call('chat');
    const { report } = await run.finish();
    expect([report.used.cost, report.models['my-model'].cost, report.models['gpt-5.5'].cost > 0]).toEqual([
      null,
      null,
      true,
    ]);
    expect(noticeCodes(report)).toContain('unpriced_model');
  });
});

test.each([
  ['claude-opus-5-6', 4, false],
  ['anthropic/claude-opus-5.6', 4, false],
  ['us.anthropic.claude-sonnet-4-5-20250929-v1:0', 3, false],
  ['gemini-2.5-pro', 1.25, false],
  ['gpt-6.3-astra', 10, true],
])('budget prices %s shows a price and its source', async (model, input, estimated) => {
  const space = workspace();
  const price = await space.json(`prices ${model}`);
  expect(price).toMatchObject({ input, estimated });
  expect((await space.budget(`prices ${model}`)).stdout).toContain(price.source);
});

test('budget prices update saves a table that later runs use, and keeps it if the next one is bad', async () => {
  const table = structuredClone(await waitForUpdate());
  table
    .find(({ id }) => id === 'openai')
    .models.unshift({ id: 'gpt-77', match: { equals: 'gpt-77' }, prices: { input_mtok: 7, output_mtok: 77 } });
  const space = await stage(({ url }) => json(url === '/good' ? table : [{ id: 1 }]));
  expect((await space.budget(`prices update --from ${space.upstream.url}/good`)).code).toBe(0);
  expect(await space.budget(`prices update --from ${space.upstream.url}/bad`)).toMatchObject({
    code: 125,
    stderr: expect.stringContaining('unchanged'),
  });
  expect((await space.run('--cost 99', 'budget step --model gpt-77 --tokens 1M')).report).toMatchObject({
    estimated: false,
    used: { cost: 7 },
  });
});

test('budget estimate shows its arithmetic', async () => {
  const space = workspace();
  const { stdout } = await space.budget('estimate --steps 5 --tokens-per-step 2000 --rate 3');
  expect(stdout).toMatch(
    /5 steps × 2,000 tokens += 10,000 tokens\n.*2,000 tokens × \$3 \/ 1,000,000 += \$0\.006\n.*5 steps × \$0\.006 += \$0\.03\n$/,
  );
  expect(
    await space.json('estimate --steps 10 --tokens-per-step 1k --output-per-step 100 --model claude-sonnet-4-5'),
  ).toMatchObject({ tokens: 11_000, cost: 0.045 });
  expect((await space.budget('estimate --steps 5 --tokens-per-step 2000')).code).toBe(125);
});

test('a tier that the account applies to "auto" is held from then on', async () => {
  const raw = (response, { raw: body }) =>
    json({
      service_tier: 'priority',
      usage: { input_tokens: 9, output_tokens: Math.min(JSON.parse(body).max_output_tokens, 4000) },
    }).raw(response);
  const run = await metered('--cost 0.50', { raw });
  for (let i = 0; i < 2; i++)
    await run.call('responses', { model: 'gpt-6-astra', cap: 4000, extra: { service_tier: 'auto' } });
  expect((await run.finish()).report.used.cost).toBeLessThanOrEqual(0.5);
});

test("a regional Bedrock model that only its maker's price covers gets the surcharge", async () => {
  const run = await metered('--cost 9', json({ usage: { inputTokens: 1000 } }));
  await run.https('https://bedrock-runtime.us-east-1.amazonaws.com/model/us.anthropic.claude-sonnet-5-6/converse', {
    body: {},
  });
  expect((await run.finish()).report.used.cost).toBe(0.0022);
});

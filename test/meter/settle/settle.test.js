import { expect, test } from 'vitest';
import { metered } from '../../support/metered.js';
import { API_NAMES } from '../../support/providers/apis.js';
import { billed } from '../../support/workspace.js';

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
  expect(report.estimated).toBe(true);
  expect(report.used.tokens).toBeGreaterThanOrEqual(billed(run.bill).tokens);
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
  const sentBytes = run.upstream.requests.reduce((sum, { raw, isCount }) => sum + (isCount ? 0 : raw.length), 0);
  expect(report.used.inputTokens).toBeGreaterThan(sentBytes);
});

test('under --on-limit ask, a reply that has passed the cap does not end while the question is open', async () => {
  const run = await metered('--cost 1 --on-limit ask --ask-timeout 1s', { usage: { output: 900_000 } });
  await run.call('anthropic');
  const status = await (await fetch(`${run.env.BUDGET_URL}/status`)).json();
  expect([status.reason, status.questions]).toEqual(['cost-budget', []]);
  await run.finish();
});

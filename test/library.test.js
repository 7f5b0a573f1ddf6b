import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { createBudget, run, tighter, UserError } from '../dist/index.js';
import { APIS } from './support/apis.js';
import { latch, provider } from './support/provider.js';
import { billed, ROOT, workspace } from './support/workspace.js';

const inSpace = (space) => ({ cwd: space.dir, env: space.env, stdio: 'ignore' });

describe('run', () => {
  test('resolves to the report, with events on the way', async () => {
    const events = [];
    const options = {
      ...inSpace(workspace()),
      limits: { steps: 4, tokens: '4k', time: 600_000 },
      onEvent: (event) => events.push(event),
    };
    const report = await run([join(ROOT, 'examples/steps.sh')], options);
    expect(report).toMatchObject({ reason: 'token-budget', exitCode: 122, used: { tokens: 2900 } });
    expect(events[0]).toEqual({ type: 'start', id: report.id, limits: { steps: 4, tokens: 4000, time: 600_000 } });
    expect(events.flatMap(({ used }) => used?.tokens ?? [])).toEqual([800, 2000, 2900]);
  });

  test('loops', async () => {
    expect(
      (await run(['true'], { ...inSpace(workspace()), loop: {}, limits: { iterations: 3 } })).used.iterations,
    ).toBe(3);
  });

  test.each(['before', 'at once', 'after the start'])('is interrupted by an abort %s', async (when) => {
    const controller = new AbortController();
    if (when === 'before') controller.abort();
    const report = run(['sleep', '60'], {
      ...inSpace(workspace()),
      signal: controller.signal,
      onEvent: () => controller.abort(),
    });
    if (when === 'at once') controller.abort();
    expect(await report).toMatchObject({ reason: 'interrupted', exitCode: 143 });
  });

  test.each([
    { limits: { stpes: 1 } },
    { limits: { cost: Number.NaN } },
    { steps: 3 },
    { role: 'nope' },
    { cwd: '/no/such/folder' },
  ])('reports %j as an error', async (options) => {
    expect(await run(['true'], { ...inSpace(workspace()), ...options })).toMatchObject({
      reason: 'error',
      exitCode: 125,
    });
  });

  test('importing and using it leaves the process alone', async () => {
    const script = `const hooks = () => JSON.stringify([process.eventNames().map(String), Object.keys(globalThis), process.env]);
      const before = hooks();
      const { run } = await import(${JSON.stringify(join(ROOT, 'dist/index.js'))});
      const { reason } = await run(['false']);
      console.log(reason, hooks() === before);`;
    expect(await workspace().start(['node', '--input-type=module', '-e', script])).toMatchObject({
      code: 0,
      stdout: 'agent-failed true\n',
      stderr: '',
    });
  });
});

describe('createBudget', () => {
  test('admits, settles and refuses as the command does', async () => {
    const budget = createBudget({ limits: { steps: 4, tokens: 4000 } });
    for (const tokens of [800, 1200, 900]) await (await budget.admit({ tokens: 2000 })).settle({ tokens });
    expect([budget.exhausted(), budget.left()]).toEqual([null, { steps: 1, tokens: 1100 }]);
    expect(await budget.admit({ tokens: 1500 })).toMatchObject({
      admitted: false,
      reason: 'token-budget',
      stop: { used: 2900, asked: 1500 },
    });
    expect([budget.exhausted(), budget.report().used.steps]).toEqual(['tokens', 3]);
  });

  test('runs out of time on the clock that it is given', async () => {
    let now = 5000;
    const budget = createBudget({ limits: { time: '1m' }, now: () => now });
    now += 59_999;
    expect(budget.exhausted()).toBe(null);
    now += 1;
    expect([budget.exhausted(), (await budget.admit()).reason]).toEqual(['time', 'wall-clock']);
  });

  test.each(Object.keys(APIS))('meters %s through its fetch', async (name) => {
    const api = APIS[name];
    const upstream = await provider({ output: 700 });
    const budget = createBudget({ limits: { tokens: 6000 }, prices: { '*': { input: 1, output: 1 } } });
    const wishes = { model: api.model, texts: ['hi'], stream: true };
    let response;
    do {
      response = await budget.fetch(upstream.url + api.path(wishes), {
        method: 'POST',
        body: JSON.stringify(api.request(wishes)),
      });
      expect(await response.text()).toContain(response.ok ? 'é abc' : 'token-budget');
    } while (response.ok);
    const { tokens } = billed(upstream.bill);
    expect(budget.report()).toMatchObject({ reason: 'token-budget', used: { tokens, cost: tokens / 1e6 } });
    expect(tokens).toBeLessThanOrEqual(6000);
  });

  test('its fetch can be aborted, and the call is still charged', async () => {
    const wait = latch();
    const upstream = await provider({ wait });
    const budget = createBudget({ limits: { steps: 5 }, prices: { '*': { input: 1, output: 1 } } });
    const controller = new AbortController();
    const pending = budget.fetch(`${upstream.url}/v1/responses`, {
      method: 'POST',
      body: '{"model":"m"}',
      signal: controller.signal,
    });
    await expect.poll(() => upstream.bill.length).toBe(1);
    controller.abort();
    await expect(pending).rejects.toMatchObject({ name: 'AbortError' });
    wait.open();
    await expect.poll(() => budget.report().used.tokens).toBe(billed(upstream.bill).tokens);
  });

  test('is exhausted by a call that it cannot price', async () => {
    const budget = createBudget({ limits: { cost: 1 } });
    const response = await budget.fetch('http://127.0.0.1:1/v1/responses', {
      method: 'POST',
      body: '{"model":"my-model"}',
    });
    expect([response.status, budget.exhausted()]).toEqual([400, 'error']);
  });

  test('takes no role, since it would cap nothing', () => {
    expect(() => createBudget({ role: 'worker', limits: {} })).toThrow(UserError);
  });

  test('rejects limits that it cannot read', () => {
    for (const limits of [undefined, { stpes: 1 }, { tokens: -1 }, { time: 'soon' }, { cost: undefined }])
      expect(() => createBudget({ limits })).toThrow(UserError);
  });
});

test('loadLimits and tighter speak in the units of a report', async () => {
  const space = workspace();
  space.write('.budgetrc.json', { roles: { quick: { extends: 'worker', time: 90, cost: '$2.50' } } });
  const script = `import { loadLimits } from ${JSON.stringify(join(ROOT, 'dist/index.js'))}; console.log(JSON.stringify(loadLimits({ role: 'quick' }).limits))`;
  const limits = JSON.parse((await space.start(['node', '--input-type=module', '-e', script])).stdout);
  expect(limits).toEqual({ steps: 64, renewals: 2, time: 90_000, cost: 2.5 });
  expect(tighter(limits, { steps: 100, time: '2m', tokens: '1k' })).toEqual({
    steps: 100,
    tokens: 1000,
    time: 90_000,
    cost: 2.5,
  });
});

import { describe, expect, test } from 'vitest';
import { API_NAMES, APIS } from './support/apis.js';
import { curlCall, metered, stage, untilRefused } from './support/metered.js';
import { billed, noticeCodes, workspace } from './support/workspace.js';

test('a wrapper that restarts its agent gets no new allowance, and our last line names the budget', async () => {
  const space = await stage();
  const { code, stderr } = await space.run(
    '--steps 2 --grace 0.5',
    `while :; do ${curlCall()} || echo "login failed" >&2; done`,
  );
  expect([code, space.bill.length]).toEqual([121, 2]);
  expect(stderr.trim().split('\n').at(-1)).toContain('step-budget');
});

describe('--wrap-up', () => {
  const talk = (run, api, turn) =>
    run.call(api, { tools: true, cap: 1000, texts: Array(turn * 2 + 1).fill('word '.repeat(200)) });

  test.each(API_NAMES)('%s: the tenth of ten calls gives a final answer', async (api) => {
    const run = await metered('--steps 10 --wrap-up', { tools: 1 });
    await untilRefused((turn) => talk(run, api, turn));
    const notes = run.bill.map(({ body }) => JSON.stringify(body).match(/\[budget\] (Most|The budget)/)?.[1]);
    expect(notes).toEqual([...Array(8).fill(undefined), 'Most', 'The budget']);
    expect(run.bill.map(({ body }) => APIS[api].forbidsTools(body))).toEqual([...Array(9).fill(false), true]);
    expect((await run.finish()).report).toMatchObject({
      reason: 'step-budget',
      stop: { used: 10, cap: 10 },
      used: { steps: 10, toolCalls: 9 },
    });
  });

  test.each([
    ['--tokens 30k', 'tokens'],
    ['--input-tokens 30k', 'inputTokens'],
    ['--cost 0.2', 'cost'],
    ['--tool-calls 3', 'toolCalls'],
    ['--tool-calls 4', 'toolCalls'],
  ])('%s: the last call is paid inside the cap', async (flags, limit) => {
    const run = await metered(`--steps 99 ${flags} --wrap-up`, { tools: limit === 'toolCalls' ? 2 : 0, output: 500 });
    await untilRefused((turn) => talk(run, 'anthropic', turn));
    const { report } = await run.finish();
    expect(run.bill.at(-1)).toMatchObject({ isCut: false, body: { tool_choice: { type: 'none' } } });
    expect(report).toMatchObject({ stop: { limit }, used: billed(run.bill) });
    expect(report.used[limit]).toBeLessThanOrEqual(report.limits[limit]);
  });

  test('a note goes behind the cache marker, and changes nothing before it', async () => {
    const run = await metered('--steps 1 --wrap-up');
    const marked = { type: 'text', text: 'é', cache_control: { type: 'ephemeral' } };
    await run.call('anthropic', { text: [marked] });
    expect(run.bill[0].body.messages[0].content).toEqual([
      marked,
      { type: 'text', text: expect.stringContaining('what remains') },
    ]);
  });

  test('an automatic cache marker moves in front of the note', async () => {
    const run = await metered('--steps 1 --wrap-up');
    const cache_control = { type: 'ephemeral' };
    await run.call('anthropic', { extra: { cache_control } });
    expect(run.bill[0].body).toMatchObject({
      cache_control: null,
      messages: [{ content: [{ text: 'hello', cache_control }, { type: 'text' }] }],
    });
  });

  test('a side call does not take the last call, and one that retries for ever closes the gate', async () => {
    const run = await metered('--steps 2 --wrap-up', { tools: 1 });
    await talk(run, 'chat', 0);
    for (let i = 0; i < 40; i++) expect((await run.call('chat')).status).toBe(400);
    expect([(await run.status()).reason, run.bill.length]).toEqual(['step-budget', 1]);
  });

  test('an agent that finishes early is done', async () => {
    const run = await metered('--steps 10 --wrap-up');
    await talk(run, 'chat', 0);
    expect((await run.finish()).code).toBe(0);
  });
});

describe('repeats', () => {
  /** A conversation whose rounds are [tool, result] pairs, each call with an id of its own. */
  const history = (rounds) =>
    rounds.flatMap(([name, content], i) => [
      { role: 'assistant', tool_calls: [{ id: `call_${i}`, function: { name, arguments: '{}' } }] },
      { role: 'tool', tool_call_id: `call_${i}`, content },
    ]);

  test('a history that is resumed after a stall gets a new count', async () => {
    const run = await metered('--repeats 3');
    for (let length = 9; length < 19; length++)
      await run.call('chat', { extra: { messages: history(Array(length).fill(['build', 'error'])) } });
    expect(run.bill).toHaveLength(4);
  });

  test.each([
    { name: 'the same failing call', round: () => ['build', 'error'], calls: 4 },
    { name: 'two calls that alternate', round: (i) => [i % 2 ? 'test' : 'build', 'error'], calls: 8 },
    { name: 'polling with changing results', round: (i) => ['status', `${i}%`], calls: 16 },
    {
      name: 'a check between different edits',
      round: (i) => (i % 2 ? ['build', 'error'] : ['edit', `line ${i}`]),
      calls: 16,
    },
    { name: 'a tool that is ignored', round: () => ['wait_for_ci', 'pending'], calls: 16 },
  ])('$name: $calls calls', async ({ round, calls }) => {
    const run = await metered('--repeats 3 --repeats-ignore wait_*');
    for (let length = 0; length < 16; length++)
      await run.call('chat', { extra: { messages: history(Array.from({ length }, (_, i) => round(i))) } });
    const { code, report } = await run.finish();
    expect([run.bill.length, code]).toEqual([calls, calls < 16 ? 120 : 0]);
    if (code) expect(report.message).toMatch(/\((build|test)\)/);
  });
});

describe('live control', () => {
  test('another shell sees a bar per limit, raises and lowers caps, and stops the run', async () => {
    const run = await metered('--steps 2 --cost 1');
    const { BUDGET_RUN: id } = run.env;
    await run.call('anthropic');
    expect((await run.budget('status')).stdout).toMatch(
      new RegExp(`^${id} .*\\n +steps +1 +of 2 +█{6}░{6}\\n(.*\\n)? +cost .* of \\$1\\.00`),
    );
    expect((await run.budget(`set ${id.slice(-6)} --steps 9 --cost unlimited --tokens 1M`)).code).toBe(0);
    for (let i = 0; i < 3; i++) expect((await run.call('anthropic')).status).toBe(200);
    await run.budget(`set ${id} --steps 4`);
    expect((await run.status()).left.steps).toBe(0);
    expect((await run.budget(`stop ${id}`)).code).toBe(0);
    expect(await run.running).toMatchObject({
      code: 143,
      report: { reason: 'interrupted', limits: { steps: 4, tokens: 1e6 } },
    });
    expect((await run.budget('status')).stdout).toBe('No run is live.\n');
  });

  test('a run cannot raise its own cap or answer its own question', async () => {
    const tries = [
      'budget set $BUDGET_RUN --steps 9',
      'env -u BUDGET_URL budget set $BUDGET_RUN --steps 9',
      'env -u BUDGET_URL budget answer $BUDGET_RUN yes',
      'curl -sf -d "{}" $BUDGET_URL/set',
    ];
    const { stdout, report } = await workspace().run('--steps 1', tries.map((line) => `${line}; echo $?`).join('\n'));
    expect([stdout, report.limits]).toEqual(['125\n125\n125\n22\n', { steps: 1 }]);
  });

  test('works from a home whose path is too long for a socket', async () => {
    const space = workspace();
    space.env.HOME = `${space.home}/${'long'.repeat(30)}`;
    const run = space.run('', 'sleep 60');
    await space.budget(`stop ${(await space.live()).id}`);
    expect((await run).code).toBe(143);
  });
});

describe('a person in the loop', () => {
  const isAsking = ({ questions }) => questions.length > 0;

  test.each([
    ['set RUN --steps 5', 200, 0],
    ['answer RUN yes', 200, 0],
    ['answer RUN no', 402, 121],
  ])('a held call, after "budget %s", gets %i', async (order, status, code) => {
    const run = await metered('--steps 1 --on-limit ask');
    await run.call('anthropic');
    const held = run.call('anthropic');
    await run.budget(order.replace('RUN', (await run.live(isAsking)).id));
    expect([(await held).status, (await run.finish()).code]).toEqual([status, code]);
  });

  test('a question goes away with its asker', async () => {
    const space = workspace();
    const run = space.run(
      '',
      'budget approve A & until budget status | grep -q asks; do :; done; kill $!; wait; budget approve B',
    );
    await space.budget(`answer ${(await space.live(({ questions }) => questions.includes('B'))).id} yes`);
    expect((await run).report).toMatchObject({
      reason: 'done',
      approvals: [{ answer: 'none' }, { question: 'B', answer: 'yes' }],
    });
  });

  test('a run whose agent gives up on the held call is not done', async () => {
    const run = await metered('--steps 0 --on-limit ask');
    const held = run.call('anthropic').catch(() => {});
    await run.live(isAsking);
    expect((await run.finish()).code).toBe(121);
    await held;
  });

  test('with nobody there, the run stops after the wait', async () => {
    const { code, report } = await workspace().run('--steps 0 --on-limit ask --ask-timeout 0.3', 'budget step');
    expect([code, noticeCodes(report)]).toEqual([121, ['no_answer']]);
  });

  test.each([
    ['yes', '0\n'],
    ['no', '1\n'],
    ['none', '1\n'],
  ])('an approval answered with %s', async (answer, stdout) => {
    const space = workspace();
    const run = space.run(
      '',
      `budget run --ask-timeout ${answer === 'none' ? 0.3 : 60} -- budget approve "Drop it?"; echo $?`,
    );
    if (answer !== 'none') {
      const { id } = await space.live(isAsking);
      expect((await space.budget('status')).stdout).toContain('asks: Drop it?');
      await space.budget(`answer ${id} ${answer}`);
    }
    expect(await run).toMatchObject({ stdout, report: { approvals: [{ question: 'Drop it?', answer }] } });
  });
});

import { appendFileSync, cpSync, readdirSync, statSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { metered } from './support/metered.js';
import { latch } from './support/provider.js';
import { fixture, noticeCodes, workspace } from './support/workspace.js';

const RUNS = '~/.local/state/budget/runs';
const HOSTILE = '=<img src=x onerror=alert(1)> [a](b) \x1b[2J\n::error::x ##[error]y';

test('a journal is private, and holds no prompt, reply or secret', async () => {
  const run = await metered('--steps 5', { tools: 1 });
  await run.call('anthropic', { text: 'a private prompt' });
  const { report } = await run.finish();
  const file = `${RUNS}/${report.id}.jsonl`;
  expect(statSync(run.path(file)).mode & 0o777).toBe(0o600);
  expect(run.read(file)).not.toMatch(/private prompt|abc|dummy-/);
});

test('secrets in the command line are masked', async () => {
  const space = workspace({ DB_PASSWORD: 'hunter2hunter2' });
  const secrets = [
    '--api-key',
    's3cr3t-a',
    '--token=s3cr3t-b',
    'X_KEY=s3cr3t-c',
    'https://me:s3cr3t-d@h/',
    'Authorization: Bearer s3cr3t-eeee',
    'x-api-key: s3cr3t-f',
    'sk-s3cr3t0123456789abc',
    'hunter2hunter2',
  ];
  const { report } = await space.run('', ['true', '--max-tokens', '5', 'fix the key: it is wrong', ...secrets]);
  expect(JSON.stringify(report) + space.read(`${RUNS}/${report.id}.jsonl`)).not.toMatch(/s3cr3t|hunter2/);
  expect(report.command.slice(0, 5)).toEqual(['true', '--max-tokens', '5', 'fix the key: it is wrong', '--api-key']);
});

test('after SIGKILL and a torn line, a run shows with what it had spent and held', async () => {
  const run = await metered('--steps 5', ({ n }) => ({ wait: n === 2 ? latch() : undefined }));
  await run.call('anthropic');
  const pending = run.call('anthropic', { cap: 7000 }).catch(() => {});
  await expect.poll(() => run.bill.length).toBe(2);
  expect(await run.json('history')).toMatchObject([{ reason: 'running' }]);
  run.running.child.kill('SIGKILL');
  await Promise.all([run.running, pending]);
  appendFileSync(run.path(`${RUNS}/${run.env.BUDGET_RUN}.jsonl`), '{"t":9,"type":"cha');
  const [listed] = await run.json('history');
  expect(listed).toMatchObject({ reason: 'interrupted', exitCode: 137, estimated: true, used: { steps: 2 } });
  expect(listed.used.tokens).toBeGreaterThan(7000);
  expect((await run.json('show')).calls).toHaveLength(2);
});

test('a state folder that cannot be written gives a notice, and the run goes on', async () => {
  const space = workspace();
  space.write('~/.local/state', '');
  const { code, report } = await space.run('', 'budget step');
  expect([code, noticeCodes(report)]).toEqual([0, ['history_failed', 'no_live_control']]);
});

test('a disk that fills up gives a notice, and the run goes on', async () => {
  const space = workspace();
  const { stderr } = await space.sh(
    `trap '' XFSZ; ulimit -f 2; budget run --no-meter --steps 50 -- sh -c 'for n in $(seq 30); do curl -s -X POST $BUDGET_URL/step; done'`,
  );
  expect(stderr).toMatch(/not fully in the history.*\n.*done: steps 30 of 50/);
});

test('--no-history leaves no file', async () => {
  const space = workspace();
  await space.run('--no-history', 'budget run -- budget step');
  expect(
    readdirSync(space.home, { recursive: true, withFileTypes: true }).filter((entry) => !entry.isDirectory()),
  ).toEqual([]);
});

describe('journals of format 1', () => {
  function stored() {
    const space = workspace();
    cpSync(fixture('stored/runs-1'), space.path(RUNS), { recursive: true });
    return space;
  }

  test('open whole', async () => {
    const space = stored();
    const runs = await space.json('history');
    expect(
      runs.map(({ role, reason, used, children }) => [
        role,
        reason,
        used.steps,
        used.tokens,
        used.cost,
        children.length,
      ]),
    ).toEqual([
      ['worker', 'cost-budget', 3, 33_000, 0.095, 1],
      ['event', 'interrupted', 1, 1000, 0.003, 0],
    ]);
    const shown = await space.json(`show ${runs[0].id}`);
    expect(shown).toMatchObject({
      receipts: [{ note: 'pushed' }],
      calls: [{ cost: 0.045 }, { cost: 0.045 }, { cost: 0.005, child: runs[0].children[0].id }],
    });
    expect((await space.budget(`show ${runs[0].id} --calls`)).stdout).toMatch(
      /By model[\s\S]*By child[\s\S]*Dearest calls[\s\S]*Receipts[\s\S]*Calls/,
    );
  });

  test.each([
    ['--role worker', 1],
    ['--reason interrupted', 1],
    ['--since 2027-01-02 --before 2027-01-03', 2],
    ['--before 2027-01-02', 0],
    ['--last 1', 1],
  ])('history %s lists %i', async (flags, count) => {
    expect(await stored().json(`history ${flags}`)).toHaveLength(count);
  });

  test.each(['--since 01/02/2027', '--since 2027-02-31', '--since 7', '--reason cost', '--by week'])(
    'history %s is an error',
    async (flags) => {
      expect((await stored().budget(`history ${flags}`)).code).toBe(125);
    },
  );

  test('are totalled by day and by model', async () => {
    const space = stored();
    expect((await space.budget('history --by day --csv')).stdout).toBe(
      'day,runs,steps,tokens,cost,unpriced\n2027-01-02,2,4,34000,0.098,0\n',
    );
    expect((await space.json('history --by model')).map(({ model, cost }) => [model, cost])).toEqual([
      ['claude-haiku-4-5', 0.005],
      ['claude-sonnet-4-5', 0.093],
    ]);
  });

  test('are pruned with their children', async () => {
    const space = stored();
    await space.budget('history prune --older-than 2020-01-01');
    expect(readdirSync(space.path(RUNS))).toHaveLength(3);
    await space.budget('history prune --keep 1');
    expect([readdirSync(space.path(RUNS)).length, (await space.json('history'))[0].role]).toEqual([1, 'event']);
  });
});

test('show tells the tools and the cache hit rate', async () => {
  const run = await metered('--steps 5', { tools: 2, usage: { input: 250, cache_read: 750 } });
  await run.call('anthropic');
  await run.finish();
  expect((await run.budget('show')).stdout).toMatch(/cache hit rate 75%[\s\S]*shell +2\n/);
});

test('text from commands and models stays text everywhere', async () => {
  const space = workspace();
  const env = {
    GITHUB_ACTIONS: 'true',
    GITHUB_STEP_SUMMARY: space.path('summary.md'),
    GITHUB_OUTPUT: space.path('output'),
  };
  space.write('.budgetrc.json', { roles: { [HOSTILE]: {} } });
  const script =
    'budget commit "$0"; budget step --model "$0" --cost 0.25 --tokens 9; budget step --model "$0" --tokens 9';
  const run = await space.run(['--role', HOSTILE, '--cost', '1'], ['sh', '-c', script, HOSTILE], { env });
  await space.budget('show --html page.html');
  const printed = [run.stderr];
  for (const command of ['history', 'history --by model', 'show --calls', 'history --by model --csv'])
    printed.push((await space.budget(command)).stdout);

  expect(printed.join('')).not.toContain('\x1b');
  expect(printed.at(-1).split('\n')[1]).toMatch(/^'=<img/);
  expect(run.stderr.match(/^\s*::.*?::|##\[/gm).map((marker) => marker.trim())).toEqual([
    '::error title=budget%3A error::',
  ]);
  expect(space.read('page.html') + space.read('summary.md')).not.toMatch(/<img|\p{Cc}\[2J/u);
  expect(space.read('summary.md')).not.toContain('[a](b)');
  expect(space.read('summary.md')).toContain('| cost | $0.25 | $1.00 |');
  expect(space.read('output')).toBe('reason=error\nsteps=1\ntokens=9\ncost=0.25\n');
});

test('a killed run still shows the runs inside it, and pruning takes them too', async () => {
  const space = workspace();
  await space.run('--steps 9', 'budget run --role worker -- budget step --tokens 50; kill -9 $PPID');
  expect((await space.json('history --by role')).at(-1)).toMatchObject({ role: 'worker', tokens: 50 });
  await space.budget('history prune --keep 0');
  expect(readdirSync(space.path(RUNS))).toEqual([]);
});

test.each([[['OPENAI_API_KEY=s3cr3t-value', 'claude']], [['agent --api-key s3cr3t-value']]])(
  'a key in the mistyped command %j is masked too',
  async (command) => {
    const space = workspace();
    const result = await space.run('', command);
    expect(result.code).toBe(127);
    expect(JSON.stringify(result) + space.read(`${RUNS}/${result.report.id}.jsonl`)).not.toContain('s3cr3t');
  },
);

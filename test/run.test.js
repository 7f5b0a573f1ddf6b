import { readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { noticeCodes, workspace } from './support/workspace.js';

const STEP_FOREVER = 'while curl -sf -o /dev/null -X POST "$BUDGET_URL/step"; do :; done';

describe('the ending', () => {
  test.each([
    ['exit 0', 0, 'done', 0],
    ['exit 3', 3, 'agent-failed', 3],
    ['exit 121', 1, 'agent-failed', 121],
    ['exit 125', 1, 'agent-failed', 125],
    ['kill -SEGV $$', 139, 'agent-failed', 139],
  ])('"%s" is exit %i, %s', async (script, code, reason, agentExitCode) => {
    expect(await workspace().run('', script)).toMatchObject({
      code,
      report: { reason, exitCode: code, agentExitCode, stop: null, acted: false },
    });
  });

  test.each([
    ['no-such-agent', 127, 'Check its spelling'],
    ['./plain.txt', 126, 'chmod +x'],
    ['agent.sh', 127, 'Did you mean ./agent.sh'],
    ['./crlf.sh', 127, 'CRLF'],
  ])('%s cannot run: exit %i', async (file, code, hint) => {
    const space = workspace();
    space.write('plain.txt', '');
    space.write('agent.sh', '', 0o755);
    space.write('crlf.sh', '#!/bin/sh\r\n', 0o755);
    expect(await space.run('', [file])).toMatchObject({
      code,
      stderr: expect.stringContaining(hint),
      report: { reason: 'error', agentExitCode: null },
    });
  });

  test('a bare run stops at 24 steps, with a warning on the way', async () => {
    const { code, report, stderr } = await workspace().run('', STEP_FOREVER);
    expect([code, report.used.steps]).toEqual([121, 24]);
    expect(stderr).toMatch(
      /steps at 83%: 20 of 24\n.*steps +24 +of 24 +█{12}\n(.*\n)*.*raise --steps.*\n.*step-budget \(exit 121\).*\n$/,
    );
  });

  test('a worker stops at 192 steps, and announces two renewals', async () => {
    const { code, report, stderr } = await workspace().run('--role worker', STEP_FOREVER);
    expect([code, report.used.steps, report.stop.cap]).toEqual([121, 192, 192]);
    expect(stderr.match(/renewal \d of 2/g)).toEqual(['renewal 1 of 2', 'renewal 2 of 2']);
  });

  test('a time of 0 never starts the command', async () => {
    const space = workspace();
    expect(await space.run('--time 0', 'touch started')).toMatchObject({
      code: 124,
      stderr: expect.stringContaining('--time unlimited'),
    });
    expect(space.exists('started')).toBe(false);
  });

  test('a time too long for one timer does not fire at once', async () => {
    expect((await workspace().run('--time 30d --idle 30d', 'sleep 0.2')).code).toBe(0);
  });

  test('the first reason wins, whatever the command does afterwards', async () => {
    const { code, report } = await workspace().run('--steps 0 --time 2 --grace 1h', 'budget step; sleep 60');
    expect([code, report.reason]).toEqual([121, 'step-budget']);
  });

  test('a refused command gets its grace to save its work, and one that retries for ever is ended', async () => {
    const space = workspace();
    const { code, report } = await space.run(
      '--steps 1 --grace 2',
      `${STEP_FOREVER}; touch saved; while :; do budget step; done`,
    );
    expect([code, report.used.steps, space.exists('saved')]).toEqual([121, 1, true]);
  });

  test('a first call that cannot fit says what would', async () => {
    const { stderr } = await workspace().run('--tokens 100', 'budget step --tokens 800');
    expect(stderr).toContain('cannot cover even the first call. That takes at least --tokens 800.');
  });

  test('a report that cannot be written is an error before launch', async () => {
    const space = workspace();
    space.write('file', '');
    for (const file of ['file/report.json', '/proc/none/report.json', '--quiet']) {
      const { code } = await space.budget(`run --report ${file} -- touch started`);
      expect([code, readdirSync(space.dir)]).toEqual([125, ['file']]);
    }
  });
});

describe('staying out of the way', () => {
  test('stdin, stdout and stderr pass byte for byte, and --quiet adds nothing', async () => {
    const space = workspace();
    const bytes = Buffer.from(Array.from({ length: 300_000 }, (_, i) => (i * 7) % 256));
    space.write('in', bytes);
    await space.sh(
      'cat in | budget run --quiet -- sh -c "tee /dev/stderr" 2>err | cat >out; cmp in out && cmp in err && touch same',
    );
    expect(space.exists('same')).toBe(true);
    expect(readdirSync(space.tmp)).toEqual([]);
  });

  test('arguments pass as they are, with or without --', async () => {
    const space = workspace();
    expect((await space.budget(['run', '--steps', '1', 'printf', '[%s]', '', 'a b', '--help', '-V'])).stdout).toBe(
      '[][a b][--help][-V]',
    );
    expect((await space.budget('run -- echo --steps 3')).stdout).toBe('--steps 3\n');
    for (const flag of ['--steps=3', '--sandbox'])
      expect(await space.budget(`run echo ${flag}`)).toMatchObject({ code: 125, stdout: '' });
  });

  test('colour is for terminals, and NO_COLOR turns it off', async () => {
    const stderrWith = async (env) => (await workspace(env).run('', 'true')).stderr;
    expect(await stderrWith({ FORCE_COLOR: '1' })).toContain('\x1b[');
    expect(await stderrWith({ FORCE_COLOR: '1', NO_COLOR: '1' })).not.toContain('\x1b[');
    expect(await stderrWith({})).not.toContain('\x1b[');
  });

  test('--no-meter leaves the network and keys alone, and steps still count', async () => {
    const { stdout, report } = await workspace({ OPENAI_API_KEY: 'dummy' }).run(
      '--no-meter --steps 5',
      'budget step; echo "$OPENAI_API_KEY [$HTTPS_PROXY$NODE_OPTIONS]"',
    );
    expect([stdout, report.used.steps]).toEqual(['dummy []\n', 1]);
  });

  test('budget is on the PATH of a command that was started without it', async () => {
    expect((await workspace({ PATH: '/usr/bin:/bin' }).run('', 'budget step')).report.used.steps).toBe(1);
  });
});

describe('inside a run', () => {
  test.each(['step', 'spend', 'commit', 'approve ok'])('outside one, budget %s is exit 125', async (command) => {
    expect(await workspace().budget(command)).toMatchObject({
      code: 125,
      stderr: expect.stringContaining('only inside a run'),
    });
  });

  test('spend records what is already gone, and stops the run if that passed a cap', async () => {
    const { stdout, report } = await workspace().run(
      '--tokens 1000',
      'budget spend --tokens 1000; echo $?; budget spend --output-tokens 5; echo $?',
    );
    expect([stdout, report.reason, report.used.tokens, report.used.steps]).toEqual([
      '0\n122\n',
      'token-budget',
      1005,
      0,
    ]);
  });

  test('a model prices the tokens, and status shows what is left', async () => {
    const { stdout, report } = await workspace().run(
      '--cost 1 --tool-calls 5',
      'budget step --tokens 1000 --output-tokens 100 --tool-calls 2 --model claude-sonnet-4-5; budget status --json',
    );
    expect(JSON.parse(stdout).left).toEqual({ cost: 0.9955, toolCalls: 3 });
    expect(report.models['claude-sonnet-4-5']).toMatchObject({ steps: 1, tokens: 1100, cost: 0.0045 });
  });

  test('tokens with no price are never free under a cost cap', async () => {
    expect(await workspace().run('--cost 1', 'budget step --tokens 5')).toMatchObject({
      code: 125,
      report: { reason: 'error', used: { steps: 0 } },
    });
  });

  test('a refusal over HTTP has the documented shape, and a bad request changes nothing', async () => {
    const post = (body) => `curl -s -w ' %{http_code}\\n' -d '${body}' "$BUDGET_URL/step"`;
    const { stdout, report } = await workspace().run(
      '--tokens 10',
      ['{"tokns":5}', '{"tokens":-5}', 'tokens=5', '{"tokens":11}'].map(post).join(';'),
    );
    const lines = stdout.trim().split('\n');
    expect(lines.map((line) => line.slice(-3))).toEqual(['400', '400', '400', '402']);
    expect(JSON.parse(lines[3].slice(0, -3))).toMatchObject({
      admitted: false,
      reason: 'token-budget',
      stop: { limit: 'tokens', cap: 10, used: 0, asked: 11 },
    });
    expect(report.acted).toBe(false);
  });
});

describe('after a commit', () => {
  test.each([
    {
      name: 'the own exit decides',
      flags: '--steps 0 --finish-time 1m',
      script: 'budget commit; budget step; exit 7',
      code: 7,
    },
    {
      name: 'time can run out too',
      flags: '--time 3 --finish-time 1m',
      script: 'budget commit; while budget step; do sleep 0.2; done',
      code: 0,
    },
    {
      name: 'a command that overstays is ended',
      flags: '--steps 0 --finish-time 0.3',
      script: 'budget commit; budget step; sleep 60',
      code: 121,
    },
    {
      name: 'nothing changes without --finish-time',
      flags: '--steps 0',
      script: 'budget commit; budget step; exit 0',
      code: 121,
    },
    {
      name: 'a commit after the stop is too late',
      flags: '--steps 0 --finish-time 1m',
      script: 'budget step; budget commit; exit 0',
      code: 121,
    },
  ])('$name', async ({ flags, script, code }) => {
    const result = await workspace().run(`--steps 999 ${flags}`, script);
    expect([result.code, result.report.receipts.length]).toEqual([code, 1]);
    expect(noticeCodes(result.report).includes('budget_exhausted')).toBe(code !== 121);
  });
});

test('a mistyped command gets a suggestion, and every --help has an example', async () => {
  const space = workspace();
  expect(await space.budget('rnu')).toMatchObject({ code: 125, stderr: expect.stringContaining('Did you mean run?') });
  const names = [...(await space.budget('--help')).stdout.matchAll(/^ {2}(?!budget|help)([a-z]+) /gm)].map(
    ([, name]) => name,
  );
  expect(names).toHaveLength(18);
  for (const name of [...names, 'history prune', 'prices update']) {
    expect((await space.budget(`${name} --help`)).stdout).toMatch(new RegExp(`Examples:\\n.*budget ${name}`));
  }
});

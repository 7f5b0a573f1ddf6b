import { expect, test } from 'vitest';
import { curlCall, stage } from './support/metered.js';
import { workspace } from './support/workspace.js';

test('a clean setup has no problem', async () => {
  const { code, stdout } = await workspace().budget('doctor');
  expect([code, stdout]).toEqual([0, expect.stringMatching(/ok +config[\s\S]*sandbox[\s\S]*agents/)]);
});

test.each([
  ['.budgetrc', { limits: { stpes: 1 } }, /problem +config .*stpes.*\n +Did you mean/],
  ['.budgetrc', { pools: { a: { per: 'day', cost: 1, store: 'redis://127.0.0.1:1' } } }, /problem +pool /],
  [
    '~/.claude/settings.json',
    { env: { https_proxy: 'http://proxy.test' } },
    /problem +meter .*sets https_proxy.*\n +Set it in your shell/,
  ],
])('a fault in %s is named, with its fix', async (file, content, line) => {
  const space = workspace();
  space.write(file, content);
  expect(await space.budget('doctor')).toMatchObject({ code: 1, stdout: expect.stringMatching(line) });
});

test('a command is tried against the stand-in, and the budget that it names covers the first call', async () => {
  const space = await stage({ counts: false });
  const { code, stdout } = await space.budget([
    'doctor',
    '--',
    'sh',
    '-c',
    `curl -s https://files.example.test/; ${curlCall()}`,
  ]);
  expect([code, space.upstream.requests, space.upstream.tunnels]).toEqual([0, [], []]);
  expect(stdout).toMatch(
    /anthropic API at 127\.0\.0\.1:\d+, model claude-sonnet-4-5[\s\S]*is priced[\s\S]*files\.example\.test/,
  );
  const [, flags, tokens] = stdout.match(/(--steps 1 --tokens (\d+).*)/);
  expect((await space.run(flags, curlCall())).code).toBe(0);
  expect((await space.run(`--tokens ${tokens - 1}`, curlCall())).code).toBe(122);
});

test('a command that calls no model is a problem', async () => {
  expect(await workspace().budget('doctor -- true')).toMatchObject({
    code: 1,
    stdout: expect.stringContaining('No model call reached the meter'),
  });
});

test('without bubblewrap, --sandbox is exit 125 and nothing runs', async () => {
  const space = workspace();
  const { code, stdout, stderr } = await space.run('--sandbox', ['/bin/sh', '-c', 'echo started'], {
    env: { PATH: space.dir },
  });
  expect([code, stdout, stderr]).toEqual([125, '', expect.stringContaining('The sandbox needs')]);
});

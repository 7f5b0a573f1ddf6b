import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ROOT, workspace } from './support/workspace.js';

const AUTONOMOUS = { steps: 24, toolCalls: 96, toolBytes: 8 * 2 ** 20 };

test.each([
  ['', 'autonomous', { ...AUTONOMOUS, inputTokens: 5e6 }],
  ['--time 1m', 'autonomous', { ...AUTONOMOUS, inputTokens: 5e6, time: 60_000 }],
  ['--steps 200', null, { steps: 200 }],
  ['--cost 5', null, { cost: 5 }],
  ['--steps unlimited', null, {}],
  ['--role foreground', 'foreground', {}],
  ['--role event', 'event', AUTONOMOUS],
  ['--role worker', 'worker', { steps: 64, renewals: 2 }],
  ['--role worker --steps 3', 'worker', { steps: 3 }],
  ['--role conservative', 'conservative', { steps: 8, inputTokens: 200_000, time: 60_000 }],
])('with no config, "%s" gives the role %s', async (flags, role, limits) => {
  const result = await workspace().json(`limits ${flags}`);
  expect([result.role, result.limits]).toEqual([role, limits]);
});

test('later layers win, and each cap names its source', async () => {
  const space = workspace({ BUDGET_TOOL_BYTES: '1MiB', BUDGET_TIME: '9' });
  const user = space.write('~/.config/budget/config.yaml', 'limits:\n  cost: $1\n  idle: 5m\n');
  const project = space.write('.budgetrc.json', {
    defaultRole: 'review',
    limits: { cost: '$5', tokens: '1M' },
    roles: { autonomous: { tokens: '2M' }, review: { extends: 'autonomous', toolCalls: 'unlimited' } },
  });
  space.write('deep/er/file', '');
  const { limits, sources } = await space.json('limits --time 30m', { cwd: space.path('deep/er') });
  expect(limits).toEqual({ steps: 24, tokens: 2e6, toolBytes: 2 ** 20, cost: 5, time: 1_800_000, idle: 300_000 });
  expect(sources).toEqual({
    steps: 'built-in role autonomous',
    toolCalls: `${project}: roles.review`,
    tokens: `${project}: roles.autonomous`,
    toolBytes: 'BUDGET_TOOL_BYTES',
    cost: `${project}: limits`,
    time: '--time',
    idle: `${user}: limits`,
  });
});

describe('config as people save it', () => {
  const JSON_TEXT = '{\n\t"limits": {\n\t\t"steps": 7,\n\t\t"toolCalls": 1000\n\t}\n}\n';
  const YAML_TEXT = 'limits:\n  steps: 7\n  toolCalls: 1000\n';
  const windows = (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`;

  test.each([
    ['.budgetrc.json', windows(JSON_TEXT)],
    ['.budgetrc.json', '// caps\n{ /* all */ "limits": { "steps": "7", "tool-calls": "1,000", }, }'],
    ['.budgetrc', windows(`// caps: mine\n${JSON_TEXT}`)],
    ['.budgetrc', windows(`# caps\n${YAML_TEXT}`)],
    ['.budgetrc.yaml', YAML_TEXT.replaceAll('  ', '\t')],
    ['.budgetrc.yml', '---\nlimits:\n  STEPS: "7" # few\n  tool_calls: 1_000\n'],
    ['.config/budgetrc.json', JSON_TEXT],
    ['~/.budgetrc', YAML_TEXT],
    ['package.json', windows(`{ "name": "x", "devDependencies": { "budget": "1" }, "budget": ${JSON_TEXT} }`)],
  ])('%s: %j', async (name, text) => {
    const space = workspace();
    space.write(name, text);
    expect((await space.json('limits')).limits).toEqual({ steps: 7, toolCalls: 1000 });
  });
});

test.each([
  [
    'a misspelt limit',
    { '.budgetrc.json': { roles: { a: { stpes: 3 } } } },
    '',
    /\.budgetrc\.json: roles\.a\.stpes is not.*\n.*Did you mean "steps"/,
  ],
  ['a limit at the top', { '.budgetrc': 'steps: 3' }, '', /Move it into "limits"/],
  [
    'a bad value',
    { '.budgetrc': 'roles:\n  worker:\n    time: 30x' },
    '',
    /roles\.worker\.time is "30x", which is not a duration/,
  ],
  ['an empty value', { '.budgetrc': 'limits:\n  cost:' }, '', /limits\.cost is empty/],
  ['infinity', { '.budgetrc': 'limits:\n  cost: .inf' }, '', /limits\.cost is Infinity/],
  ['a key set twice', { '.budgetrc': '{"limits":{"cost":1,"cost":9}}' }, '', /:1:21: "cost" is set twice/],
  ['two spellings of a key', { '.budgetrc': { limits: { toolCalls: 1, tool_calls: 9 } } }, '', /is set twice/],
  ['broken JSON', { '.budgetrc.json': '{\n"limits": { "steps": 200k }}' }, '', /\.budgetrc\.json:2:25: invalid symbol/],
  ['broken YAML', { '.budgetrc.yaml': 'limits:\n  a: 1\n b: 2' }, '', /\.budgetrc\.yaml:3:2/],
  ['UTF-16', { '.budgetrc': Buffer.from('\ufeff{}', 'utf16le') }, '', /not UTF-8/],
  ['a file over 1 MiB', { '.budgetrc': ' '.repeat(2 ** 20 + 1) }, '', /larger than 1 MiB/],
  ['two configs', { '.budgetrc': '{}', '.budgetrc.yaml': '' }, '', /Both .* configure budget/],
  ['config that is code', { 'budget.config.js': 'require("fs").writeFileSync("started", "")' }, '', /Pass --config/],
  [
    'a circle of roles',
    { '.budgetrc': { roles: { a: { extends: 'b' }, b: { extends: 'a' } } } },
    '--role a',
    /a > b > a/,
  ],
  [
    'an unknown base',
    { '.budgetrc': { roles: { a: { extends: 'wroker' } } } },
    '',
    /roles\.a\.extends.*\n.*Did you mean "worker"/,
  ],
  ['an option that runs a command', { '.budgetrc': { until: 'true' } }, '', /until is not a known key/],
  [
    'a pool with a bad zone',
    { '.budgetrc': { pools: { a: { per: 'day', cost: 1, timeZone: 'Mars' } } } },
    '',
    /not a time zone/,
  ],
  ['a count with a point', { '.budgetrc': 'limits:\n  tokens: 200.000' }, '', /tokens is "200.000"/],
  ['a misnamed file', { 'budget.config.json': {} }, '', /looks like a config/],
  ['a flag from another tool', {}, '--max-steps 3', /Did you mean --steps/],
  ['an unknown role', {}, '--role wroker', /--role is "wroker".*\n.*Did you mean "worker"/],
  ['an unknown pool', {}, '--pool team', /not a known pool/],
  ['an ambiguous number', {}, '--cost 1,5', /--cost is "1,5"/],
  ['an empty flag', {}, '--steps=', /--steps is empty/],
  ['a mistyped flag', {}, '--stesp 3', /Did you mean --steps/],
  ['a missing file', {}, '--config nope.json', /Cannot read .*nope\.json/],
])('%s is exit 125 before launch, with a report', async (_name, files, flags, message) => {
  const space = workspace();
  for (const [name, content] of Object.entries(files)) space.write(name, content);
  const { code, stderr, report } = await space.run(flags, 'touch started');
  expect(stderr).toMatch(message);
  expect([code, report.reason, report.exitCode, space.exists('started')]).toEqual([125, 'error', 125, false]);
});

test.each([
  [{ BUDGET_STEPS: '' }, /BUDGET_STEPS is empty/],
  [{ BUDGET_ROLE: '' }, /BUDGET_ROLE is empty/],
  [{ BUDGET_SANDBOX: '1' }, /Pass --sandbox/],
  [{ BUDGET_STEP: '3' }, /Did you mean BUDGET_STEPS/],
])('the variable %j is an error', async (env, message) => {
  expect(await workspace(env).run('', 'true')).toMatchObject({ code: 125, stderr: expect.stringMatching(message) });
});

test('code loads through --config and in no other way', async () => {
  const space = workspace();
  space.write('.config/config.js', 'require("fs").writeFileSync("ran", "")');
  space.write('.budgetrc.yaml', 'limits:\n  steps: 1');
  space.write('caps.mjs', 'export default { limits: { steps: 2 + 3 } }');
  expect((await space.json('limits')).limits).toEqual({ steps: 1 });
  expect((await space.json('limits --config caps.mjs')).limits).toEqual({ steps: 5 });
  expect(space.exists('ran')).toBe(false);
});

test('init writes a config that loads, and never replaces one', async () => {
  const space = workspace();
  expect((await space.budget('init')).code).toBe(0);
  expect((await space.json('limits --role worker')).limits).toMatchObject({ steps: 64, cost: 20 });
  space.write('.budgetrc.json', '{}');
  expect([(await space.budget('init')).code, space.read('.budgetrc.json')]).toEqual([125, '{}']);
});

test('the JSON Schema names every key that a role takes', async () => {
  const schema = JSON.parse(readFileSync(join(ROOT, 'dist/schema.json'), 'utf8'));
  const space = workspace();
  space.write('.budgetrc', { roles: { a: { zzzzzzzzzzzzzzzzzz: 1 } } });
  const { properties, additionalProperties } = schema.properties.roles.additionalProperties;
  expect((await space.budget('limits')).stderr).toContain(`Use one of: ${Object.keys(properties).join(', ')}.`);
  expect(additionalProperties).toBe(false);
});

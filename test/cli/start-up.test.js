import { cpSync, readdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { NO_BASES, stage } from '../support/metered.js';
import { ROOT, workspace } from '../support/workspace.js';

const LIST_BUILTINS = `process.on('exit', () => require('fs').writeSync(1, process.moduleLoadList.join('\\n')))`;

test('while the command starts, a run gets ready for its first call, and sends, counts and records nothing for that', async () => {
  const space = await stage({}, NO_BASES);
  space.env.NODE_OPTIONS = `--require ${space.write('list.cjs', LIST_BUILTINS)}`;
  const { stdout, report } = await space.run('--cost 1', ['sleep', '2']);
  expect(stdout.match(/^NativeModule (?:tls|zlib)$/gm)).toHaveLength(2);
  expect([space.upstream.requests, report.used.steps, report.otherHosts]).toEqual([[], 0, []]);
  expect(report.notices.map(({ code }) => code)).toEqual(['nothing_metered']);
  expect((await space.sh('cat ~/.local/state/budget/runs/*')).stdout.match(/(?<="type":")\w+/g)).toEqual([
    'start',
    'notice',
    'end',
  ]);
});

test('a command that ends at once leaves the slow, rarely used builtins unloaded', async () => {
  const space = workspace();
  // The first run of a build also saves the code cache.
  await space.run('--steps 5', ['true']);
  space.env.NODE_OPTIONS = `--require ${space.write('list.cjs', LIST_BUILTINS)}`;
  const { stdout } = await space.run('--steps 5', ['true']);
  expect(stdout).toMatch(/^NativeModule http$/m);
  expect(stdout.match(/^NativeModule (?:tls|https|zlib|v8|fs\/promises)$/gm)).toBeNull();
});

test('the code cache that a long run saves is accepted, and still has the code of the start', async () => {
  const space = workspace();
  for (const name of ['bin', 'dist', 'package.json']) cpSync(join(ROOT, name), space.path(name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), space.path('node_modules'));
  const folder = space.path('dist/cache');
  const cacheAfterRun = async (...command) => {
    await space.start(['node', 'bin/budget.cjs', 'run', '--', ...command]);
    return statSync(join(folder, readdirSync(folder)[0]));
  };
  rmSync(folder, { recursive: true, force: true });
  const usual = await cacheAfterRun('true');
  expect((await cacheAfterRun('true')).ino).toBe(usual.ino);

  // Full garbage collections are what ages code, and large buffers bring them on.
  const collect = `process.prependListener('exit', () => { for (let i = 0; i < 60; i++) Buffer.allocUnsafeSlow(2 ** 27) })`;
  space.env.NODE_OPTIONS = `--require ${space.write('collect.cjs', collect)}`;
  rmSync(folder, { recursive: true });
  const late = await cacheAfterRun('true');
  expect(late.size).toBeGreaterThan(0.95 * usual.size);
});

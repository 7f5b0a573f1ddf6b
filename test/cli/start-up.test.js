import { cpSync, readdirSync, rmSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, workspace } from '../support/workspace.js';

test('a run with no model call leaves the slow, rarely used builtins unloaded', async () => {
  const space = workspace();
  // The first run of a build also saves the code cache.
  await space.run('--steps 5', ['true']);
  const list = `process.on('exit', () => require('fs').writeSync(1, process.moduleLoadList.join('\\n')))`;
  space.env.NODE_OPTIONS = `--require ${space.write('list.cjs', list)}`;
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

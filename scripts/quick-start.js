// What the build does to make the bundles start sooner.

import { readFileSync } from 'node:fs';

/**
 * Wraps a bundle's `require`, so that builtins which few runs use load when a member is first read. The bundle imports
 * only names from these, and esbuild reads each name where it is used. This function's source goes into the bundle.
 */
export function withLazyBuiltins(load) {
  const rarelyUsed = ['node:zlib', 'node:v8', 'node:fs/promises', 'node:module'];
  const lazily = (name) =>
    Object.create(
      new Proxy(
        {},
        { get: (_target, key, members) => Object.defineProperty(members, key, { value: load(name)[key] })[key] },
      ),
    );
  return Object.assign((name) => (rarelyUsed.includes(name) ? lazily(name) : load(name)), load);
}

/** execa loads a table of signals by number that it never reads, and that takes a millisecond to fill. */
export const dropUnusedSignalTable = {
  name: 'drop-unused-signal-table',
  setup(bundler) {
    bundler.onLoad({ filter: /node_modules.human-signals.*main\.js$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace(/= ?(getSignalsByNumber\(\))/, '= /* @__PURE__ */ $1'),
    }));
  },
};

/** For each `import process from 'node:process'`, esbuild would copy that object's eighty members at start-up. */
export const useGlobalProcess = {
  name: 'use-global-process',
  setup(bundler) {
    bundler.onResolve({ filter: /^node:process$/ }, ({ importer, kind }) =>
      kind === 'import-statement' && /^import \w+ from 'node:process'/m.test(readFileSync(importer, 'utf8'))
        ? { path: 'process', namespace: 'global' }
        : undefined,
    );
    bundler.onLoad({ filter: /^process$/, namespace: 'global' }, () => ({ contents: 'export default process;' }));
  },
};

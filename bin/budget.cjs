#!/bin/sh
':' //; case $1 in run | loop | doctor) ;; *) exec node "$0" "$@" ;; esac
':' //; _hang_up=ignored; trap '_hang_up=' HUP; kill -HUP $$; trap - HUP
':' //; _open=; for _fd in /dev/fd/[3-9] /dev/fd/??*; do [ -e $_fd ] && ! [ $_fd -ef "$0" ] && _open="$_open ${_fd##*/}"; done
':' //; _odd() { LC_ALL=C grep -z$1 -v '^[A-Za-z_][A-Za-z0-9_]*=' /proc/$$/environ 2>/dev/null; }
':' //; _dropped=; _odd q && _dropped=$(_odd a | base64)
':' //; BUDGET_INHERITED=$_hang_up:$_open:$_dropped exec "${BUDGET_NODE:-node}" "$0" "$@"
// To a shell, the lines above are a script that starts Node on this file. First it notes, for process/inherited.ts, what
// Node would forget: whether SIGHUP is ignored (a shell cannot trap it then), and which descriptors are open. It also
// saves the variables with names such as A-B, which some shells drop.

// Loads a bundle through V8's code cache, which takes a third off the start-up time.
const { accessSync, constants, readFileSync, renameSync, writeFileSync, mkdirSync } = require('node:fs');
const { join } = require('node:path');
const { Script } = require('node:vm');

function fail(message) {
  writeFileSync(2, `budget: ${message}\n`);
  process.exit(125);
}

function attempt(work) {
  try {
    return work();
  } catch {
    return undefined;
  }
}

const [major, minor] = process.versions.node.split('.').map(Number);
if (process.platform === 'win32') fail('budget runs on Linux and macOS. On Windows, use it inside WSL: wsl --install');
if (major < 20 || (major === 20 && minor < 19)) fail(`Node ${process.version} is too old. Install 20.19 or later.`);

const dist = join(__dirname, '..', 'dist');
// The library starts a run with a channel and no arguments.
const [, , command = process.send && 'run'] = process.argv;
const BUNDLES = { run: ['run', 'loop'], inside: ['step', 'spend', 'commit', 'approve'] };
const name = Object.keys(BUNDLES).find((bundle) => BUNDLES[bundle].includes(command)) ?? 'cli';
const file = join(dist, `${name}.cjs`);
const source = attempt(() => readFileSync(file, 'latin1')) ?? fail('It is not built. In its folder, run: npm install');

// V8 would accept a stale cache for a source of the same length, so the name holds the source's hash.
const cacheFile = join(dist, 'cache', `${name}-${source.slice(-17, -1)}-${process.version}-${process.arch}`);
const cachedData = attempt(() => readFileSync(cacheFile));
const script = new Script(source, { filename: file, cachedData });

// Saved after the command, so that it holds the functions which that compiled. A read-only install does without.
const needsCache = !process.send && !process.argv.includes('--help') && (!cachedData || script.cachedDataRejected);
if (needsCache && attempt(() => accessSync(dist, constants.W_OK) ?? true)) {
  // In a long run V8 would drop the code that ran only at the start. A cache is valid only under the usual flags.
  const { setFlagsFromString } = require('node:v8');
  setFlagsFromString('--no-flush-bytecode');
  process.once('exit', (code) =>
    attempt(() => {
      if (code === 125) return;
      setFlagsFromString('--flush-bytecode');
      mkdirSync(join(dist, 'cache'), { recursive: true });
      writeFileSync(`${cacheFile}.${process.pid}`, script.createCachedData());
      renameSync(`${cacheFile}.${process.pid}`, cacheFile);
    }),
  );
}

script.runInThisContext()(require, dist);

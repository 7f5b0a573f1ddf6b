import { spawn } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const BIN = join(ROOT, 'bin/budget.cjs');
export const fixture = (name) => join(ROOT, 'test/fixtures', name);

/** Splits a line of simple words. Anything with spaces is passed as an array. */
const words = (args) => (typeof args === 'string' ? args.split(' ').filter(Boolean) : args);

export function isAlive(pid) {
  try {
    process.kill(pid, 0);
    return !existsSync(`/proc/${pid}`) || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

/** A scratch home and task folder, with an environment built from nothing. All of it goes when the test ends. */
export function workspace(extraEnv = {}) {
  const base = realpathSync(mkdtempSync(join(tmpdir(), 'bt-')));
  const [home, dir, tmp, bin] = ['home', 'task', 'tmp', 'bin'].map((name) => join(base, name));
  for (const folder of [home, dir, tmp, bin]) mkdirSync(folder);
  symlinkSync(BIN, join(bin, 'budget'));
  symlinkSync(process.execPath, join(bin, 'node'));
  const env = {
    PATH: `${bin}:/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin`,
    HOME: home,
    TMPDIR: tmp,
    TZ: 'UTC',
    ...extraEnv,
  };
  const running = new Map();
  let reports = 0;

  onTestFinished(async () => {
    for (const child of running.keys()) child.kill('SIGTERM');
    await Promise.all(running.values());
    rmSync(base, { recursive: true, force: true, maxRetries: 5 });
  });

  const path = (name) => (name.startsWith('~/') ? join(home, name.slice(2)) : join(dir, name));

  /** Starts a program. The result is a promise with the live `child` and its `output` so far. */
  function start(command, { input, env: more, cwd = dir, ...options } = {}) {
    const stdio = [input === undefined ? 'ignore' : 'pipe', 'pipe', 'pipe'];
    // Its own session, so that it never takes over the terminal of whoever runs the tests.
    const child = spawn(command[0], command.slice(1), {
      cwd,
      env: { ...env, ...more },
      stdio,
      detached: true,
      ...options,
    });
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr'])
      child[name]?.setEncoding('utf8').on('data', (text) => (output[name] += text));
    child.stdin?.on('error', () => {});
    if (input !== undefined && input !== 'open') child.stdin.end(input);
    const done = new Promise((resolve, reject) => {
      child.on('error', reject).on('close', (code, signal) => resolve({ code, signal, ...output }));
    }).finally(() => running.delete(child));
    running.set(
      child,
      done.catch(() => {}),
    );
    const printed = (text) => expect.poll(() => output.stdout + output.stderr).toContain(text);
    return Object.assign(done, { child, output, printed });
  }

  const budget = (args, options) => start([process.execPath, BIN, ...words(args)], options);

  /** Runs a command, or a shell script given as text, and adds the `report` to the result. */
  const under = (verb) => (flags, command, options) => {
    const file = join(base, `report-${++reports}.json`);
    const argv = typeof command === 'string' ? ['sh', '-c', command] : command;
    const started = budget([verb, '--report', file, ...words(flags), '--', ...argv], options);
    const done = started.then((result) => ({
      ...result,
      report: existsSync(file) ? JSON.parse(readFileSync(file, 'utf8')) : undefined,
    }));
    return Object.assign(done, { child: started.child, output: started.output, printed: started.printed });
  };

  return {
    base,
    home,
    dir,
    tmp,
    env,
    path,
    start,
    budget,
    run: under('run'),
    loop: under('loop'),
    sh: (script, options) => start(['sh', '-c', script], options),
    json: async (args, options) => JSON.parse((await budget([...words(args), '--json'], options)).stdout),
    exists: (name) => existsSync(path(name)),
    read: (name) => readFileSync(path(name), 'utf8'),
    write(name, content, mode) {
      mkdirSync(dirname(path(name)), { recursive: true });
      writeFileSync(
        path(name),
        typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content),
        { mode },
      );
      return path(name);
    },
    /** The one outermost live run, once `isReady` holds for it. */
    async live(isReady = () => true) {
      let found;
      await expect
        .poll(async () => (found = (await this.json('status')).find((run) => !run.parent && isReady(run))))
        .toBeDefined();
      return found;
    },
  };
}

export const noticeCodes = (report) => report.notices.map(({ code }) => code);

/** What a bill adds up to, in the terms of a report. */
export function billed(lines) {
  const sum = (pick) => lines.reduce((total, line) => total + pick(line), 0);
  return {
    steps: lines.length,
    tokens: sum((line) => line.input + line.output),
    inputTokens: sum((line) => line.input + line.cache_read + line.cache_write),
    outputTokens: sum((line) => line.output),
    cacheReadTokens: sum((line) => line.cache_read),
    cacheWriteTokens: sum((line) => line.cache_write),
  };
}

/** What a bill costs at rates in dollars per million tokens. */
export function dollars(lines, { input, output, cacheRead = 0, cacheWrite = 0 }) {
  const each = (line) =>
    line.input * input + line.output * output + line.cache_read * cacheRead + line.cache_write * cacheWrite;
  return Math.round(lines.reduce((total, line) => total + each(line) * 1000, 0)) / 1e9;
}

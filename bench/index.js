// npm run bench [-- GROUP...]. It needs Linux, curl, openssl and redis-server. BENCH_SEED repeats a run's inputs.
import { cpus } from 'node:os';
import { endurance, latency } from './calls.js';
import { history, startup, supervision } from './commands.js';
import { generator } from './inputs.js';
import { startUpstream, stopRuns } from './rig.js';

const GROUPS = { startup, latency, endurance, supervision, history };
const names = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(GROUPS);
const unknown = names.find((name) => !Object.hasOwn(GROUPS, name));
if (unknown) {
  console.error(`There is no group "${unknown}". Use any of: ${Object.keys(GROUPS).join(', ')}.`);
  process.exit(2);
}

const seed = Number(process.env.BENCH_SEED ?? Math.floor(Math.random() * 1e6));
console.log(`Seed ${seed}; Node ${process.version}; ${cpus().length} × ${cpus()[0].model}\n`);
console.log('| Measure | Median | Compared | Target |\n| --- | ---: | --- | --- |');
const upstream = await startUpstream();
for (const name of names) {
  await GROUPS[name](generator(seed), upstream);
  await stopRuns();
}
process.exit();

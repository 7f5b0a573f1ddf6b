import { type Definitions, main } from './program.ts';

const run = () => import('./run.ts');
const inside = () => import('./inside.ts');
const live = () => import('./live.ts');

const COMMANDS: Definitions = {
  run,
  loop: run,
  step: inside,
  spend: inside,
  commit: inside,
  approve: inside,
  status: () => import('./status.ts'),
  set: live,
  stop: live,
  answer: live,
  limits: () => import('./limits.ts'),
  init: () => import('./init.ts'),
  estimate: () => import('./estimate.ts'),
  history: () => import('./history.ts'),
  show: () => import('./show.ts'),
  pools: () => import('./pools.ts'),
  prices: () => import('./prices.ts'),
  doctor: () => import('./doctor.ts'),
};

const [name = '', ...args] = process.argv.slice(2);

// The library starts this process with a channel and no arguments.
if (process.send && !name) void import('./for-library.ts').then(({ serve }) => serve());
else void main(COMMANDS, async (error) => COMMANDS[name] === run && (await run()).failBeforeRun(args, error));

import { once } from 'node:events';
import { existsSync, mkdtempSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { COUNT_MS, REPLY_MS, startAnthropic } from './anthropic.js';
import { dir, median, path, start, timed } from './rig.js';
import { row, skipped } from './table.js';

const ROUNDS = 3;
const CALLS = 5;
const PROMPT_BYTES = 40_000;
const SUBAGENTS = 6;
const SUBTASK = 'Do one part of the work.';
export const CONDITIONS = `${REPLY_MS / 1000} s replies, ${COUNT_MS} ms counts, ${PROMPT_BYTES / 1000} KB cached prompts, 128,000 output tokens asked, ${CALLS} calls each`;

const turnsTaken = ({ messages }) => messages.filter(({ role }) => role === 'assistant').length;
const work = (request) => (turnsTaken(request) < CALLS - 1 ? [{ name: 'Bash', input: { command: 'true' } }] : []);

function delegate(request) {
  if (JSON.stringify(request.messages[0]).includes(SUBTASK)) return work(request);
  const input = { description: 'work', prompt: SUBTASK, subagent_type: 'general-purpose', run_in_background: false };
  return turnsTaken(request) === 0 ? Array(SUBAGENTS).fill({ name: 'Agent', input }) : [];
}

async function finish(command, variables) {
  const child = start(command, variables, 'pipe');
  child.stdin.end();
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  if (code !== 0) throw new Error(`${command.join(' ')} ended with ${code}:\n${stdout}${stderr}`);
}

/** Times commands that start together, from launch to the last exit, with a new home and a new provider. */
async function wallTime({ commands, script, replies, variables }, prefix) {
  const provider = await startAnthropic(script);
  const all = {
    HOME: mkdtempSync(join(dir, 'home-')),
    ANTHROPIC_BASE_URL: provider.url,
    ANTHROPIC_API_KEY: 'dummy',
    ...variables,
  };
  const ms = await timed(() => Promise.all(commands.map((command) => finish([...prefix, ...command], all))));
  provider.close();
  const { served } = provider;
  // An agent that did less, or never met the cache, would give a figure for some other case.
  if (served.replies !== replies || served.cacheReads === 0)
    throw new Error(`Expected ${replies} replies, with cache reads. The provider served ${JSON.stringify(served)}.`);
  return { seconds: ms / 1000, counts: served.counts };
}

/** Runs an agent without budget and with it, in turns. Returns the arguments of its row, from the median of each. */
async function compare(name, agent, flags, most) {
  const [without, within] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    without.push(await wallTime(agent, []));
    within.push(await wallTime(agent, ['budget', 'run', ...flags, '--']));
  }
  const [before, seconds] = [without, within].map((runs) => median(runs.map((run) => run.seconds)));
  const note = `${agent.replies} calls, ${median(within.map(({ counts }) => counts))} counts`;
  return [name, seconds, 's', { against: ['without', before], target: ['at most', most], note }];
}

export async function callers(random) {
  const program = [process.execPath, path('callers-main.js')];
  const agent = (each, runs = 1) => ({
    commands: Array.from({ length: runs }, () => [...program, each, PROMPT_BYTES, Math.floor(random() * 2 ** 32)]),
    script: work,
    replies: runs * each * CALLS,
  });
  writeFileSync(join(dir, 'pool.json'), JSON.stringify({ pool: 'p', pools: { p: { per: 'day', cost: 5 } } }));
  const cases = [
    ['8 callers, `--cost 5`', agent(8), ['--cost', '5'], 1.2],
    ['8 runs on a $5 pool', agent(1, 8), ['--config', 'pool.json'], 1.2],
    ['8 callers, `--cost 2`', agent(8), ['--cost', '2'], 1.6],
    ['1 caller, `--cost 2`', agent(1), ['--cost', '2'], 1.03],
  ];
  for (const each of cases) row(...(await compare(...each)));
}

export async function claude() {
  const name = `Claude Code with ${SUBAGENTS} subagents, \`--cost 5\``;
  if (!process.env.TEST_AGENTS) return skipped(name, 'set TEST_AGENTS to the folder that holds `claude`');
  const file = resolve(process.env.TEST_AGENTS, 'claude');
  if (!existsSync(file)) throw new Error(`TEST_AGENTS is set, but there is no ${file}.`);
  const agent = {
    commands: [[file, '-p', 'go', '--allowedTools', 'Bash,Agent', '--permission-mode', 'dontAsk']],
    script: delegate,
    replies: 2 + SUBAGENTS * CALLS,
    variables: { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1' },
  };
  // Otherwise the first of the two runs would pay for reading the program from disk.
  await finish([file, '--help'], agent.variables);
  row(...(await compare(name, agent, ['--cost', '5'], 1.15)));
}

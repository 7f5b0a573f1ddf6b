import type { Ending, Reason } from './ending.ts';
import type { Stop } from './gate.ts';
import { type AmountName, type Caps, mapAmounts, toPublic } from './limits.ts';
import { Tally } from './tally.ts';

type Rare = 'iterations' | 'idle' | 'repeats';

/** Time is in milliseconds and cost in dollars. An unknown cost is null. */
export type Used = Record<Exclude<AmountName, Rare | 'cost'>, number> &
  Partial<Record<Rare, number>> & { cost: number | null };

export type ModelUse = Omit<Used, 'time'> & { failed: number };

export interface Notice {
  code: string;
  message: string;
}

export interface Receipt {
  at: string;
  note: string;
}

export interface Approval {
  at: string;
  question: string;
  answer: 'yes' | 'no' | 'none';
}

export interface RunHead {
  id: string;
  command: string[];
  role: string | null;
  startedAt: string;
}

export interface Report extends RunHead {
  version: 1;
  reason: Reason;
  message: string;
  exitCode: number;
  agentExitCode: number | null;
  stop: Stop | null;
  /** Time is in milliseconds and cost in dollars. */
  limits: Caps;
  used: Used;
  /** True if any part is not the provider's own figure. */
  estimated: boolean;
  /** False if no step and no tool call was let through. */
  acted: boolean;
  models: Record<string, ModelUse>;
  children: Report[];
  receipts: Receipt[];
  approvals: Approval[];
  notices: Notice[];
}

export function publicStop(stop: Stop | null): Stop | null {
  if (!stop) return null;
  const [cap = 0, used = 0, asked = 0] = [stop.cap, stop.used, stop.asked].map((value) => toPublic(stop.limit, value));
  return { ...stop, cap, used, asked };
}

type Lists = Pick<Report, 'children' | 'receipts' | 'approvals' | 'notices'>;
type Facts = Lists & { caps: Caps; tally: Tally; timeMs: number; agentExitCode: number | null };

export function buildReport(head: RunHead, ending: Ending, facts: Partial<Facts> = {}): Report {
  const { tally = new Tally(), children = [], receipts = [], approvals = [], notices = [] } = facts;
  const used = { ...tally.total.used(), time: Math.round(facts.timeMs ?? 0) };
  return {
    version: 1,
    ...head,
    reason: ending.reason,
    message: ending.message,
    exitCode: ending.exitCode,
    agentExitCode: facts.agentExitCode ?? null,
    stop: publicStop(ending.stop),
    limits: mapAmounts(facts.caps ?? {}, toPublic),
    used,
    estimated: tally.total.estimated > 0,
    acted: used.steps > 0 || used.toolCalls > 0,
    models: tally.models(),
    children,
    receipts,
    approvals,
    notices,
  };
}

/** An id that sorts by time and is short enough to type: `20270102-104819-k3f9a2`. */
export function runId(startedAt: string, random: number): string {
  const [day, time] = startedAt.replace(/[-:]|\..*/g, '').split('T');
  const suffix = Math.floor(random * 36 ** 6).toString(36);
  return `${day}-${time}-${suffix.padStart(6, '0')}`;
}

/** A live run, in the units of a report. */
export interface Status extends RunHead {
  parent: string | null;
  /** Set once the gate has closed. */
  reason: Reason | null;
  limits: Caps;
  used: Used;
  left: Caps;
  /** What the run is waiting for a person to answer. */
  questions: string[];
}

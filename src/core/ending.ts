import type { Stop } from './gate.ts';
import { type BudgetReason, formatLimit, LIMITS } from './limits.ts';
import { FULL_PERCENT, timeWithZone } from './units.ts';

export type Reason = 'done' | 'agent-failed' | BudgetReason | 'error' | 'interrupted';

export const OWN_ERROR = 125;

const BUDGET_CODES: Record<BudgetReason, number> = {
  stalled: 120,
  'step-budget': 121,
  'token-budget': 122,
  'cost-budget': 123,
  'wall-clock': 124,
};

export const REASONS = ['done', 'agent-failed', ...Object.keys(BUDGET_CODES), 'error', 'interrupted'] as Reason[];

/** Whether the command came to its own end, so that no cap, error or signal ended the run. */
export const endedByItself = (reason: Reason): boolean => reason === 'done' || reason === 'agent-failed';

/** Why a run is over. The first one wins. */
export interface Ending {
  reason: Reason;
  exitCode: number;
  stop: Stop | null;
  message: string;
}

export const poolNameIn = (scope: string): string | undefined => /^pool:(.*)/s.exec(scope)?.[1];

export const ownerOf = (scope: string): string =>
  scope === 'run' ? 'the' : scope === 'parent' ? "the parent run's" : `the ${poolNameIn(scope)} pool's`;

function describeQuota({ limit, scope, cap, used, asked, window, resetsAt }: Stop): string {
  const need = asked > 0 && used < Math.abs(cap) ? `, and the next call could take ${asked}%` : '';
  const reset = resetsAt ? `; the window resets at ${timeWithZone(resetsAt)}` : '';
  const whose =
    cap === FULL_PERCENT ? "the subscription's" : `${ownerOf(scope)} cap of ${formatLimit(limit, cap)} on the`;
  return `${whose} ${window ? `${window} quota` : LIMITS[limit].label} ran out: ${used}% used${need}${reset}`;
}

function describe(stop: Stop): string {
  const { limit, scope, cap, used, asked } = stop;
  const { label, kind } = LIMITS[limit];
  if (kind === 'quota') return describeQuota(stop);
  const head = `${ownerOf(scope)} cap of ${formatLimit(limit, cap)} on ${label}`;
  if (kind === 'clock') return `${head} was reached`;
  if (kind === 'peak')
    return `${head} would be passed: the next call makes it ${formatLimit(limit, Math.max(asked, used))}`;
  const need = asked > 0 && used < cap ? `, and the next step could take ${formatLimit(limit, asked)}` : '';
  return `${head} ran out: ${formatLimit(limit, used)} used${need}`;
}

export function stopped(stop: Stop, detail?: string): Ending {
  const { reason } = LIMITS[stop.limit];
  return { reason, exitCode: BUDGET_CODES[reason], stop, message: describe(stop) + (detail ? ` (${detail})` : '') };
}

export const stalled = (message: string): Ending => ({
  reason: 'stalled',
  exitCode: BUDGET_CODES.stalled,
  stop: null,
  message,
});

export const failed = (message: string, exitCode = OWN_ERROR): Ending => ({
  reason: 'error',
  exitCode,
  stop: null,
  message,
});

export const interrupted = (message: string, signalNumber: number): Ending => ({
  reason: 'interrupted',
  exitCode: 128 + signalNumber,
  stop: null,
  message,
});

export const WAS_KILLED = interrupted('budget was killed before it could report', 9);

export const DONE: Ending = { reason: 'done', exitCode: 0, stop: null, message: '' };

/** The ending of a command that was left to finish. It can never claim one of our own codes. */
export function exited(code: number): Ending {
  if (code === 0) return DONE;
  const exitCode = code >= BUDGET_CODES.stalled && code <= OWN_ERROR ? 1 : code;
  return { reason: 'agent-failed', exitCode, stop: null, message: `the command exited with ${code}` };
}

/** An ending as the runs inside the ended one see it. */
export function asParentStop(ending: Ending): Ending {
  return ending.stop?.scope === 'run' ? stopped({ ...ending.stop, scope: 'parent' }) : ending;
}

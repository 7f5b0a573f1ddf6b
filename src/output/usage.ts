// What a run has used of each cap, as rows that the summary, the status and the pages all show.

import type { ChalkInstance } from 'chalk';
import { poolNameIn } from '../core/ending.ts';
import { capOf, formatLimit, fromPublic, fromPublicCaps, LIMIT_NAMES, LIMITS, type LimitName } from '../core/limits.ts';
import { limitFor, type WindowUse } from '../core/quota/use.ts';
import type { Report } from '../core/report.ts';
import { FULL_PERCENT, isRise, timeWithZone } from '../core/units.ts';
import { bar, columns, formatPublic, sanitize } from './text.ts';

type Spent = Pick<Report, 'limits' | 'used'> & Partial<Pick<Report, 'quota' | 'stop'>>;

export interface UsageRow {
  limit: LimitName;
  label: string;
  used: string;
  cap?: string;
  /** How much of the cap is used, from 0 to 1 or more. */
  share?: number;
  note?: string;
  /** This cap stopped the run. */
  isStop: boolean;
}

/** Dollars are not what a subscription's user pays. */
export const AT_API_PRICES = 'at API prices';

/** A run that a pool has stopped may have used little of its own caps. */
function poolRows({ stop }: Spent): UsageRow[] {
  const pool = stop && poolNameIn(stop.scope);
  if (!stop || !pool) return [];
  const { limit, used, cap } = stop;
  const label = sanitize(`${LIMITS[limit].label} in pool ${pool}`);
  return [
    {
      limit,
      label,
      used: formatPublic(limit, used),
      cap: formatPublic(limit, cap),
      share: cap ? used / cap : 1,
      isStop: true,
    },
  ];
}

function limitRow(limit: LimitName, { limits, used, quota = [], stop }: Spent): UsageRow {
  const amount = used[limit] === null && used.tokens + used.inputTokens > 0 ? null : (used[limit] ?? 0);
  const cap = capOf(fromPublicCaps(limits), limit);
  return {
    limit,
    label: LIMITS[limit].label,
    used: formatPublic(limit, amount),
    ...(cap !== Infinity && {
      cap: formatLimit(limit, cap),
      share: cap === 0 ? 1 : fromPublic(limit, amount ?? 0) / cap,
    }),
    note: limit === 'cost' && quota.length > 0 ? AT_API_PRICES : undefined,
    isStop: stop?.limit === limit && !poolNameIn(stop.scope),
  };
}

function windowRow({ subscription, window, weekly, end, added, resetsAt }: WindowUse, run: Spent): UsageRow {
  const limit = limitFor(weekly, run.limits);
  const cap = fromPublicCaps(run.limits)[limit];
  const hasRiseCap = cap !== undefined && isRise(cap);
  const isOneOfSeveral = run.quota?.some((other) => other.subscription !== subscription);
  const notes = [hasRiseCap && `now ${end}%`, resetsAt && `resets ${timeWithZone(resetsAt)}`];
  return {
    limit,
    label: sanitize(`${isOneOfSeveral ? `${subscription} ` : ''}${window} quota`),
    used: hasRiseCap ? `+${added}%` : `${end}%`,
    cap: cap === undefined ? undefined : formatLimit(limit, cap),
    share: cap === 0 ? 1 : (hasRiseCap ? added : end) / Math.abs(cap ?? FULL_PERCENT),
    note: notes.filter(Boolean).join(', ') || undefined,
    isStop: run.stop?.window === window,
  };
}

/** A row for each limit that is capped or has been used, and for each window of a subscription. */
export function usageRows(run: Spent): UsageRow[] {
  const { limits, used, quota = [] } = run;
  const isWorthShowing = (name: LimitName): boolean =>
    ['steps', 'time'].includes(name) ||
    (['toolCalls', 'iterations', 'tokens', 'cost'].includes(name) && Boolean(used[name]));
  const own = LIMIT_NAMES.flatMap((name): UsageRow | UsageRow[] => {
    if (LIMITS[name].kind !== 'quota') return name in limits || isWorthShowing(name) ? limitRow(name, run) : [];
    if (quota.length > 0) return name === 'quota' ? quota.map((window) => windowRow(window, run)) : [];
    const cap = limits[name];
    return cap ? { limit: name, label: LIMITS[name].label, used: 'unknown', cap: String(cap), isStop: false } : [];
  });
  return [...own, ...poolRows(run)];
}

/** The rows with a bar for each. */
export function usageLines(run: Spent, paint: ChalkInstance): string[] {
  const rows = usageRows(run).map(({ label, used, cap, share, note, isStop }) => [
    isStop ? paint.bold(label) : label,
    used,
    cap ? `of ${cap}` : '',
    share === undefined ? '' : bar(share, paint),
    note ? paint.dim(note) : '',
  ]);
  return columns(rows, [1]).map((line) => `  ${line}`);
}

/** The rows in one line. */
export const usageLine = (run: Spent): string =>
  usageRows(run)
    .map(({ label, used, cap, note }) => `${label} ${used}${cap ? ` of ${cap}` : ''}${note ? ` (${note})` : ''}`)
    .join(', ');

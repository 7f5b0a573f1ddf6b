import { BoundedMap } from '../bounded-map.ts';
import type { Stop } from '../gate.ts';
import { type Amounts, type Caps, formatLimit, QUOTA_LIMITS, type QuotaLimit } from '../limits.ts';
import { WARN_AT } from '../notices.ts';
import { FULL_PERCENT, isRise } from '../units.ts';
import { Login, type UsageLimit } from './login.ts';
import { type QuotaWindow, READING_STEP, roundPercent } from './window.ts';

/** One window as reports show it. The figures are percentages of the whole account's quota. */
export interface WindowUse {
  subscription: string;
  window: string;
  /** It lasts a week or longer. */
  weekly: boolean;
  /** How full it was when the run first saw it, and when it last did. */
  start: number;
  end: number;
  /** By how much it filled in between, added up across resets. */
  added: number;
  resetsAt: string | null;
}

/** Why a call does not fit a quota. */
export interface QuotaStop {
  stop: Stop;
  /** Set if a reset will make room. */
  resetsAtMs?: number;
  /** Set if the subscription's own limit is in the way, and not a cap of the run: when the run first met it. */
  usageLimitSinceMs?: number;
}

export const hasQuota = (caps: Caps): boolean => caps.quota !== undefined || caps.weeklyQuota !== undefined;

/** The limit whose cap applies to a window. */
export const limitFor = (isWeekly: boolean, caps: Partial<Record<QuotaLimit, unknown>>): QuotaLimit =>
  isWeekly && caps.weeklyQuota !== undefined ? 'weeklyQuota' : 'quota';

const asIso = (ms: number | undefined): string | null => (ms === undefined ? null : new Date(ms).toISOString());

export function usageLimitStop({ window, sinceMs, untilMs }: UsageLimit): QuotaStop {
  const stop: Stop = {
    limit: 'quota',
    scope: 'run',
    cap: FULL_PERCENT,
    used: FULL_PERCENT,
    asked: 0,
    window,
    resetsAt: asIso(untilMs),
  };
  return { stop, resetsAtMs: untilMs, usageLimitSinceMs: sinceMs };
}

type FirstSeen = { login: Login; percent: number; added: number; warnedOf?: string };

/** What one run has seen of subscriptions' windows, and how that stands against its caps. */
export class QuotaUse {
  /** One for an outermost run and all the runs inside it. */
  readonly #logins: BoundedMap<string, Login>;
  readonly #seen = new Map<QuotaWindow, FirstSeen>();
  readonly #run: { readonly caps: Caps };
  /** How many answers of each login have had no window that a cap of the run applies to. */
  readonly answersWithoutQuota = new Map<Login, number>();

  constructor(run: { readonly caps: Caps }, outer?: QuotaUse) {
    this.#run = run;
    this.#logins = outer ? outer.#logins : new BoundedMap(1000);
  }

  /** `kind` tells apart the logins that one host can take. */
  loginAt(host: string, kind: string): Login {
    return this.#logins.remember(`${host} ${kind}`, () => new Login(host));
  }

  /** Begins to follow a login's windows, from where they stand now. They replace those that were recalled for it. */
  see(login: Login): void {
    const isRecalledForIt = ({ isRecalled, host, subscription }: Login): boolean =>
      isRecalled && host === login.host && subscription === login.subscription;
    for (const [window, seen] of this.#seen) if (isRecalledForIt(seen.login)) this.#seen.delete(window);
    for (const window of login.windows.values())
      if (!this.#seen.has(window)) this.#seen.set(window, { login, percent: window.percent, added: window.added });
  }

  /** Whether the run has seen a window that one of its caps applies to: of this login, or of any. */
  hasCappedWindow(login?: Login): boolean {
    return [...this.#seen].some(
      ([window, seen]) => (login ?? seen.login) === seen.login && this.#against(window, 0) !== undefined,
    );
  }

  /** Why `calls` more calls of a login would probably pass one of the caps, if they would. */
  stopFor(login: Login, calls: number, nowMs: number): QuotaStop | undefined {
    const { caps } = this.#run;
    const none = QUOTA_LIMITS.find((limit) => caps[limit] === 0);
    if (none) return { stop: { limit: none, scope: 'run', cap: 0, used: 0, asked: 0 } };
    const usageLimit = login.usageLimitAt(nowMs);
    const stops = [...login.windows.values()].flatMap((window) => this.#stopAt(window, login, calls, nowMs) ?? []);
    if (usageLimit) stops.push(usageLimitStop(usageLimit));
    // The run can go on only after the last of them, and its own cap says more than the provider's.
    const [ownCaps, endOf] = [stops.filter((each) => !each.usageLimitSinceMs), (each: QuotaStop) => each.resetsAtMs];
    return (ownCaps.length > 0 ? ownCaps : stops).sort((a, b) => (endOf(b) ?? 2 ** 53) - (endOf(a) ?? 2 ** 53))[0];
  }

  /** A line for each window that has newly come near its cap. */
  newWarnings(nowMs: number): string[] {
    return [...this.#seen].flatMap(([window, seen]) => {
      const { cap, used } = this.#against(window, nowMs) ?? {};
      if (!cap || !used || used < Math.abs(cap) * WARN_AT) return [];
      const occasion = `${cap} ${isRise(cap) ? '' : window.resetsSeen}`;
      if (seen.warnedOf === occasion) return [];
      seen.warnedOf = occasion;
      const state = isRise(cap) ? `has risen by ${used}%` : `is at ${used}%`;
      return `the ${window.name} quota ${state}, ${used > Math.abs(cap) ? 'over its cap of' : 'and its cap is'} ${formatLimit('quota', cap)}`;
    });
  }

  /** For each cap, the most that any window has used of it. */
  used(nowMs: number): Amounts {
    const amounts: Amounts = {};
    for (const window of this.#seen.keys()) {
      const { limit, used = 0 } = this.#against(window, nowMs) ?? {};
      if (limit) amounts[limit] = Math.max(amounts[limit] ?? 0, used);
    }
    return amounts;
  }

  windows(): WindowUse[] {
    return [...this.#seen].map(([window, { login, percent, added }]) => ({
      subscription: login.subscription,
      window: window.name,
      weekly: window.isWeekly,
      start: percent,
      end: window.percent,
      added: roundPercent(window.added - added),
      resetsAt: asIso(window.resetsAtMs),
    }));
  }

  /** The cap that applies to a window, and what the window has used of it. */
  #against(window: QuotaWindow, nowMs: number): { limit: QuotaLimit; cap: number; used: number } | undefined {
    const limit = limitFor(window.isWeekly, this.#run.caps);
    const cap = this.#run.caps[limit];
    if (cap === undefined) return undefined;
    const added = roundPercent(window.added - (this.#seen.get(window)?.added ?? window.added));
    return { limit, cap, used: isRise(cap) ? added : window.percentAt(nowMs) };
  }

  #stopAt(window: QuotaWindow, login: Login, calls: number, nowMs: number): QuotaStop | undefined {
    const [percent, rise, { name, resetsAtMs }] = [window.percentAt(nowMs), window.risePerCall, window];
    const asked = roundPercent(rise * calls);
    // An empty window takes any one call, since no wait could make more room for it.
    const wouldPass = (used: number, most: number): boolean =>
      (used > 0 || calls > 1) && (used >= most || roundPercent(used + asked) > most);
    const resetsAt = asIso(window.hasReset(nowMs) ? undefined : resetsAtMs);
    const own = this.#against(window, nowMs);
    if (own && own.cap !== FULL_PERCENT && wouldPass(own.used, Math.abs(own.cap))) {
      const stop = { ...own, scope: 'run', asked, window: name, resetsAt };
      return isRise(own.cap) ? { stop } : { stop, resetsAtMs };
    }
    // A reading is rounded, and may not include its own call yet, so a margin is left where money would take over.
    if (!wouldPass(percent, login.hasPaidOverage ? FULL_PERCENT - READING_STEP - rise : FULL_PERCENT)) return undefined;
    const limit = own?.limit ?? 'quota';
    const stop = { limit, scope: 'run', cap: FULL_PERCENT, used: percent, asked, window: name, resetsAt };
    return { stop, resetsAtMs, usageLimitSinceMs: nowMs };
  }
}

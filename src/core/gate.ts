import { type Amounts, BOUNDED, type Caps, capOf, ceilingOf, GATED, LIMITS, type LimitName } from './limits.ts';

/** The smallest output cap that is given to a call for the sake of speed. Few answers are longer. */
export const LEAST_SHARE = 8192;
/** With an overdraft, a call that is expected to pass the cost cap goes only while less than this is spent. */
const SPENT_ENOUGH = 0.95;
/** Contention is over after this many steps in a row have had a gate to themselves. */
const STEPS_ALONE = 3;

/** The most that one step can spend. */
export interface Ask {
  amounts: Amounts;
  /** Steps wait their turn, and are refused once tokens or cost have run out. Tool calls skip both rules. */
  step: boolean;
  /**
   * An answer, which a gate may shorten from `most` down to `least` tokens. `each` is what one token spends.
   * `share` is set if the call can be sent twice: it is the output cap with which it goes rather than wait.
   */
  output?: { least: number; most: number; each: Amounts; share?: number };
  /** Held on top as far as there is room, for a call with no bound. */
  allowance?: Amounts;
  /** The part of `amounts` that a count of the prompt may take off. Where that matters, the ask is refused. */
  uncounted?: Amounts;
  /** What a model call will probably cost. Only an ask that has this can draw on an overdraft. */
  likelyCost?: number;
  /** Once this is true, the ask is granted nothing, at once, so that it leaves the queue. The caller must not spend. */
  isAbandoned?(): boolean;
}

/** Why a gate said no. */
export interface Stop {
  limit: LimitName;
  /** `run`, `parent` or `pool:NAME`. */
  scope: string;
  cap: number;
  used: number;
  asked: number;
  /** For a quota: the window that is too full, and when it resets. */
  window?: string;
  resetsAt?: string | null;
}

/** What a gate knows. `spent` is settled; `held` is admitted and not yet settled. */
export interface Book {
  scope: string;
  caps: Caps;
  spent: Amounts;
  held: Amounts;
  contention: Contention;
}

export interface Grant {
  /** The output tokens that the call may have. */
  output: number;
  amounts: Amounts;
  /** The cap that shortened the answer, if one did. */
  lowered?: Stop;
  /** The answer was shortened only because of other calls' holds. If that cuts it, the call is to be sent again. */
  isShare?: boolean;
}

/** A hold at one gate. */
export interface GateHold extends Grant {
  /** Swaps the hold for what was spent. Call it once. */
  settle(spent: Amounts): void | Promise<void>;
}

export type GateAnswer = { kind: 'admitted'; hold: GateHold } | { kind: 'refused'; stop: Stop };

/** Admits or refuses spending against one set of caps: a run's own, or a pool's. */
export interface Gate extends Book {
  /** Calls `onWait`, once or more, with the limit under which the ask has to wait for room. */
  admit(ask: Ask, onWait: (limit: LimitName) => void): Promise<GateAnswer>;
}

/** Whether calls have lately been in each other's way at a gate. */
export class Contention {
  #stepsAlone = STEPS_ALONE;

  get isRecent(): boolean {
    return this.#stepsAlone < STEPS_ALONE;
  }

  noteWait(): void {
    this.#stepsAlone = 0;
  }

  /** `held` is what other calls held when the step was admitted. */
  noteStep({ isShare }: Grant, held: Amounts): void {
    if (!held.steps) this.#stepsAlone++;
    else if (isShare) this.#stepsAlone = 0;
  }
}

export type Decision =
  { kind: 'fits'; grant: Grant } | { kind: 'wait'; grant: Grant; limit: LimitName } | { kind: 'refused'; stop: Stop };

/** What an ask takes of one limit if its answer has `output` tokens. */
export const askedAt = (ask: Ask, name: LimitName, output: number): number =>
  (ask.amounts[name] ?? 0) + output * (ask.output?.each[name] ?? 0);

/** What settled spending leaves for an ask. */
function leftFor({ caps, spent }: Book, ask: Ask, name: LimitName): number {
  if (caps[name] === undefined) return Infinity;
  const cap = ask.likelyCost === undefined ? capOf(caps, name) : ceilingOf(caps, name);
  return Math.max(0, cap - (LIMITS[name].kind === 'sum' ? (spent[name] ?? 0) : 0));
}

/** What other calls' holds leave of that. */
const freeFor = (book: Book, ask: Ask, name: LimitName): number =>
  leftFor(book, ask, name) - (LIMITS[name].kind === 'sum' ? (book.held[name] ?? 0) : 0);

function stopAt({ scope, caps, spent }: Book, ask: Ask, limit: LimitName, output: number): Stop {
  return { limit, scope, cap: capOf(caps, limit), used: spent[limit] ?? 0, asked: askedAt(ask, limit, output) };
}

function hasRunOut({ caps, spent }: Book, ask: Ask, name: LimitName): boolean {
  if (!ask.step || !LIMITS[name].bounded || LIMITS[name].kind !== 'sum') return false;
  const [cap, used] = [capOf(caps, name), spent[name] ?? 0];
  if (used >= cap) return true;
  return name === 'cost' && Boolean(caps.overdraft) && used >= cap * SPENT_ENOUGH && used + (ask.likelyCost ?? 0) > cap;
}

/** The longest answer that settled spending allows, or why it allows none. */
function longestAnswer(book: Book, ask: Ask): Omit<Grant, 'amounts'> | Stop {
  const { least = 0, most = 0, each = {} } = ask.output ?? {};
  const answer: Omit<Grant, 'amounts'> = { output: most };
  for (const name of GATED) {
    const left = leftFor(book, ask, name);
    if (left === Infinity) continue;
    const asked = askedAt(ask, name, least);
    if (asked > left || hasRunOut(book, ask, name)) return stopAt(book, ask, name, least);
    const perToken = each[name];
    if (!perToken || askedAt(ask, name, answer.output) <= left) continue;
    answer.output = least + Math.floor((left - asked) / perToken);
    answer.lowered = stopAt(book, ask, name, most);
    // A count is worth its time if the answer is short, or if the count could lengthen it by a quarter.
    const gain = ask.uncounted && (ask.uncounted[name] ?? 0) / perToken;
    if (gain !== undefined && answer.output < Math.max(LEAST_SHARE, 4 * gain)) return answer.lowered;
  }
  return answer;
}

function amountsFor(book: Book, ask: Ask, output: number): Amounts {
  const amounts: Amounts = {};
  for (const name of GATED) {
    const amount = Math.min(askedAt(ask, name, output) + (ask.allowance?.[name] ?? 0), leftFor(book, ask, name));
    if (amount > 0) amounts[name] = amount;
  }
  return amounts;
}

/** The first limit under which `amounts` are more than `part` of what is free. */
function lacksRoom(book: Book, ask: Ask, amounts: Amounts, part = 1): LimitName | undefined {
  return GATED.find(
    (name) => (amounts[name] ?? 0) > Math.max(0, freeFor(book, ask, name)) * (LIMITS[name].bounded ? part : 1),
  );
}

/** Whether a call that its share cuts could be sent again: with a step of its own, for an answer twice as long. */
export function hasRoomToResend(book: Book, ask: Ask): boolean {
  const { share, most = 0 } = ask.output ?? {};
  if (share === undefined || freeFor(book, ask, 'steps') <= (ask.amounts.steps ?? 0)) return false;
  const bothAttempts = (name: LimitName): number =>
    askedAt(ask, name, share) + askedAt(ask, name, Math.min(most, 2 * share));
  return BOUNDED.every((name) => LIMITS[name].kind !== 'sum' || bothAttempts(name) <= leftFor(book, ask, name));
}

/**
 * The one rule of admission. Only settled spending refuses a call or shortens its answer for good.
 * Other calls' holds can only give it a share or make it wait, because most of a hold comes back.
 */
export function decide(book: Book, ask: Ask): Decision {
  if (ask.isAbandoned?.()) return { kind: 'fits', grant: { output: 0, amounts: {} } };
  const answer = longestAnswer(book, ask);
  if ('limit' in answer) return { kind: 'refused', stop: answer };
  let grant: Grant = { amounts: amountsFor(book, ask, answer.output), ...answer };

  // After contention, one call may take only half of what is free, so that the others still fit.
  if (!lacksRoom(book, ask, grant.amounts, book.contention.isRecent ? 0.5 : 1)) return { kind: 'fits', grant };
  const share = ask.output?.share ?? Infinity;
  if (share < grant.output && hasRoomToResend(book, ask))
    grant = { output: share, amounts: amountsFor(book, ask, share), isShare: true };

  // A count is worth its time if it could make room for other calls, or for this one.
  const limit = lacksRoom(book, ask, grant.amounts);
  const tight = (grant.isShare || limit) && ask.uncounted && lacksRoom(book, ask, ask.uncounted, 1 / 8);
  if (tight && (ask.uncounted?.[tight] ?? 0) > (grant.amounts[tight] ?? 0) / 4)
    return { kind: 'refused', stop: stopAt(book, ask, tight, grant.output) };
  return limit ? { kind: 'wait', grant, limit } : { kind: 'fits', grant };
}

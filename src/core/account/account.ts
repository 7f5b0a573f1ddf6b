import type { Ending } from '../ending.ts';
import { asParentStop, failed, stopped } from '../ending.ts';
import { explain } from '../errors.ts';
import { type Ask, type Gate, type GateHold, hasRoomToResend, type Stop } from '../gate.ts';
import type { Amounts, Caps, LimitName } from '../limits.ts';
import { capOf, ceilingOf, GATED, LIMITS, QUOTA_LIMITS, SUMS } from '../limits.ts';
import type { Notice, NoticeCode } from '../notices.ts';
import { Notices } from '../notices.ts';
import { QuotaUse } from '../quota/use.ts';
import { tighter } from '../roles.ts';
import type { Charge } from '../tally.ts';
import { Tally } from '../tally.ts';
import type { Admitted, Hold, Refusal } from './admission.ts';
import type { AtLimit } from './at-limit.ts';
import { Ledger } from './ledger.ts';
import { describeWait, type WaitCause, Waits } from './waits.ts';

export interface Pool extends Gate {
  /** Equal for two pools that share one balance. */
  key: string;
  /** When its period ends, in Unix milliseconds. Undefined if it never does. */
  readonly resetsAtMs: number | undefined;
}

/** Why a model call got no answer. */
export interface CallFailure {
  message: string;
  /** The same call would fail again, however often it were tried. */
  isLasting: boolean;
}

/** `child` is set on events that a run inside this one caused. */
export type AccountEvent =
  | ({ type: 'hold' | 'charge'; n: number; prepaid?: number; child?: string } & Charge)
  | ({ type: 'notice' } & Notice)
  | { type: 'limits'; caps: Caps }
  | { type: 'failure'; failure: CallFailure }
  | { type: 'closed'; ending: Ending };

export interface AccountOptions {
  id: string;
  caps: Caps;
  now(): number;
  parent?: Account;
  pool?: Pool;
  /** Gives what the run does at a limit. It is asked only once the account has been made. */
  atLimit?(): AtLimit;
}

/** A hold at one gate. `prepaid` is 1 if a loop's launch has already paid for the step at that gate. */
type Part = { hold: GateHold; owner: Account; prepaid: number };

const lessSteps = (amounts: Amounts, prepaid: number): Amounts =>
  prepaid && amounts.steps ? { ...amounts, steps: amounts.steps - prepaid } : amounts;

/** One run's spending. It asks its own gate, then those of the runs around it, then their pools. */
export class Account {
  readonly id: string;
  readonly parent: Account | undefined;
  /** This account, then each one around it. */
  readonly levels: readonly Account[];
  readonly now: () => number;
  readonly tally = new Tally();
  /** Of the calls of this run and of the runs inside it. */
  readonly waits = new Waits(() => this.now());
  readonly quota: QuotaUse;
  readonly notices = new Notices(this, (notice) => this.#emit({ type: 'notice', ...notice }));
  readonly atLimit: AccountOptions['atLimit'];
  readonly #listeners: ((event: AccountEvent) => void)[] = [];
  readonly #startedAt: number;
  readonly #ledger: Ledger;
  readonly #pool: Pool | undefined;
  readonly #gates: { gate: Gate; owner: Account; level: number }[];
  /** One for an outermost run and all the runs inside it. */
  readonly #shared: { holdsMade: number };
  #ending: Ending | undefined;
  #prepaidSteps = 0;
  #openHolds = 0;
  #haltedReplies = 0;
  #lastActive: number;

  constructor({ id, caps, now, parent, pool, atLimit }: AccountOptions) {
    [this.id, this.now, this.parent, this.atLimit] = [id, now, parent, atLimit];
    this.quota = new QuotaUse(this, parent?.quota);
    this.#startedAt = this.#lastActive = now();
    this.#ledger = new Ledger(caps);
    this.levels = [this, ...(parent?.levels ?? [])];
    this.#shared = parent ? parent.#shared : { holdsMade: 0 };
    this.#pool = this.levels.some((level) => pool && level.#pool?.key === pool.key) ? undefined : pool;
    // Every run takes its pools last and in one order, so no two calls can wait for each other.
    const pools = this.levels.flatMap((owner, level) => (owner.#pool ? [{ gate: owner.#pool, owner, level }] : []));
    this.#gates = [
      ...this.levels.map((owner, level) => ({ gate: owner.#ledger, owner, level })),
      ...pools.sort((a, b) => (a.gate.key < b.gate.key ? -1 : 1)),
    ];
  }

  /** Set once the gate has closed for good. */
  get ending(): Ending | undefined {
    return this.#ending;
  }

  /** Here and in the runs inside. */
  get openHolds(): number {
    return this.#openHolds;
  }

  /** The calls, here and in the runs inside, whose replies are on their way to the command. */
  get callsUnderWay(): number {
    return this.#openHolds - this.#haltedReplies;
  }

  get caps(): Caps {
    return this.#ledger.caps;
  }

  setCaps(caps: Caps): void {
    this.#ledger.caps = caps;
    this.#emit({ type: 'limits', caps: this.capsInForce() });
  }

  capsInForce(): Caps {
    return tighter(this.caps, this.parent?.capsInForce() ?? {});
  }

  /** Whether this run, or one around it, draws on a pool. */
  get hasPool(): boolean {
    return this.#gates.length > this.levels.length;
  }

  /** Whether any gate, pools included, caps one of these limits. */
  isCapped(...names: LimitName[]): boolean {
    return this.#gates.some(({ gate }) => names.some((name) => name in gate.caps));
  }

  used(name: LimitName): number {
    if (LIMITS[name].kind === 'quota') return this.quota.used(Date.now())[name] ?? 0;
    if (name === 'time') return this.now() - this.#startedAt;
    return name === 'idle' ? this.now() - this.#lastActive : (this.#ledger.spent[name] ?? 0);
  }

  /** What is left of each capped sum, of a quota and of the time, at whichever level or pool is tightest. */
  left(): Amounts {
    const left: Amounts = {};
    for (const name of [...SUMS, ...QUOTA_LIMITS, 'time' as const]) {
      const each =
        LIMITS[name].kind !== 'sum'
          ? this.levels.map((level) => capOf(level.caps, name) - level.used(name))
          : this.#gates.map(({ gate }) => capOf(gate.caps, name) - (gate.spent[name] ?? 0));
      const least = Math.min(...each);
      if (least !== Infinity) left[name] = Math.max(0, Math.round(least));
    }
    return left;
  }

  hasWaitingCall(): boolean {
    return this.levels.some((level) => level.waits.isWaiting);
  }

  /** The refusal that every step gets once the gate has closed, at this level or above. */
  closed(): Refusal | undefined {
    const by = this.levels.find((level) => level.#ending);
    return by?.ending && { kind: 'refused', ending: by.ending, by };
  }

  /** Asks every gate. A refusal has no consequence until it is passed to {@link stop}. */
  async tryReserve(ask: Ask): Promise<Admitted | Refusal> {
    const closed = ask.step && this.closed();
    if (closed) return closed;
    const paidFrom = ask.amounts.steps ? this.levels.findIndex((level) => level.#prepaidSteps > 0) : -1;
    const payer = this.levels[paidFrom];
    if (payer) payer.#prepaidSteps--;
    const parts: Part[] = [];
    const handBack = (): Promise<void> => {
      if (payer) payer.#prepaidSteps++;
      return this.#settleParts(parts, {});
    };
    let { output } = ask;
    // A share may take a second attempt, at every gate and not only at the one that gives it.
    if (output?.share && !this.#gates.every(({ gate }) => hasRoomToResend(gate, ask)))
      output = { ...output, share: undefined };
    for (const { gate, owner, level } of this.#gates) {
      const prepaid = payer && level >= paidFrom ? 1 : 0;
      let endWait: (() => void) | undefined;
      const onWait = (limit: LimitName): void => {
        endWait ??= this.beginWait({ limit, scope: gate.scope }, owner);
      };
      const answer = await gate
        .admit({ ...ask, amounts: lessSteps(ask.amounts, prepaid), output }, onWait)
        .catch((error) => owner.fail(error));
      endWait?.();
      if (answer.kind === 'admitted') {
        parts.push({ hold: answer.hold, owner, prepaid });
        if (output && answer.hold.output < output.most) output = { ...output, most: answer.hold.output };
      }
      const refused =
        answer.kind === 'refused' && ('stop' in answer ? owner.refusal(answer.stop) : { ...answer, by: owner });
      // The gate may have closed while this call waited.
      const refusal = (ask.step && this.closed()) || refused;
      if (refusal) return handBack().then(() => refusal);
    }
    return { kind: 'admitted', hold: this.#holdOf(parts, handBack) };
  }

  /** Records, here and above, that a call waits under a cap of `owner`. Returns the function that ends the wait. */
  beginWait(cause: WaitCause, owner: Account): () => void {
    const inside = this.levels.slice(0, this.levels.indexOf(owner));
    const ends = this.levels.map((level) =>
      level.waits.begin(cause.scope === 'run' && inside.includes(level) ? { ...cause, scope: 'parent' } : cause),
    );
    return () => {
      for (const end of ends) end();
      this.markActive();
    };
  }

  /** Counts one of the calls that are out as halted, and so not under way, until `wait` resolves. */
  whileReplyIsHalted<Value>(wait: Promise<Value>): Promise<Value> {
    for (const level of this.levels) level.#haltedReplies++;
    return wait.finally(() => {
      for (const level of this.levels) level.#haltedReplies--;
    });
  }

  /** Lets the asks that have been abandoned leave the queues. Pools see that by themselves. */
  dropAbandoned(): void {
    for (const level of this.levels) level.#ledger.wake();
  }

  /** A loop's launch pays for its first step. That lapses when the launch ends. */
  setPrepaidSteps(steps: number): void {
    this.#prepaidSteps = steps;
  }

  /** The cap, at any level, that settled `amounts` have passed because they were not held in full. */
  overrun(amounts: Amounts): Refusal | undefined {
    for (const { gate, owner } of this.#gates) {
      for (const limit of GATED) {
        const [asked, used, cap] = [amounts[limit], gate.spent[limit] ?? 0, ceilingOf(gate.caps, limit)];
        if (asked && used > cap) return owner.refusal({ limit, scope: gate.scope, cap, used, asked });
      }
    }
    return undefined;
  }

  refusal(stop: Stop, detail?: string): Refusal {
    // A reset is of no use to a call that even an empty pool would refuse.
    const resetHelps = stop.scope === this.#pool?.scope && stop.used > 0 && stop.asked <= stop.cap;
    const resetsAtMs = resetHelps ? this.#pool?.resetsAtMs : undefined;
    return { kind: 'refused', ending: stopped(stop, detail), by: this, resetsAtMs };
  }

  /** Closes the gates from the level that refused down to this one. Returns the refusal as this run sees it. */
  stop({ ending, by }: Refusal): Refusal {
    by.end(ending);
    for (const level of this.levels.slice(0, this.levels.indexOf(by))) level.end(asParentStop(by.ending ?? ending));
    return { kind: 'refused', ending: this.#ending ?? ending, by: this };
  }

  /** Stops the run with an error. */
  fail(error: unknown): Refusal {
    return this.stop({ kind: 'refused', ending: failed(explain(error)), by: this });
  }

  /** Closes this run's gate for good. The first ending wins. */
  end(ending: Ending): void {
    if (this.#ending) return;
    this.#ending = ending;
    this.#emit({ type: 'closed', ending });
  }

  /** Closes the gate if the time or idle cap is reached. Returns the milliseconds until the first one is. */
  checkClocks(): number {
    let dueIn = Infinity;
    if (this.waits.isWaiting) this.markActive();
    for (const cause of this.waits.longOnes()) if (!cause.until) this.notice('waiting', describeWait(cause));
    for (const limit of ['time', 'idle'] as const) {
      const [cap, used] = [capOf(this.caps, limit), this.used(limit)];
      dueIn = Math.min(dueIn, cap - used);
      if (used >= cap) this.end(stopped({ limit, scope: 'run', cap, used: Math.round(used), asked: 0 }));
    }
    return dueIn;
  }

  /** Restarts the idle clock, here and above. */
  markActive(): void {
    const now = this.now();
    for (const level of this.levels) level.#lastActive = now;
  }

  notice(code: NoticeCode, message: string): void {
    this.notices.add(code, message);
  }

  noteFailure(failure: CallFailure): void {
    for (const level of this.levels) level.#emit({ type: 'failure', failure });
  }

  onEvent(listener: (event: AccountEvent) => void): void {
    this.#listeners.push(listener);
  }

  #emit(event: AccountEvent): void {
    for (const listener of this.#listeners) listener(event);
  }

  async #settleParts(parts: Part[], spent: Amounts): Promise<void> {
    await Promise.all(
      parts.map(({ hold, owner, prepaid }) =>
        hold.settle(lessSteps(spent, prepaid))?.catch((error) => owner.fail(error)),
      ),
    );
  }

  /** `parts` begins with one for each level. Each gate may have lowered the grant of the one before it. */
  #holdOf(parts: Part[], handBack: () => Promise<void>): Hold {
    const n = ++this.#shared.holdsMade;
    const { output, amounts } = (parts.at(-1) as Part).hold;
    const last = parts.findLast(({ hold }) => hold.lowered || hold.isShare);
    const lowering = last?.hold.lowered ? last : undefined;
    const emitAt = (level: Account, i: number, type: 'hold' | 'charge', charge: Charge): void =>
      level.#emit({ type, n, prepaid: parts[i]?.prepaid || undefined, child: this.levels[i - 1]?.id, ...charge });
    let [isSent, isSettled] = [false, false];
    for (const level of this.levels) level.#openHolds++;
    return {
      output,
      amounts,
      lowered: lowering?.hold.lowered,
      loweredBy: lowering?.owner,
      isShare: last?.hold.isShare,
      markSent: (model) => {
        isSent = true;
        this.markActive();
        for (const [i, level] of this.levels.entries())
          emitAt(level, i, 'hold', { amounts: { ...amounts, steps: 1 }, model });
      },
      settle: async (charge) => {
        if (isSettled) return;
        isSettled = true;
        const settled = this.#settleParts(parts, charge.amounts);
        this.markActive();
        for (const [i, level] of this.levels.entries()) {
          level.#openHolds--;
          level.tally.add(charge, parts[i]?.prepaid);
          emitAt(level, i, 'charge', charge);
          level.notices.afterCharge();
        }
        await settled;
      },
      release: () => {
        for (const level of this.levels) {
          level.#openHolds--;
          if (isSent) level.#emit({ type: 'charge', n, amounts: {} });
        }
        return handBack();
      },
    };
  }
}

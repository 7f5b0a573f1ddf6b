// What can keep a refusal from stopping a run: a wait for the limit's reset, or a person who raises the cap.

import type { Ending } from '../ending.ts';
import type { Account } from './account.ts';
import type { Refusal, Reset } from './admission.ts';
import type { WaitCause } from './waits.ts';

/** What a run does before a refusal stops it. */
export interface AtLimit {
  /** Set while the run waits for a reset. */
  readonly resetWait: Promise<unknown> | undefined;
  /** False if it is known that nobody will be asked to raise a cap. */
  readonly mayAskToRaise: boolean;
  waitsFor(reset: Reset): boolean;
  /** Each resolves to whether to ask the gates again. */
  waitForReset(ending: Ending, cause: Required<WaitCause>): Promise<boolean>;
  askToRaise(ending: Ending): Promise<boolean>;
}

/** Whether a run waits for a reset, where another would stop. */
export const waitsFor = (run: Account, reset: Reset): boolean =>
  reset.resetsAtMs !== undefined && !run.ending && run.atLimit?.().waitsFor(reset) === true;

/** Whether settling a charge can have to wait: for a pool's store, or for a person after a cap has been reached. */
export const maySettleSlowly = (run: Account): boolean =>
  run.hasPool || run.levels.some((level) => level.atLimit?.().mayAskToRaise);

/** A wait for a reset, of this run or of one around it. No step may begin during one. */
export function currentResetWait(run: Account): Promise<unknown> | undefined {
  for (const level of run.levels) {
    const wait = level.atLimit?.().resetWait;
    if (wait) return wait;
  }
  return undefined;
}

/** Waits for a reset or asks a person, if the run that refused does that. Resolves to whether `caller` may ask again. */
export async function mayAskAgain(caller: Account, refusal: Refusal): Promise<boolean> {
  const { ending, by, resetsAtMs, usageLimitSinceMs } = refusal;
  if (by.ending || !by.atLimit || !ending.stop) return false;
  const { limit, scope } = ending.stop;
  if (!resetsAtMs || !waitsFor(by, refusal))
    return scope === 'run' && !usageLimitSinceMs && by.atLimit().askToRaise(ending);
  const cause = { limit, scope, until: new Date(resetsAtMs).toISOString() };
  return by.atLimit().waitForReset(ending, cause).finally(caller.beginWait(cause, by));
}

/** Whether `caller` goes on although its spending has reached a cap. Any wait for a reset is left to its next step. */
export const mayGoOnAfter = async (caller: Account, refusal: Refusal): Promise<boolean> =>
  waitsFor(refusal.by, refusal) || mayAskAgain(caller, refusal);

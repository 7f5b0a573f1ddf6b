// Keeps model calls within a subscription's quota, which only the replies to earlier calls tell.

import type { Account } from '../core/account/account.ts';
import type { Refusal } from '../core/account/admission.ts';
import { waitsFor } from '../core/account/at-limit.ts';
import { failed } from '../core/ending.ts';
import { SUMS } from '../core/limits.ts';
import { ANSWERS_TO_SHOW_QUOTA, type Login, type QuotaReading } from '../core/quota/login.ts';
import { hasQuota, type QuotaStop, usageLimitStop } from '../core/quota/use.ts';
import { DEFAULT_BUDGET } from '../core/roles.ts';
import { timeWithZone } from '../core/units.ts';
import { isSuccess } from '../http/pass-through.ts';
import type { Client, Inbound } from '../http/transport.ts';
import { readQuota } from '../providers/quota.ts';
import type { ModelCall } from './call.ts';
import type { MeterContext } from './context.ts';

/** A call's place among those that are out under one login. */
export interface QuotaTurn {
  kind: 'turn';
  /** Reads the quota from the call's reply. Only the first reply counts. */
  noteReply(reply: Inbound, errorBody?: string): void;
  /** Whether the provider's usage limit rejected the call, and the run will wait or stop in place of passing that on. */
  isKeptFromClient(): boolean;
  end(): void;
}

/** Claude takes a subscription's token or an API key, and a gateway may pass on both Claude's calls and ChatGPT's. */
const loginKind = ({ format, outbound }: ModelCall): string =>
  format.name !== 'anthropic' ? 'other' : outbound.headers['x-api-key'] ? 'Claude key' : 'Claude token';

/** Why `calls` more calls of a login cannot go, if they cannot. */
function refusalFor({ levels }: Account, login: Login, calls: number): Refusal | undefined {
  const nowMs = Date.now();
  const refuse = (owner: Account | undefined, { stop, ...reset }: QuotaStop): Refusal | undefined => {
    // The subscription's own limit holds for every run, so the outermost that would wait for it does.
    const by = (reset.usageLimitSinceMs && levels.findLast((level) => waitsFor(level, reset))) || owner;
    const detail = login.isRecalled ? 'as another run read it in the last ten minutes' : undefined;
    return by && { ...by.refusal(stop, detail), ...reset };
  };
  for (const level of levels) {
    const found = hasQuota(level.caps) && level.quota.stopFor(login, calls, nowMs);
    if (found) return refuse(level, found);
  }
  const usageLimit = login.usageLimitAt(nowMs);
  return usageLimit?.isRejected ? refuse(undefined, usageLimitStop(usageLimit)) : undefined;
}

/** Ends a run whose replies keep showing no window that its quota applies to, since it has no default cap either. */
function requireQuota(account: Account, level: Account, login: Login): void {
  if (level.quota.hasCappedWindow(login)) return;
  const counts = level.quota.answersWithoutQuota;
  counts.set(login, (counts.get(login) ?? 0) + 1);
  const hasOtherCap = level.isCapped(...SUMS.filter((name) => DEFAULT_BUDGET.boundedBy.includes(name)));
  // Once another login has shown such a window, this one is a problem only if nothing else caps its calls.
  const answers = level.quota.hasCappedWindow()
    ? Number(!hasOtherCap && counts.get(login))
    : [...counts.values()].reduce((sum, count) => sum + count);
  const problem = `${login.host} reports no ${'quota' in level.caps ? '' : 'weekly '}subscription quota`;
  if (answers < ANSWERS_TO_SHOW_QUOTA) return;
  const hint = 'Only Claude and ChatGPT logins report one. To cap calls with an API key, use --cost.';
  account.stop({ kind: 'refused', ending: failed(`The quota cannot be kept: ${problem}.\n${hint}`), by: level });
}

function beginTurn(account: Account, login: Login, onReading?: (reading: QuotaReading) => void): QuotaTurn {
  let [hasReply, wasRejected] = [false, false];
  login.openCalls++;
  login.unansweredCalls++;
  const stopAwaitingReply = (): void => {
    if (!hasReply) login.unansweredCalls--;
    hasReply = true;
    login.announceChange();
  };
  return {
    kind: 'turn',
    noteReply(reply, errorBody) {
      if (hasReply) return;
      const nowMs = Date.now();
      const reading = readQuota(reply, errorBody, nowMs);
      login.noteReply(reading, isSuccess(reply), nowMs);
      if (reading) onReading?.(reading);
      wasRejected = reading?.usedUp?.isRejected === true;
      for (const level of account.levels) {
        if (reading) level.quota.see(login);
        if (!hasQuota(level.caps)) continue;
        if (isSuccess(reply)) requireQuota(account, level, login);
        if (!level.ending) for (const warning of level.quota.newWarnings(nowMs)) level.notice('near_limit', warning);
      }
      stopAwaitingReply();
    },
    isKeptFromClient() {
      const usageLimit = wasRejected && login.usageLimitAt(Date.now());
      if (!usageLimit) return false;
      if (refusalFor(account, login, 1)) return true;
      const { window, untilMs } = usageLimit;
      const advice = 'To wait for that and go on, add --on-limit wait.';
      account.notice(
        'usage_limit',
        `The subscription's ${window} quota is used up until ${timeWithZone(untilMs)}. ${advice}`,
      );
      return false;
    },
    end() {
      login.openCalls--;
      stopAwaitingReply();
    },
  };
}

/**
 * Lets a call go if it fits every quota. One that would fit but for the calls that are out waits for them, and so does
 * every call until it is known how fast calls fill a window.
 */
export async function takeQuotaTurn(
  { account, recentQuota }: MeterContext,
  call: ModelCall,
  client: Client,
): Promise<QuotaTurn | Refusal> {
  const login = account.quota.loginAt(call.at.host, loginKind(call));
  const token = String(call.outbound.headers.authorization ?? call.outbound.headers['x-api-key']);
  for (;;) {
    const isCapped = account.levels.some((level) => hasQuota(level.caps));
    const recent = isCapped ? recentQuota : undefined;
    const known = (login.isUnread && recent?.recall(login.host, token)) || login;
    const refusal = refusalFor(account, known, 1);
    if (refusal) {
      for (const level of account.levels) level.quota.see(known);
      return refusal;
    }
    const crowded = isCapped && login.openCalls > 0 ? refusalFor(account, login, login.openCalls + 1) : undefined;
    const isTooEarly = isCapped && login.isPaceUnknown && login.unansweredCalls > 0;
    if (client.destroyed || (!crowded && !isTooEarly))
      return beginTurn(account, login, (reading) => recent?.save(login, token, reading));
    const limit = crowded?.ending.stop?.limit;
    const endWait = limit && account.beginWait({ limit, scope: 'run' }, crowded.by);
    await login.nextChange();
    endWait?.();
    const closed = account.closed();
    if (closed) return closed;
  }
}

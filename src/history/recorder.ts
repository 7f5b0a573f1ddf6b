import type { Account } from '../core/account/account.ts';
import type { Ending } from '../core/ending.ts';
import { errorCode, explain } from '../core/errors.ts';
import { inDollars, toPublicCaps } from '../core/limits.ts';
import { nextCap, RecentSpending } from '../core/pace.ts';
import {
  type Approval,
  buildReport,
  type LaunchRecord,
  type Receipt,
  type Report,
  type RunHead,
  type Status,
} from '../core/report.ts';
import type { Used } from '../core/tally.ts';
import { stateDir } from '../system/paths.ts';
import { JOURNAL_VERSION, Journal, type JournalEvent } from './journal.ts';

export const cannotStore = (what: string, error: unknown): string =>
  `${what}: cannot write to ${stateDir()} (${errorCode(error) ?? explain(error)}).`;

/** What is written down about one run: its journal as it goes, its status on request, and its report. */
export class Recorder {
  readonly receipts: Receipt[] = [];
  readonly #approvals: Approval[] = [];
  readonly #head: RunHead;
  readonly #account: Account;
  readonly #outer: Recorder | undefined;
  readonly #journal: Journal | undefined;
  readonly #recent = new RecentSpending();
  #writtenQuota = '';
  #report: Report | undefined;

  /** A run inside one that keeps no history keeps none either. */
  constructor(head: RunHead, account: Account, keepsHistory: boolean, outer?: Recorder) {
    [this.#head, this.#account, this.#outer] = [head, account, outer];
    const onError = (error: unknown): void =>
      account.notice('history_failed', cannotStore('This run is not fully in the history', error));
    if (keepsHistory && (!outer || outer.#journal)) this.#journal = new Journal(head.id, onError);
    const [caps, parent] = [account.capsInForce(), account.parent?.id];
    this.#write({ type: 'start', version: JOURNAL_VERSION, ...head, caps, parent });
    if (outer && this.#journal) outer.#write({ type: 'child', id: head.id });
    account.onEvent((event) => {
      if (event.type !== 'closed' && event.type !== 'failure') this.#write(event);
      if (event.type === 'charge') this.#writeQuotaIfChanged();
      if (event.type === 'charge') this.#recent.add(event.amounts, event.prepaid ?? 0, account.used('time'));
    });
  }

  /** What a nested run did cannot be undone for the runs around it either, so they get the receipt too. */
  addReceipt(receipt: Receipt): void {
    this.receipts.push(receipt);
    this.#write({ type: 'receipt', ...receipt });
    this.#outer?.addReceipt(receipt);
  }

  addApproval(approval: Approval): void {
    this.#approvals.push(approval);
    this.#write({ type: 'approval', ...approval });
    this.#outer?.addApproval(approval);
  }

  addLaunch(launch: LaunchRecord): void {
    this.#write({ type: 'launch', ...launch });
  }

  used(): Used {
    const account = this.#account;
    const idle = 'idle' in account.caps && { idle: Math.round(account.used('idle')) };
    return this.#report?.used ?? { ...account.tally.total.used(), time: Math.round(account.used('time')), ...idle };
  }

  status(questions: string[]): Status {
    const account = this.#account;
    const [caps, left, quota, timeMs] = [
      account.capsInForce(),
      account.left(),
      account.quota.windows(),
      account.used('time'),
    ];
    const perMinute = this.#recent.perMinute(timeMs);
    const outer = this.#outer?.status([]).nextCap;
    // A run can still end as `done` after its gate has closed.
    const ending = this.#report ?? account.ending;
    return {
      ...this.#head,
      parent: account.parent?.id ?? null,
      reason: ending?.reason ?? null,
      message: ending?.message ?? null,
      exitCode: this.#report?.exitCode ?? null,
      limits: toPublicCaps(caps),
      used: this.used(),
      left: inDollars(left),
      perMinute: inDollars(perMinute),
      nextCap: ending ? null : nextCap({ caps, left, perMinute, quota, timeMs, nowMs: Date.now(), outer }),
      calls: { out: account.callsUnderWay, waiting: account.waits.count },
      quota,
      questions,
      waiting: account.waits.longOnes(),
    };
  }

  /** Makes the report, and ends the journal with it. */
  close(
    ending: Ending,
    facts: Pick<Report, 'agentExitCode' | 'launches' | 'children' | 'otherHosts'> & { timeMs: number },
  ): Report {
    const { tally, notices, parent, waits, quota } = this.#account;
    const lists = { notices: notices.given, receipts: this.receipts, approvals: this.#approvals };
    const report = buildReport(this.#head, ending, {
      ...facts,
      ...lists,
      ...waits.total(),
      tally,
      quota: quota.windows(),
      caps: this.#account.capsInForce(),
    });
    if (report.stop?.limit === 'idle') report.used.idle = report.stop.used;
    this.#write({ type: 'end', report, parent: parent?.id });
    this.#journal?.close();
    this.#report = report;
    return report;
  }

  #writeQuotaIfChanged(): void {
    const windows = this.#account.quota.windows();
    const state = windows.map(({ end, added }) => `${end} ${added}`).join();
    if (state !== this.#writtenQuota) this.#write({ type: 'quota', windows });
    this.#writtenQuota = state;
  }

  #write(event: JournalEvent): void {
    this.#journal?.append(event, this.#account.used('time'));
  }
}

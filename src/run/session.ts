import { mkdtempSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import type { Duplex } from 'node:stream';
import type { Agent } from '../config/agents.ts';
import { stateDir } from '../config/paths.ts';
import { storeFromEnv } from '../config/pools.ts';
import { Account, type AccountEvent } from '../core/account.ts';
import { type Ending, fromAbove } from '../core/ending.ts';
import type { Env } from '../core/env.ts';
import { errorCode, explain, UserError } from '../core/errors.ts';
import { type Caps, mapAmounts, toPublic } from '../core/limits.ts';
import type { PoolSpec } from '../core/pool-spec.ts';
import {
  type Approval,
  buildReport,
  type Receipt,
  type Report,
  type RunHead,
  runId,
  type Status,
  type Used,
} from '../core/report.ts';
import type { Applicant } from '../meter/admission.ts';
import type { Send } from '../meter/exchange.ts';
import type { LoopbackServer } from '../meter/server.ts';
import { type Access, Site } from '../meter/site.ts';
import { redactor } from '../report/redact.ts';
import { JOURNAL_VERSION, Journal, type JournalEvent } from '../store/journal.ts';
import { serveOrders } from '../store/live.ts';
import type { SharedPool } from '../store/pool.ts';
import { appealToPerson } from './appeal.ts';
import { Clock, now } from './clock.ts';
import { confine } from './confinement.ts';
import { agentBehind, checkMetered } from './findings.ts';
import { KILLED, type Link, type Message, type Result, type Spec } from './link.ts';
import { obey } from './orders.ts';
import { policyOf } from './policy.ts';
import type { Questions } from './questions.ts';

/** Each level adds a folder, and a socket's path may have about 100 bytes. */
const LONGEST_DIR = 88;

/** What an outermost run shares with every run inside it. */
export interface Household {
  server: LoopbackServer;
  questions: Questions;
  env: Env;
  pools: PoolSpec[];
  dir: string;
  /** Serves the connection of a run that starts inside `parent`. */
  nest(socket: Duplex, parent: Session): void;
  /** Hears the outermost run's spending after each change. */
  onUsed?(used: Used): void;
  /** For a rehearsal: replaces every provider, and hears of each call. */
  rehearsal?: { send: Send; onCall(applicant: Applicant): void };
}

/** The books of one run, from its start to its report. */
export class Session implements Link {
  readonly account: Account;
  readonly access: Access;
  readonly #spec: Spec;
  readonly #house: Household;
  readonly #parent: Session | undefined;
  readonly #tell: (message: Message) => void;
  readonly #head: RunHead;
  readonly #site: Site;
  readonly #clock: Clock;
  readonly #journal: Journal | undefined;
  readonly #children = new Set<Session>();
  readonly #receipts: Receipt[] = [];
  readonly #approvals: Approval[] = [];
  readonly #cleanups: (() => unknown)[] = [];
  /** The budget ran out after a commit, so the command's own exit decides if it comes in time. */
  #isForgiven = false;
  #hasMetered = false;
  /** Who made the first call: null for an agent that is not known. */
  #agent: Agent | null | undefined;
  #report: Promise<Report> | undefined;

  static async open(
    stated: Spec,
    house: Household,
    tell: (message: Message) => void,
    parent?: Session,
  ): Promise<Session> {
    if (parent && parent.access.dir.length > LONGEST_DIR) {
      throw new UserError('Runs are nested too deeply.', {
        hint: 'Check for a script that starts itself, or shorten TMPDIR.',
      });
    }
    const isConfined = parent ? parent.#levels().some((level) => level.#spec.options.sandbox) : false;
    const spec = parent && isConfined ? confine(stated, parent.#site, house.pools) : stated;
    let pool: SharedPool | undefined;
    if (spec.pool) {
      // The variable holds a password, so it does not pass down, and a run inside relies on ours.
      const store = storeFromEnv(house.env, process.cwd()) ?? spec.pool.store;
      pool = await new (await import('../store/pool.ts')).SharedPool({ ...spec.pool, store }, stateDir()).open();
    }
    const session = new Session(spec, house, tell, parent, pool);
    const { access } = session;
    if (spec.options.sandbox && !isConfined) access.bridge = join(access.dir, 'bridge');
    session.#cleanups.push(
      () => pool?.close(),
      await house.server.add(session.#site, { meter: access.meter?.socket, bridge: access.bridge }),
    );
    session.#clock.tick();
    return session;
  }

  private constructor(
    spec: Spec,
    house: Household,
    tell: (message: Message) => void,
    parent?: Session,
    pool?: SharedPool,
  ) {
    const { options, command, role } = spec;
    const startedAt = new Date().toISOString();
    const id = runId(startedAt, Math.random());
    [this.#spec, this.#house, this.#parent, this.#tell] = [spec, house, parent, tell];
    this.#head = { id, command, role, startedAt };
    const account = new Account({ id, caps: spec.caps, now, parent: parent?.account, pool });
    this.account = account;
    account.listeners.push((event) => this.#onEvent(event));
    if (options.onLimit === 'ask') account.appeal = appealToPerson(account, (text) => this.#ask(text));

    const outer = parent ? parent.#site : undefined;
    const policy = policyOf(
      spec,
      parent && { policy: parent.#site.options.policy, isCapped: parent.account.isCapped((name) => name === 'cost') },
    );
    const dir = parent ? mkdtempSync(`${parent.access.dir}/`) : mkdtempSync(join(house.dir, 's'));
    this.#cleanups.push(() => rmSync(dir, { recursive: true, force: true }));
    this.#site = new Site({
      controls: {
        account,
        prices: policy.prices,
        status: () => this.status(),
        commit: (note) => this.#commit(note),
        approve: (text) => this.#approve(text),
      },
      policy,
      plan: spec.plan,
      allowHosts: house.rehearsal ? [] : options.allowHosts,
      isClosed: options.sandbox || house.rehearsal !== undefined,
      send: house.rehearsal?.send ?? house.server.upstream.send,
      dir,
      outer,
      nest: (socket) => house.nest(socket, this),
    });
    this.#site.meter.calls.onCall = (applicant) => {
      if (this.#agent === undefined) this.#agent = agentBehind(applicant.call) ?? null;
      house.rehearsal?.onCall(applicant);
    };
    this.access = this.#site.access(house.server.port);
    this.#clock = new Clock(account, {
      graceMs: options.grace,
      finishMs: () => (this.#isForgiven ? options.finishTime : undefined),
      isWaitingForPerson: () => house.questions.of(id).length > 0,
      terminate: () => this.#terminate(),
    });

    const lacking = (code: string, what: string) => (error: unknown) =>
      account.notice(code, `${what}: cannot write to ${stateDir()} (${errorCode(error) ?? explain(error)}).`);
    if (this.#levels().every((level) => level.#spec.options.history)) {
      this.#journal = new Journal(stateDir(), id, lacking('history_failed', 'This run is not fully in the history'));
    }
    this.#write({
      type: 'start',
      version: JOURNAL_VERSION,
      ...this.#head,
      caps: this.caps,
      parent: parent?.account.id,
    });
    const onOrder = (order: Parameters<typeof obey>[0], pid: number): Status => {
      obey(order, pid, { account, questions: house.questions, terminate: () => this.#terminate() });
      return this.status();
    };
    this.#cleanups.push(
      serveOrders(stateDir(), id, {
        obey: onOrder,
        onError: lacking('no_live_control', 'Other shells cannot see this run'),
      }),
    );
    if (parent) parent.#children.add(this);
  }

  get caps(): Caps {
    return this.account.capsInForce();
  }

  status(): Status {
    const { account } = this;
    return {
      ...this.#head,
      parent: account.parent?.id ?? null,
      reason: account.ending?.reason ?? null,
      limits: mapAmounts(this.caps, toPublic),
      used: {
        ...account.tally.total.used(),
        time: Math.round(account.used('time')),
        ...('idle' in account.caps && { idle: Math.round(account.used('idle')) }),
      },
      left: mapAmounts(account.left(), toPublic),
      questions: this.#house.questions.of(account.id).map(({ text }) => text),
    };
  }

  async admitLaunch(mayRunOut: boolean): Promise<boolean> {
    const { account } = this;
    this.#site.meter.calls.wrapUp?.close();
    if (
      mayRunOut &&
      account.used('iterations') >= (account.caps.iterations ?? Infinity) &&
      account.used('iterations') > 0
    )
      return false;
    account.prepaid = 0;
    if (await account.take({ amounts: { steps: 1, iterations: 1 } })) return false;
    account.prepaid = 1;
    return true;
  }

  async isClosed(): Promise<boolean> {
    // What a launch's --until check spends is not the launch's first step.
    this.account.prepaid = 0;
    this.#site.meter.calls.wrapUp?.close();
    return this.account.ending !== undefined;
  }

  end(ending: Ending): void {
    this.account.end(ending);
    this.#isForgiven = false;
  }

  notice(code: string, message: string): void {
    this.account.notice(code, message);
  }

  hurry(): void {
    for (const child of this.#children) child.hurry();
    void this.#site.meter.calls.flights.land(true);
  }

  finish(result: Result): Promise<Report> {
    this.#report ??= this.#finish(result);
    return this.#report;
  }

  async #finish({ agentExitCode, ending: own }: Result): Promise<Report> {
    const { account } = this;
    const timeMs = account.used('time');
    const { calls } = this.#site.meter;
    this.#clock.stop();
    for (const question of this.#house.questions.of(account.id)) question.settle(undefined);
    // Nobody is left to raise a cap for, and a stalled call has no usage to wait for.
    account.appeal = undefined;
    if (account.ending?.stop?.limit === 'idle') this.hurry();
    const children = Promise.all([...this.#children].map((child) => child.finish(KILLED)));
    await Promise.all([children, calls.flights.land(false)]);
    calls.wrapUp?.close();

    let ending = (!this.#isForgiven && account.ending) || own;
    if (this.#isForgiven) account.notice('budget_exhausted', `After a commit, ${account.ending?.message}.`);
    if (!this.#hasMetered && agentExitCode !== null && (!ending.stop || this.#site.unlisted.size > 0)) {
      ending = checkMetered(account, this.#spec, [...this.#site.unlisted], ending);
    }
    const wasStopped = ending.stop !== null || ending.reason === 'interrupted';
    if (wasStopped && this.#agent) account.notice('resume', `To resume the agent: ${this.#agent.resume}`);
    account.end(ending);

    const facts = {
      tally: account.tally,
      notices: account.notices,
      receipts: this.#receipts,
      approvals: this.#approvals,
    };
    const report = buildReport(this.#head, ending, {
      ...facts,
      caps: this.caps,
      timeMs,
      agentExitCode,
      children: await children,
    });
    if (report.stop?.limit === 'idle') report.used.idle = report.stop.used;
    this.#write({ type: 'end', report, parent: account.parent?.id });
    this.#journal?.close();
    for (const cleanup of this.#cleanups.reverse()) await cleanup();
    return report;
  }

  #levels(): Session[] {
    return this.#parent ? [this, ...this.#parent.#levels()] : [this];
  }

  #write(event: JournalEvent): void {
    this.#journal?.append(event, this.account.used('time'));
  }

  #onEvent(event: AccountEvent): void {
    if (event.type === 'closed') {
      this.#isForgiven =
        event.ending.stop !== null && this.#receipts.length > 0 && this.#spec.options.finishTime !== undefined;
      return;
    }
    this.#write(event);
    if (event.type === 'notice') this.#tell(event);
    if (event.type !== 'charge') return;
    this.#hasMetered ||= !event.amounts.iterations;
    if (!this.#parent) this.#house.onUsed?.(this.status().used);
  }

  #terminate(): void {
    const { ending } = this.account;
    this.#isForgiven = false;
    for (const child of this.#children) if (ending) child.#endFromAbove(fromAbove(ending));
    this.#tell({ type: 'terminate' });
  }

  #endFromAbove(ending: Ending): void {
    if (!this.#report) this.end(ending);
    for (const child of this.#children) child.#endFromAbove(ending);
  }

  #redact(text: string): string {
    const secrets = [this.#site.secret, ...this.#site.options.policy.masks.map(([, value]) => value)];
    return redactor(this.#house.env, secrets)(text.slice(0, 2000));
  }

  #ask(text: string): ReturnType<Questions['ask']> {
    return this.#house.questions.ask(
      text,
      this.#levels().map(({ account }) => account.id),
      this.#spec.options.askTimeout,
    );
  }

  #commit(note: string): void {
    const receipt = { at: new Date().toISOString(), note: this.#redact(note) };
    for (const level of this.#levels()) {
      level.#receipts.push(receipt);
      level.#write({ type: 'receipt', ...receipt });
    }
  }

  async #approve(text: string): Promise<boolean> {
    const question = this.#redact(text);
    const yes = await this.#ask(question).answer;
    const approval: Approval = {
      at: new Date().toISOString(),
      question,
      answer: yes ? 'yes' : yes === false ? 'no' : 'none',
    };
    for (const level of this.#levels()) {
      level.#approvals.push(approval);
      level.#write({ type: 'approval', ...approval });
    }
    this.account.touch();
    return yes === true;
  }
}

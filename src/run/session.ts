import type { Duplex } from 'node:stream';
import { poolOf } from '../config/settings.ts';
import type { ControlledRun } from '../control/commands.ts';
import { handleControlCommand } from '../control/commands.ts';
import type { ControlCommand } from '../control/live-socket.ts';
import { serveControlCommands } from '../control/live-socket.ts';
import type { Question } from '../control/questions.ts';
import type { RunApi } from '../control/run-api.ts';
import { answerRunApi } from '../control/run-api.ts';
import type { Pool } from '../core/account/account.ts';
import { Account } from '../core/account/account.ts';
import type { Ending } from '../core/ending.ts';
import { asParentStop, failed } from '../core/ending.ts';
import { UserError } from '../core/errors.ts';
import type { Caps } from '../core/limits.ts';
import type { NoticeCode } from '../core/notices.ts';
import type { Report, Status } from '../core/report.ts';
import type { Used } from '../core/tally.ts';
import { cannotStore, Recorder } from '../history/recorder.ts';
import { newRunHead } from '../history/run-head.ts';
import type { Send } from '../http/transport.ts';
import type { CallListener } from '../meter/call.ts';
import { Meter } from '../meter/meter.ts';
import { SharedPool } from '../pools/pool.ts';
import { PriceList } from '../prices/list.ts';
import type { JsonResponse } from '../providers/format.ts';
import type { DirectConnection } from '../proxy/discovery/direct-connections.ts';
import { describeDirectConnection } from '../proxy/discovery/direct-connections.ts';
import type { Access } from '../proxy/routes.ts';
import { RunRoutes } from '../proxy/routes.ts';
import type { LoopbackServer, ServedRun } from '../proxy/server.ts';
import { userRoots } from '../proxy/tls/trust.ts';
import { keptFolder, removeKeptFolder, restoreKeptFiles } from '../system/kept-files.ts';
import { RunTrace } from '../telemetry/run-trace.ts';
import { ClosingAdvice } from './closing-advice.ts';
import { Deadlines, now } from './deadlines.ts';
import { LastChances } from './last-chances.ts';
import { type EndedLaunch, Launches } from './loop/launches.ts';
import { serveNestedRun } from './nested-link.ts';
import type { RunConfig } from './run-config.ts';
import { inheritRules, redactorFor } from './run-config.ts';
import type { Result, SessionHandle, SessionListener } from './session-handle.ts';
import { KILLED } from './session-handle.ts';
import { type PersonLink, RunWaiting } from './waiting/run-waiting.ts';

/** Each level adds a folder, and a socket's path may have about 100 bytes. */
const LONGEST_DIR = 88;
const LONGEST_NOTE = 2000;

/** What an outermost run shares with every run inside it. */
export interface RunServices extends PersonLink {
  server: LoopbackServer;
  /** The outermost run's temporary folder. */
  dir: string;
  /** Hears the outermost run's spending after each change. */
  onUsed?(used: Used): void;
  dryRun?: DryRun;
}

/** For `budget doctor`: `send` replaces every provider. */
export interface DryRun {
  send: Send;
  onCall: CallListener;
  onRefusedHosts(hosts: string[]): void;
}

/** One run's account, meter, routes and records, from its start to its report. */
export class Session implements SessionHandle, ServedRun, RunApi, ControlledRun {
  readonly account: Account;
  readonly routes: RunRoutes;
  readonly meter: Meter;
  readonly prices: PriceList;
  readonly access: Access;
  readonly #services: RunServices;
  readonly #listener: SessionListener;
  readonly #parent: Session | undefined;
  readonly #recorder: Recorder;
  readonly #deadlines: Deadlines;
  readonly #waiting: RunWaiting;
  /** Only a loop has them. */
  readonly #launches: Launches | undefined;
  readonly #lastChances: LastChances;
  readonly #advice: ClosingAdvice;
  readonly #trace: RunTrace | undefined;
  /** The runs inside that have not finished. */
  readonly #children = new Set<Session>();
  /** By the id of each run inside, in the order in which they began. */
  readonly #childReports = new Map<string, Report | undefined>();
  readonly #cleanups: (() => unknown)[] = [];
  #report: Promise<Report> | undefined;

  static async open(
    stated: RunConfig,
    services: RunServices,
    listener: SessionListener,
    parent?: Session,
  ): Promise<Session> {
    if (parent && Buffer.byteLength(parent.routes.dir) > LONGEST_DIR) {
      const hint = 'Check for a script that starts itself, or shorten TMPDIR.';
      throw new UserError('Runs are nested too deeply.', { hint });
    }
    const config = parent ? inheritRules(stated, parent) : stated;
    const spec = poolOf(config);
    const pool =
      spec && new SharedPool({ ...spec, store: config.poolStore ?? spec.store }, () => userRoots(process.env));
    await pool?.open(parent ? 'running' : 'starting');
    const session = new Session(config, services, listener, parent, pool);
    pool?.serve(session.account);
    if (config.options.sandbox && parent?.config.isSandboxed) {
      session.notice('sandbox_shared', 'This run shares the sandbox around it, and can write wherever that one can.');
    }
    session.#cleanups.push(() => pool?.close(), session.#serveControlCommands(), await services.server.add(session));
    session.#deadlines.tick();
    return session;
  }

  private constructor(
    readonly config: RunConfig,
    services: RunServices,
    listener: SessionListener,
    parent?: Session,
    pool?: Pool,
  ) {
    const [{ options, caps }, { server, dryRun }] = [config, services];
    [this.#services, this.#listener, this.#parent] = [services, listener, parent];
    const until = config.loop?.until === undefined ? null : redactorFor(config.masks)(config.loop.until);
    const head = newRunHead(config.shownCommand, config.role, { cwd: config.cwd, until });
    const atLimit = (): RunWaiting => this.#waiting;
    const account = new Account({ id: head.id, caps, now, parent: parent?.account, pool, atLimit });
    this.account = account;
    this.#waiting = new RunWaiting(account, config, services, listener, parent ? parent.#waiting : undefined);
    this.#launches = config.loop && new Launches(account);
    account.onEvent((event) => {
      if (event.type === 'notice') listener(event);
      if (event.type === 'notice' && event.code === 'near_limit')
        listener({ type: 'alert', alert: { event: 'warning', message: event.message } });
      if (event.type === 'charge' && !parent) services.onUsed?.(this.#recorder.used());
    });
    this.#lastChances = new LastChances(account, () =>
      this.#recorder.receipts.length > 0 ? options.finishTime : undefined,
    );

    const dir = parent ? keptFolder(`${parent.routes.dir}/`) : services.dir;
    if (parent) this.#cleanups.push(() => removeKeptFolder(dir));
    this.routes = new RunRoutes(config, account, dir, parent?.routes);
    this.#trace = RunTrace.open({
      account,
      outer: parent ? parent.#trace : undefined,
      request: dryRun ? undefined : config.trace,
      emit: (event) => listener({ type: 'telemetry', event }),
      redactor: () => redactorFor(config.masks, this.routes.secret),
    });
    this.access = { ...this.routes.access(server.port), traceVariables: this.#trace?.variables() };
    this.prices = new PriceList(config.prices);
    const transport = {
      send: dryRun?.send ?? server.upstream.send,
      scrub: (text: string) => this.routes.keys.scrub(text),
    };
    this.#advice = new ClosingAdvice(config, account, this.routes);
    const onCall: CallListener = (call, bound) => {
      this.#advice.noteCall(call);
      dryRun?.onCall(call, bound);
    };
    this.meter = new Meter(account, config, transport, { onCall, watchCall: this.#trace?.watchCall });
    this.#recorder = new Recorder(head, account, options.history, parent ? parent.#recorder : undefined);
    this.#deadlines = new Deadlines(account, {
      graceMs: options.grace,
      finishMs: () => this.#lastChances.finishMs,
      isExcusedFromIdle: () => this.#waiting.isWaiting,
      terminate: () => this.#endCommand(),
    });
    if (parent) parent.#children.add(this);
    if (parent) parent.#childReports.set(head.id, undefined);
  }

  get caps(): Caps {
    return this.account.capsInForce();
  }

  async admitLaunch(endQuietlyAtCap: boolean): Promise<boolean> {
    restoreKeptFiles();
    return (await this.endIteration()) && this.#loopLaunches().admit(endQuietlyAtCap);
  }

  async endLaunch(exitCode: number | null, timeMs: number): Promise<EndedLaunch> {
    const { failure, ...record } = this.#loopLaunches().end(exitCode, timeMs);
    this.#recorder.addLaunch(record);
    await this.#waiting.afterLaunch();
    return { ...record, failure: failure && { ...failure, message: this.#redact(failure.message) } };
  }

  async beginLastCheck(): Promise<boolean> {
    if (!this.#lastChances.mayCheckAgain) return false;
    this.#deadlines.watchOnlyClocks();
    this.#listener({ type: 'allowLastCheck' });
    return true;
  }

  async endIteration(): Promise<boolean> {
    this.account.setPrepaidSteps(0);
    this.meter.endWrapUp();
    return this.account.ending === undefined;
  }

  end(ending: Ending): void {
    this.account.end(ending);
    this.#lastChances.cancelBoth();
  }

  notice(code: NoticeCode, message: string): void {
    this.account.notice(code, message);
  }

  abortCalls(): void {
    for (const child of this.#children) child.abortCalls();
    this.meter.abortAll();
  }

  terminate(): void {
    this.#lastChances.cancelBoth();
    this.#endCommand();
  }

  /** With a real key its spending has no cap, so every run around the process that limits model calls is over. */
  onDirectConnection(connection: DirectConnection): void {
    const message = describeDirectConnection(connection);
    if (connection.key?.isReal && this.config.limitsModels) {
      this.end(failed(message));
      this.terminate();
    }
    if (this.account.ending?.message !== message) this.notice('meter_skipped', message.replace('\n', ' '));
    if (this.#parent?.routes.authority) this.#parent.onDirectConnection(connection);
  }

  finish(result: Result): Promise<Report> {
    this.#report ??= this.#finish(result);
    return this.#report;
  }

  answerApi(route: string, body: string, callerGone: AbortSignal): Promise<JsonResponse> {
    return answerRunApi(this, route, body, callerGone);
  }

  acceptNestedRun(socket: Duplex): void {
    serveNestedRun(socket, (config, listener) => Session.open(config, this.#services, listener, this));
  }

  openQuestions(): Question[] {
    return this.#waiting.openQuestions();
  }

  status(): Status {
    return this.#recorder.status(this.openQuestions().map(({ text }) => text));
  }

  commit(note: string): void {
    this.#recorder.addReceipt({ at: new Date().toISOString(), note: this.#redact(note) });
  }

  async approve(text: string, callerGone: AbortSignal): Promise<boolean> {
    const question = this.#redact(text);
    const { answer, withdraw } = this.#waiting.ask(question);
    // A question that outlived its asker would take the answer meant for the next.
    callerGone.addEventListener('abort', () => withdraw(undefined));
    const yes = await answer;
    this.#recorder.addApproval({
      at: new Date().toISOString(),
      question,
      answer: yes ? 'yes' : yes === false ? 'no' : 'none',
    });
    this.account.markActive();
    return yes === true;
  }

  async #finish(result: Result): Promise<Report> {
    const { account, meter, routes } = this;
    const timeMs = account.used('time');
    this.#deadlines.stop();
    await this.#waiting.afterCommand();
    // A stalled call has no usage to wait for.
    if (account.ending?.stop?.limit === 'idle') this.abortCalls();
    const finishing = Promise.all([...this.#children].map((child) => child.finish(KILLED)));
    await Promise.all([finishing, meter.drain(), this.#services.server.finishInspections()]);
    meter.endWrapUp();

    const [ending, { agentExitCode }] = [this.#lastChances.finalEnding(result), result];
    this.#advice.give(ending, agentExitCode !== null);
    account.end(ending);
    this.#services.dryRun?.onRefusedHosts([...routes.otherHosts.refused]);
    const report = this.#recorder.close(ending, {
      timeMs,
      agentExitCode,
      launches: this.#launches?.records() ?? [],
      children: [...this.#childReports.values()].filter((child) => child !== undefined),
      otherHosts: routes.otherHosts.list(true),
    });
    this.#trace?.end(report);
    for (const cleanup of this.#cleanups.reverse()) await cleanup();
    // Only the report stays, since a session holds the conversations of its calls.
    if (this.#parent) {
      this.#parent.#childReports.set(account.id, report);
      this.#parent.#children.delete(this);
    }
    return report;
  }

  #loopLaunches(): Launches {
    if (!this.#launches) throw new Error('this run is not a loop');
    return this.#launches;
  }

  #serveControlCommands(): () => void {
    const handle = (command: ControlCommand, senderPid: number): Status => {
      handleControlCommand(this, command, senderPid);
      return this.status();
    };
    const onError = (error: unknown): void =>
      this.notice('no_live_control', cannotStore('Other shells cannot see this run', error));
    return serveControlCommands(this.account.id, handle, onError);
  }

  /** Has the command ended now, and gives the runs inside it this run's reason. */
  #endCommand(): void {
    const { ending } = this.account;
    this.#lastChances.endFinishTime();
    for (const child of this.#children) if (ending) child.#endWithParent(asParentStop(ending));
    this.#listener({ type: 'terminate' });
  }

  #endWithParent(ending: Ending): void {
    if (!this.#report) this.end(ending);
    for (const child of this.#children) child.#endWithParent(ending);
  }

  #redact(text: string): string {
    return redactorFor(this.config.masks, this.routes.secret)(text).slice(0, LONGEST_NOTE);
  }
}

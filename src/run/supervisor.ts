import { setTimeout as sleep } from 'node:timers/promises';
import { socketOf } from '../control/live-socket.ts';
import { type Ending, failed, interrupted } from '../core/ending.ts';
import type { Env } from '../core/env.ts';
import { explain } from '../core/errors.ts';
import { sanitize } from '../output/text.ts';
import { Interrupts } from '../process/interrupts.ts';
import type { LaunchResult } from '../process/launch.ts';
import { type Launch, signalNumber } from '../process/launch.ts';
import { StdinReplay } from '../process/stdin.ts';
import { askForRedraw, BottomLine } from '../process/terminal/bottom-line.ts';
import { ProcessTree } from '../process/tree.ts';
import { childEnv } from '../proxy/child-env.ts';
import { restoreKeptFiles } from '../system/kept-files.ts';
import type { RunConfig } from './run-config.ts';
import { mayWaitForReset, redactorFor } from './run-config.ts';
import { sandboxLauncher } from './sandbox-setup.ts';
import type { PauseNote, SessionHandle, SessionMessage } from './session-handle.ts';

const PAUSE_POLL_MS = 100;
const LAST_MOMENT_MS = 20;

/** Runs a run's commands, and ends them when its session or a signal says so. */
export class Supervisor {
  readonly #config: RunConfig;
  readonly #env: Env;
  readonly #tree: ProcessTree;
  readonly #interrupts: Interrupts;
  #start: ((launch: Launch) => Promise<LaunchResult>) | undefined;
  #stdin: StdinReplay | undefined;
  #isOver = false;
  #wasStopped = false;
  #wasKilled = false;
  #wake: (() => void) | undefined;
  #line: BottomLine | undefined;
  #redrawing: Promise<void> | undefined;

  /** `dir` is the run's temporary folder. */
  constructor(
    config: RunConfig,
    readonly session: SessionHandle,
    readonly dir: string,
  ) {
    [this.#config, this.#env] = [config, childEnv(process.env, config.routing, session.access, dir)];
    this.#tree = new ProcessTree(config.options.killAfter, [dir, socketOf(session.access.id)], mayWaitForReset(config));
    this.#interrupts = new Interrupts(this.#tree, (name, groupWasSignalled) => {
      // A run inside this one also gets our sweep's signals, which are no reason to force it.
      if (this.#isOver && groupWasSignalled) this.#forceStop();
      this.stop(interrupted(`budget got ${name}`, signalNumber(name)), name, groupWasSignalled);
    });
    // A fault of our own must still end the command, and leave a report.
    process.on('uncaughtException', (error) => this.stop(failed(`budget itself failed: ${error.stack}`)));
    if (process.platform === 'linux' && !this.#tree.adoptsOrphans) {
      session.notice(
        'weak_cleanup',
        'koffi did not load, so a daemon that clears its environment can outlive the run.',
      );
    }
  }

  /** The command has been told to end. */
  get isOver(): boolean {
    return this.#isOver;
  }

  isFullScreen(): boolean {
    return this.#tree.isFullScreen();
  }

  handle(message: SessionMessage): void {
    if (message.type === 'terminate') this.terminate();
    if (message.type === 'allowLastCheck') this.#isOver = this.#wasStopped;
    if (message.type === 'pause' && !this.#isOver) this.#pause(message.note);
    if (message.type === 'resume') this.#resume();
  }

  /** Ends the command, and starts no other. */
  terminate(first?: NodeJS.Signals, groupWasSignalled?: boolean): void {
    this.#isOver = this.#wasKilled = true;
    this.#resume();
    this.#wake?.();
    void this.#tree.end(first, groupWasSignalled);
  }

  stop(ending: Ending, first?: NodeJS.Signals, groupWasSignalled?: boolean): void {
    this.#wasStopped = true;
    this.session.end(ending);
    this.terminate(first, groupWasSignalled);
  }

  /** Runs a command and ends what it leaves. Undefined if it did not start, and the run is over. */
  async launch({ variables, ...launch }: Omit<Launch, 'env'> & { variables?: Env }): Promise<number | undefined> {
    const { access } = this.session;
    this.#start ??= access.bridge
      ? sandboxLauncher(this.#tree, this.#config, this.session, this.dir)
      : (launch) => this.#tree.launch(launch);
    while (this.#tree.freezer.isFrozen) await this.sleep(PAUSE_POLL_MS);
    if (this.#isOver) return undefined;
    restoreKeptFiles();
    this.#interrupts.isCommandRunning = true;
    const outcome = await this.#start({ ...launch, env: { ...this.#env, ...variables } });
    const code = 'code' in outcome ? outcome.code : undefined;
    this.#interrupts.isCommandRunning = false;
    this.#wasKilled ||= (code ?? 0) > 128;
    await this.#interrupts.afterExit(code);
    if ('failure' in outcome)
      this.session.end({ ...outcome.failure, message: redactorFor(this.#config.masks)(outcome.failure.message) });
    const survivors = await this.#tree.end();
    if (survivors.length > 0)
      this.session.notice('survivors', `These processes could not be ended: ${survivors.join(', ')}.`);
    return code;
  }

  stdin(): Promise<Launch['stdin']> {
    this.#stdin ??= new StdinReplay(this.dir, (error) => this.stop(failed(explain(error))));
    return this.#stdin.next();
  }

  /** Waits, unless the run is ended first. */
  async unlessEnded(wait: Promise<unknown>): Promise<void> {
    await new Promise<unknown>((resolve, reject) => {
      // What is all but over, such as the last output of a command that was ended, still gets a moment.
      this.#wake = () => setTimeout(resolve, LAST_MOMENT_MS);
      if (this.#isOver) this.#wake();
      wait.then(resolve, reject);
    });
  }

  async sleep(ms: number): Promise<void> {
    if (ms > 0 && !this.#isOver) await this.unlessEnded(sleep(ms));
  }

  async close(): Promise<void> {
    this.#resume();
    await this.#redrawing;
    this.#interrupts.close();
    this.#tree.close(this.#wasKilled);
  }

  #pause({ text, onAnswer }: PauseNote): void {
    this.#tree.freezer.freeze();
    this.#line?.close();
    this.#line = this.isFullScreen() ? new BottomLine(`budget: ${sanitize(text)}`, onAnswer) : undefined;
  }

  #resume(): void {
    this.#line?.close();
    this.#tree.freezer.thaw();
    if (this.#line) this.#redrawing = askForRedraw();
    this.#line = undefined;
  }

  #forceStop(): void {
    this.#tree.forceStop();
    this.session.abortCalls();
  }
}

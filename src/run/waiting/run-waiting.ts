import { setTimeout as sleep } from 'node:timers/promises';
import { askToRaise } from '../../control/ask-to-raise.ts';
import type { OpenQuestion, Question, Questions } from '../../control/questions.ts';
import type { Account } from '../../core/account/account.ts';
import type { Reset } from '../../core/account/admission.ts';
import type { AtLimit } from '../../core/account/at-limit.ts';
import type { WaitCause } from '../../core/account/waits.ts';
import type { Ending } from '../../core/ending.ts';
import { mayWaitForReset, type RunConfig } from '../run-config.ts';
import type { Alert, SessionListener } from '../session-handle.ts';
import { Pauses } from './pauses.ts';
import { ResetWaits } from './reset-waits.ts';

/** With no `--on-limit`, a loop waits this long for a subscription's own limit: enough for a five-hour window. */
const LOOP_WAITS_MS = 6 * 3_600_000;
/** Time for the connections of a launch that has ended to be seen as closed. */
const CLOSING_MS = 100;

/** How an outermost run, and every run inside it, reaches a person. */
export interface PersonLink {
  questions: Questions;
  /** Whether a full-screen program of the run has the terminal. */
  isFullScreen(): boolean;
}

/** Everything that one run waits for in place of stopping: a person's answer, or a limit's reset. */
export class RunWaiting implements AtLimit {
  readonly #account: Account;
  readonly #config: RunConfig;
  readonly #person: PersonLink;
  readonly #listener: SessionListener;
  /** This run's, then that of each run around it. */
  readonly #levels: RunWaiting[];
  readonly #outermost: RunWaiting;
  readonly #pauses: Pauses;
  readonly #resets: ResetWaits;
  readonly #askToRaise: (ending: Ending) => Promise<boolean>;
  #hasCommandEnded = false;

  constructor(account: Account, config: RunConfig, person: PersonLink, listener: SessionListener, outer?: RunWaiting) {
    [this.#account, this.#config, this.#person, this.#listener] = [account, config, person, listener];
    this.#levels = [this, ...(outer ? outer.#levels : [])];
    this.#outermost = outer ? outer.#outermost : this;
    this.#pauses = new Pauses(account, listener);
    this.#resets = new ResetWaits(account, this.#pauses, (alert) => this.#alert(alert));
    this.#askToRaise = askToRaise(account, (text, shortText) => this.ask(text, shortText));
  }

  /** Time in which it is paused, or waits for a person, is not idle time. */
  get isWaiting(): boolean {
    return this.openQuestions().length > 0 || this.#levels.some((level) => level.#pauses.isPaused);
  }

  get resetWait(): Promise<unknown> | undefined {
    return this.#resets.current;
  }

  get mayAskToRaise(): boolean {
    const { options, terminal } = this.#config;
    if (options.onLimit) return options.onLimit === 'ask';
    return terminal !== undefined && terminal === this.#outermost.#config.terminal;
  }

  waitsFor({ resetsAtMs = Infinity, usageLimitSinceMs }: Reset): boolean {
    if (this.#config.options.onLimit === 'wait') return true;
    if (!mayWaitForReset(this.#config) || usageLimitSinceMs === undefined) return false;
    return resetsAtMs - usageLimitSinceMs <= LOOP_WAITS_MS;
  }

  async waitForReset({ message }: Ending, cause: Required<WaitCause>): Promise<boolean> {
    return !this.#hasCommandEnded && this.#resets.wait(message, cause);
  }

  async askToRaise(ending: Ending): Promise<boolean> {
    return !this.#hasCommandEnded && this.#asksAtCap() && this.#askToRaise(ending);
  }

  /** A full-screen agent is paused meanwhile, and its screen shows `shortText`. */
  ask(text: string, shortText = text): OpenQuestion {
    const [runs, isOverAgent] = [this.#account.levels.map(({ id }) => id), this.#person.isFullScreen()];
    const { answer, withdraw } = this.#person.questions.ask(text, runs, this.#config.options.askTimeout, isOverAgent);
    this.#alert({ event: 'question', message: text });
    const note = { text: shortText, onAnswer: withdraw };
    return { answer: isOverAgent ? this.#outermost.#pauses.during(answer, note) : answer, withdraw };
  }

  openQuestions(): Question[] {
    return this.#person.questions.of(this.#account.id);
  }

  /** Ends a wait for a reset once a loop's launch has ended, since the calls that waited have ended with it. */
  async afterLaunch(): Promise<void> {
    if (!this.#resets.current) return;
    // Their connections must be seen to have closed, or they would begin another wait.
    await sleep(CLOSING_MS);
    await this.#resets.end(true);
  }

  /** Ends every wait. Resolves once the calls that were held have been refused, which closes the gate. */
  async afterCommand(): Promise<void> {
    this.#hasCommandEnded = true;
    const unanswered = this.openQuestions();
    for (const question of unanswered) question.settle(undefined);
    const resetWait = this.#resets.end(false);
    await resetWait;
    if (unanswered.length > 0 || resetWait) await new Promise(setImmediate);
  }

  /** By default a run asks if a person is working with a full-screen agent in it, on the outermost run's terminal. */
  #asksAtCap(): boolean {
    return this.mayAskToRaise && (this.#config.options.onLimit === 'ask' || this.#person.isFullScreen());
  }

  /** The owner of a run hears of the runs inside it too. */
  #alert(alert: Alert): void {
    for (const level of this.#levels) level.#listener({ type: 'alert', alert });
  }
}

import type { Account } from '../core/account/account.ts';
import type { Refusal } from '../core/account/admission.ts';
import { maySettleSlowly } from '../core/account/at-limit.ts';
import { isSuccess } from '../http/pass-through.ts';
import type { BufferedRequest, Client, Outbound, Transport } from '../http/transport.ts';
import { answer, NO_RETRY } from '../http/transport.ts';
import type { Format } from '../providers/format.ts';
import type { RequestKind } from '../providers/registry.ts';
import { classify } from '../providers/registry.ts';
import { type AdmittedCall, admit } from './admit.ts';
import { boundPrompt } from './bound.ts';
import type { CallObservers, CallWatcher } from './call-watcher.ts';
import type { MeterConfig } from './context.ts';
import { MeterContext } from './context.ts';
import type { QuotaTurn } from './quota.ts';
import { endpointOf, isFreeAfterAll, namesModel, readCall, readRequest, rememberCall, TurnedAway } from './read.ts';
import { BackgroundCalls } from './send/background.ts';
import { READ_ON_MS } from './send/in-flight.ts';
import { KeepAlive, receiveKeptBack } from './send/kept-back.ts';
import { ReplyGuard } from './send/reply-guard.ts';
import { receive, send } from './send/send.ts';
import { settle } from './settle/settle.ts';
import { forward, forwardUnknown } from './unmetered.ts';

/** What the proxy knows about a request that the request itself does not say. */
export interface Handling {
  isFree?: boolean;
  /** Its host may do other work too, so it is free unless it names a model. */
  mustNameModel?: boolean;
  /** Gets, while the call is out, a function that takes its charge off because it is counted elsewhere. */
  openCalls?: Set<() => void>;
  watcher?: CallWatcher;
  /** The client is another process, so nothing that it does is heard of before the next turn of the event loop. */
  isOverSocket?: boolean;
}

/** Takes one run's requests to model hosts. `#makeCall` is the whole path of a model call. */
export class Meter {
  readonly #context: MeterContext;
  readonly #background: BackgroundCalls;
  readonly #observers: CallObservers;

  constructor(account: Account, config: MeterConfig, transport: Transport, observers: CallObservers = {}) {
    this.#context = new MeterContext(account, config, transport);
    this.#background = new BackgroundCalls(this.#context);
    this.#observers = observers;
  }

  /** Answers the client, whatever happens. */
  async handle(outbound: Outbound, client: Client, handling: Handling = {}): Promise<void> {
    const { account } = this.#context;
    const at = endpointOf(outbound);
    const kind = classify(outbound.method, at);
    const refuse = (message: string, status?: number): void => {
      const response = kind.format.refusal(`budget: ${message}`);
      if (client.headersSent) client.destroy();
      else answer(client, { ...response, status: status ?? response.status }, NO_RETRY);
    };
    const watcher = kind.kind === 'model' ? this.#observers.watchCall?.(kind.format, outbound, at) : undefined;
    if (watcher) handling = { ...handling, watcher };
    let refusal: Refusal | undefined;
    try {
      const request = await readRequest(this.#context, outbound, at);
      const isOtherWork = handling.mustNameModel && kind.kind !== 'poll' && !namesModel(request);
      const isFree = handling.isFree || isOtherWork || (kind.kind === 'model' && isFreeAfterAll(kind.format, request));
      refusal = await this.#dispatch(isFree ? { kind: 'free', format: kind.format } : kind, request, client, handling);
    } catch (error) {
      if (error instanceof TurnedAway) {
        if (!client.destroyed) account.notice(error.code, error.message);
        if (!client.destroyed && kind.kind === 'model')
          account.noteFailure({ message: error.message, isLasting: true });
        if (!client.destroyed) watcher?.onRefused(error.code);
        return refuse(error.message, error.status);
      }
      // A call that cannot be metered is not sent, and the run cannot be trusted to go on.
      refusal = account.fail(error);
    }
    if (refusal) watcher?.onRefused(refusal.ending.reason);
    if (refusal) refuse(`${refusal.ending.reason}: ${refusal.ending.message}`);
  }

  async #dispatch(
    kind: RequestKind,
    request: BufferedRequest,
    client: Client,
    handling: Handling,
  ): Promise<Refusal | undefined> {
    if (kind.kind === 'model') return this.#makeCall(kind.format, request, client, handling);
    if (kind.kind === 'batch' || kind.kind === 'unknown')
      return forwardUnknown(this.#context, kind.kind, request, client);
    const polled = kind.kind === 'poll' && (await this.#background.poll(kind.id, request.outbound, client));
    if (!polled) await forward(this.#context.transport, request.outbound, client);
    return undefined;
  }

  async #makeCall(
    format: Format,
    request: BufferedRequest,
    client: Client,
    handling: Handling,
  ): Promise<Refusal | undefined> {
    const context = this.#context;
    const closed = context.account.closed();
    if (closed) return context.account.stop(closed);

    // 1. Read what the call asks for, and find its price.
    const call = readCall(context, format, request);
    handling.watcher?.onRead(call);

    // 2. Bound the size of its prompt.
    const bound = boundPrompt(call);
    this.#observers.onCall?.(call, bound);

    const keepAlive = new KeepAlive(() => context.shares.noteClientGaveUp());
    try {
      for (let isResent = false; ; isResent = true) {
        // A server of the run's own may be a router. Its reply is then only passed on, even if a share has cut it.
        const mayShare = !isResent && !handling.openCalls;

        // 3. Admit it: hold the most that it can spend, or refuse it.
        const admitted = await admit(context, call, bound, client, { isResent, mayShare });
        if (admitted.kind !== 'admitted') return admitted.kind === 'refused' ? admitted : undefined;
        if (handling.watcher) admitted.hold = handling.watcher.watchHold(admitted);
        const isAnswered = await this.#sendAndSettle(admitted, client, keepAlive, handling).finally(admitted.turn.end);
        if (isAnswered) return undefined;
      }
    } finally {
      keepAlive.stop();
    }
  }

  /** Resolves to false if the client has not been answered, because a share cut the reply or a usage limit is waited out. */
  async #sendAndSettle(
    admitted: AdmittedCall & { turn: QuotaTurn },
    client: Client,
    keepAlive: KeepAlive,
    handling: Handling,
  ): Promise<boolean> {
    const [context, { call, bound, hold, turn }] = [this.#context, admitted];

    // 4. Send it, and relay all of the reply but its end.
    const guard = new ReplyGuard(context, admitted);
    const exchange = await send(context, admitted);
    exchange.reply.then(
      (reply) => isSuccess(reply) && turn.noteReply(reply),
      () => {},
    );
    const waive = (): void => guard.waive();
    handling.openCalls?.add(waive);
    return context.inFlight.during(exchange, client, READ_ON_MS[call.request.stream ? 'stream' : 'plain'], async () => {
      if (!hold.isShare) keepAlive.stopAt(exchange.reply);
      const outcome = await (hold.isShare
        ? receiveKeptBack(context, exchange, guard, client, keepAlive)
        : receive(context, exchange, guard, client));
      handling.openCalls?.delete(waive);
      handling.watcher?.onOutcome(outcome);
      if (outcome.error) turn.noteReply(outcome.error.reply, outcome.error.body);
      const isAnswered = !(outcome.mustResend || turn.isKeptFromClient()) || guard.isWaived;
      // Where settling waits for nothing, it is over before the client's next call can be heard, and need not delay it.
      const settlesAtOnce = outcome.reply.final && !maySettleSlowly(context.account);
      const finishesFirst = isAnswered && settlesAtOnce && handling.isOverSocket;
      if (finishesFirst) outcome.finish();
      if (!guard.isWaived) {
        if (isAnswered) rememberCall(context, call, bound, outcome.reply);

        // 5. Settle the hold before the client can make its next call, which must meet the true balance.
        if (outcome.reply.pending) this.#background.add(outcome.reply, guard);
        else await settle(context, guard, outcome);
        context.wrapUp?.afterCall(call, isAnswered && outcome.reply.final, outcome.handedTools);
      }
      if (isAnswered && !finishesFirst) outcome.finish();
      return isAnswered;
    });
  }

  /** A WebSocket cannot be metered. That is worth a notice unless its client goes on over HTTP. */
  noteRefusedWebSocket(outbound: Pick<Outbound, 'target' | 'path'>): void {
    const at = endpointOf(outbound);
    if (classify('POST', at).format.fallsBackToHttp) return;
    this.#context.account.notice('websocket_refused', `A WebSocket to ${at.host} was refused: it cannot be metered.`);
  }

  /** Stops a run that was keeping its last call for a final answer, since no further call will come. */
  endWrapUp(): void {
    this.#context.wrapUp?.stopRun();
  }

  /** Resolves when every call is settled. Replies that are still out get a few seconds for their usage. */
  async drain(): Promise<void> {
    await this.#context.inFlight.drain();
    await this.#background.abandonAll();
  }

  /** Ends the calls that are still out, without waiting for their usage. */
  abortAll(): void {
    this.#context.inFlight.abortAll();
  }
}

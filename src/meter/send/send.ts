import { PassThrough, Readable } from 'node:stream';
import { explain } from '../../core/errors.ts';
import { badGateway, isSuccess, readError, unreachable } from '../../http/pass-through.ts';
import type { Client, Exchange, Inbound } from '../../http/transport.ts';
import { endToEnd, textOf, withBody } from '../../http/transport.ts';
import type { Reply, ToolCall } from '../../providers/format.ts';
import { editJson } from '../../providers/json/edit.ts';
import type { AdmittedCall } from '../admit.ts';
import type { MeterContext } from '../context.ts';
import { failedCharge } from '../settle/charge.ts';
import { editsUnder, type HostRules, INVALID_REQUEST, rulesAfter } from './rejected-edits.ts';
import { Relay } from './relay.ts';
import type { ReplyGuard } from './reply-guard.ts';
import type { Seen } from './seen-output.ts';

/** How a call that was sent has ended. */
export interface Outcome {
  /** `rejected` by an error status, `answered` in whole or in part, or with no reply: `unsent`, or maybe `lost`. */
  kind: 'unsent' | 'lost' | 'rejected' | 'answered';
  status?: number;
  /** The provider's error, if it `rejected` the call. Its body is a byte string, with no real key in it. */
  error?: { reply: Inbound; body: string | undefined };
  reply: Reply;
  /** What the reply showed, if it did not report its usage. */
  seen?: Seen;
  elapsedMs: number;
  /** The reply was broken off, by the provider or by us. */
  isBroken: boolean;
  /** The tool calls that reach the agent. */
  handedTools: ToolCall[];
  /** A share cut the reply, or the host rejected the share's output cap. The client has been given none of the reply. */
  mustResend?: boolean;
  /** Gives the client the end of the reply. */
  finish(): void;
}

/** A client that ignores the head of a reply, and gives its body to `stream`. */
export const clientOver = (stream: PassThrough): Client =>
  Object.assign(stream, { headersSent: false, writeHead() {}, flushHeaders() {} });

/** Stands for an agent that is not there, so that a reply is read and handed to nobody. */
export const noClient = (): Client => clientOver(new PassThrough().destroy());

/** Sends an admitted call with its edits, and again without one that the provider rejects. */
export async function send(context: MeterContext, admitted: AdmittedCall): Promise<Exchange> {
  const { account, transport, hostRules } = context;
  const { call, hold } = admitted;
  const known = hostRules.get(admitted);
  const sendUnder = (rules: HostRules): Exchange => {
    const edits = editsUnder(rules, admitted);
    context.wrapUp?.beforeSending(
      call,
      edits.filter((edit) => admitted.edits.includes(edit)),
    );
    return transport.send(edits.length > 0 ? withBody(call.outbound, editJson(textOf(call), edits)) : call.outbound);
  };
  let latest: Exchange;
  let isAborted = false;
  try {
    hold.markSent(call.model);
    latest = sendUnder(known);
  } catch (error) {
    await hold.settle(failedCharge(call));
    throw error;
  }
  if (admitted.outputCap === undefined && admitted.edits.length === 0) return latest;

  const replyUnder = async (rules: HostRules): Promise<Inbound> => {
    const inbound = await latest.reply;
    if (isSuccess(inbound) && rules !== known) {
      hostRules.keep(admitted, rules);
      account.notice('edit_rejected', `${call.at.host} rejected a change to a call, which was sent again without it.`);
    }
    if (!INVALID_REQUEST.includes(inbound.status)) return inbound;
    const { text = '' } = await readError(inbound, transport.scrub);
    const next = isAborted ? undefined : rulesAfter(text, rules, admitted);
    const headers = endToEnd(inbound.headers, 'content-encoding');
    if (!next) return { status: inbound.status, headers, body: Readable.from([Buffer.from(text, 'latin1')]) };
    latest = sendUnder(next);
    return replyUnder(next);
  };
  const abort = (): void => {
    isAborted = true;
    latest.abort();
  };
  return { reply: replyUnder(known), abort, mayHaveArrived: () => latest.mayHaveArrived() };
}

/** Waits for the provider's reply, and passes it on up to its end. It never throws. */
export async function receive(
  { account, transport }: MeterContext,
  exchange: Exchange,
  guard: ReplyGuard,
  client: Client,
): Promise<Outcome> {
  const sentAt = account.now();
  const relay = new Relay(guard, client);
  const outcome = (kind: Outcome['kind'], finish: () => void, status?: number): Outcome => {
    const { reply, isBroken } = relay;
    const seen = reply.final ? undefined : relay.seen();
    const handedTools = client.destroyed || isBroken ? [] : reply.toolCalls.slice(0, guard.toolsAdmitted);
    return { kind, status, reply, seen, isBroken, handedTools, finish, elapsedMs: account.now() - sentAt };
  };
  let inbound: Inbound;
  try {
    inbound = await exchange.reply;
    if (!isSuccess(inbound)) {
      const error = await readError(inbound, transport.scrub).catch(() => undefined);
      const passOn = (): unknown => (error && !client.headersSent ? error.passOn(client) : client.destroy());
      return { error: { reply: inbound, body: error?.text }, ...outcome('rejected', passOn, inbound.status) };
    }
  } catch (error) {
    const message = unreachable(guard.admitted.call.outbound.target, error);
    if (!client.destroyed) account.notice('upstream_failed', `${message}.`);
    return outcome(exchange.mayHaveArrived() ? 'lost' : 'unsent', () =>
      client.headersSent ? client.destroy() : badGateway(client, message),
    );
  }
  // The relay deals with a reply that breaks off, so what it throws is a fault of our own.
  await relay.run(inbound).catch((error) => account.fail(`budget could not read a reply: ${explain(error)}`));
  return outcome('answered', () => relay.finish(), inbound.status);
}

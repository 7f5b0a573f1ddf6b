import type { Readable } from 'node:stream';
import { chunksOf, hasArrivedWhole, LARGEST_BODY_BYTES } from '../../http/body.ts';
import type { Client, Inbound } from '../../http/transport.ts';
import { endToEnd } from '../../http/transport.ts';
import { checkFigures } from '../../providers/figures.ts';
import type { Reader } from '../../providers/format.ts';
import { Reply } from '../../providers/format.ts';
import type { Framing } from '../../providers/framing.ts';
import type { Json } from '../../providers/json/bytes.ts';
import type { ModelCall } from '../call.ts';
import type { ReplyGuard } from './reply-guard.ts';
import type { Seen } from './seen-output.ts';
import { SeenOutput } from './seen-output.ts';

/** Waits until a slow client has caught up or gone, so that nothing piles up in memory. */
const drained = (client: Client): Promise<void> =>
  new Promise((resolve) => {
    const done = (): void => {
      client.off('drain', done).off('close', done);
      resolve();
    };
    client.on('drain', done).on('close', done);
  });

/** Passes a successful reply on as it comes, reading its usage and withholding tool calls that are refused. */
export class Relay {
  readonly reply = new Reply();
  /** The reply was broken off, by the provider or by us. */
  isBroken = false;
  readonly #call: ModelCall;
  readonly #guard: ReplyGuard;
  readonly #client: Client;
  readonly #reader: Reader;
  #framing: Framing | undefined;
  #seenOutput: SeenOutput | undefined;
  #head: Omit<Inbound, 'body'> | undefined;
  #allowedTools = 0;
  #isWithholding = false;
  #unsent = '';

  constructor(guard: ReplyGuard, client: Client) {
    [this.#call, this.#guard, this.#client] = [guard.admitted.call, guard, client];
    this.#reader = this.#call.format.reader(this.reply, this.#call.request);
  }

  /** Relays all but the end, which is left to {@link finish}, since a call may have to be settled first. */
  async run({ status, headers, body }: Inbound): Promise<void> {
    const { reply } = this;
    this.#head = { status, headers: endToEnd(headers, 'content-encoding', 'content-length') };
    // A reply that is all here goes out in one write. Any other gets its head at once.
    const sendHead = (): unknown => this.#writeHead() && this.#client.flushHeaders();
    const flush = hasArrivedWhole(body) ? undefined : setImmediate(sendHead);
    this.isBroken = true;
    try {
      this.isBroken = !(await this.#relayChunks(body, headers['content-encoding']));
    } finally {
      clearImmediate(flush);
      if (this.isBroken) body.destroy();
    }
    const rest = this.#framing?.rest;
    if (this.#framing && rest && rest.length <= LARGEST_BODY_BYTES) await this.#pass(this.#framing, [rest]);
    reply.final ||= reply.isRunningCount && !this.isBroken && reply.usage.some((usage) => usage.output > 0);
    checkFigures(reply, this.#call.maxOutputTokens > 0);
  }

  seen(): Seen | undefined {
    return this.#seenOutput?.total();
  }

  finish(): void {
    const client = this.#client;
    if (client.destroyed) return;
    if (this.#head && !this.isBroken && this.#unsent)
      this.#head.headers['content-length'] = String(this.#unsent.length);
    this.#writeHead();
    // The client must see a broken reply as broken, after the part that did come.
    if (this.isBroken) client.write(this.#unsent, 'latin1', () => setImmediate(() => client.destroy()));
    else client.end(this.#unsent, 'latin1');
  }

  /** Returns whether the reply came to its end. */
  async #relayChunks(body: Readable, encoding: string | undefined): Promise<boolean> {
    const next = chunksOf(body, encoding);
    for (;;) {
      const chunk = await next();
      if (typeof chunk === 'string') return chunk === 'ended';
      this.#guard.onTraffic();
      await this.#take(chunk.toString('latin1'));
      if (this.#guard.hasPassedCap(this.reply) || (this.#framing?.rest.length ?? 0) > LARGEST_BODY_BYTES) return false;
      // The last chunk goes out with the end, in one write.
      if (!encoding && hasArrivedWhole(body) && body.readableLength === 0) {
        // A stream ends, and frees its connection, only when it is read past its last byte.
        body.read();
        return true;
      }
      const text = this.#unsent;
      this.#unsent = '';
      if (!text || this.#client.destroyed) continue;
      this.#writeHead();
      if (!this.#client.write(text, 'latin1')) await drained(this.#client);
    }
  }

  /** Returns whether it was still to be written. */
  #writeHead(): boolean {
    if (!this.#head || this.#client.destroyed || this.#client.headersSent) return false;
    this.#client.writeHead(this.#head.status, this.#head.headers);
    this.#head = undefined;
    return true;
  }

  async #take(chunk: string): Promise<void> {
    // Some hosts keep a slow plain reply alive with white space, which has to get through at once.
    const start = this.#framing ? 0 : chunk.search(/[^ \t\r\n]|$/);
    this.#unsent += chunk.slice(0, start);
    if (start === chunk.length) return;
    const newFraming = (): Framing => this.#call.format.framing(chunk.charAt(start), this.#call.request);
    this.#framing ??= newFraming();
    this.#seenOutput ??= new SeenOutput(newFraming(), this.#reader);
    const text = chunk.slice(start);
    this.#seenOutput.add(text);
    const filter = this.#eventFilter();
    const { skipped = '', left = text } = (filter && this.#framing.skipUnwanted?.(text, filter)) ?? {};
    this.#unsent += skipped;
    await this.#pass(this.#framing, this.#framing.split(left));
  }

  /** Matches the events that have to be read. Undefined while all of them do. */
  #eventFilter(): RegExp | undefined {
    return this.#isWithholding || this.#guard.countsOutputText ? undefined : this.#call.format.eventFilter;
  }

  async #pass(framing: Framing, frames: string[]): Promise<void> {
    const [guard, reader, { toolCalls }] = [this.#guard, this.#reader, this.reply];
    const { request, isSigned } = this.#call;
    for (const frame of frames) {
      const event: Json = framing.parse(frame, this.#eventFilter());
      if (typeof event !== 'object' || event === null) {
        this.#unsent += frame;
        continue;
      }
      reader.see(event);
      if (guard.countsOutputText) guard.onText(reader.writtenText(event));
      while (!this.#isWithholding && this.#allowedTools < toolCalls.length) {
        // A tool call that reaches no agent is not counted.
        const name = String(toolCalls[this.#allowedTools]?.name);
        if (!this.#client.destroyed && (await guard.admitTool(name, this.#allowedTools))) this.#allowedTools++;
        else this.#isWithholding = true;
      }
      // The client did not ask for the usage: we did.
      if (request.askForUsage && !isSigned && reader.isUsageOnly?.(event)) continue;
      if (!this.#isWithholding) this.#unsent += frame;
      else if (reader.withhold(event, this.#allowedTools)) this.#unsent += framing.build(frame, event);
    }
  }
}

import { BoundedMap } from '../../core/bounded-map.ts';
import { type Format, type ParsedRequest, promptOf, type Reply } from '../../providers/format.ts';
import type { Json } from '../../providers/json/bytes.ts';
import type { ModelCall } from '../call.ts';

const MOST_CONVERSATIONS = 64;
const MOST_BYTES = 64 * 1024 * 1024;

/** The latest call of a conversation, with what the provider counted for it. */
export interface Earlier {
  serial: number;
  format: Format;
  request: ParsedRequest;
  bytes: number;
  prompt: number;
  uncached: number;
  output: number;
  hasFiles: boolean;
}

/** What a provider keeps of a call, for later calls to refer to. */
export interface Stored extends Pick<ParsedRequest, 'model' | 'openEnded' | 'uncappable'> {
  tokens: number;
}

/** How a request differs from the earlier call that it most resembles. */
export interface Difference {
  earlier?: Earlier;
  /** The earlier call's messages are all still there. */
  isFollowUp: boolean;
  /** Positions of the messages that are new or changed. */
  newMessages: number[];
  /** The parts of the prompt outside its messages that are new or changed, by key. */
  changedFields: [string, Json][];
}

/** Deep equality but for cache markers, which move from call to call. */
export function same(a: Json, b: Json, markerKey?: string): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (Array.isArray(a)) {
    if (a.length !== b.length) return false;
    for (let i = 0; i < a.length; i++) if (!same(a[i], b[i], markerKey)) return false;
    return true;
  }
  // Most messages that differ do so here, which saves a look at their other keys.
  if (typeof a.content === 'string' && a.content !== b.content) return false;
  for (const key in a) if (key !== markerKey && !same(a[key], b[key], markerKey)) return false;
  for (const key in b) if (key !== markerKey && a[key] === undefined) return false;
  return true;
}

function sharedPrefix(a: Json[], b: Json[], markerKey?: string): number {
  let length = 0;
  while (length < a.length && length < b.length && same(a[length], b[length], markerKey)) length++;
  return length;
}

function changedFieldsOf(
  { prompt, messages }: ParsedRequest,
  before: Json,
  markerKey?: string,
): Difference['changedFields'] {
  const changedFields: Difference['changedFields'] = [];
  for (const key in prompt) {
    const [now, then] = [prompt[key], before[key]];
    if (now === messages) continue;
    if (!Array.isArray(now) || !Array.isArray(then)) {
      if (!same(now, then, markerKey)) changedFields.push([key, now]);
    } else for (const [i, item] of now.entries()) if (!same(item, then[i], markerKey)) changedFields.push([key, item]);
  }
  return changedFields;
}

/** Remembers recent calls, so that the next one can be bounded by what it adds. */
export class Conversations {
  /** Newest first. */
  readonly #known: Earlier[] = [];
  #bytes = 0;
  #calls = 0;
  /** By the id of the reply. */
  readonly stored = new BoundedMap<string, Stored>(10_000);

  get known(): readonly Earlier[] {
    return this.#known;
  }

  compare(format: Format, request: ParsedRequest): Difference {
    const [{ messages }, markerKey] = [request, format.cache?.markerKey];
    let [earlier, shared, isFollowUp]: [Earlier | undefined, number, boolean] = [undefined, -1, false];
    for (const known of this.#known) {
      if (known.format !== format || known.request.model !== request.model) continue;
      const length = sharedPrefix(known.request.messages, messages, markerKey);
      if (length > shared) [earlier, shared] = [known, length];
      isFollowUp = length > 0 && length === known.request.messages.length && known === earlier;
      if (isFollowUp) break;
    }
    const before = earlier?.request.messages ?? [];
    const newMessages: number[] = [];
    for (let i = Math.max(shared, 0); i < messages.length; i++)
      if (!same(messages[i], before[i], markerKey)) newMessages.push(i);
    // Some clients respell the message that held the cache marker.
    isFollowUp ||= shared > 0 && shared === before.length - 1 && messages.length > before.length;
    return {
      earlier,
      isFollowUp,
      newMessages,
      changedFields: changedFieldsOf(request, earlier?.request.prompt ?? {}, markerKey),
    };
  }

  remember(call: ModelCall, hasFiles: boolean, reply: Reply): void {
    const [{ format, request }, { earlier, isFollowUp }, bytes] = [call, call.difference, call.bytes.length];
    const latest: Earlier = {
      serial: this.#calls++,
      format,
      request,
      bytes,
      hasFiles,
      prompt: 0,
      uncached: 0,
      output: 0,
    };
    for (const usage of reply.usage) {
      latest.prompt += promptOf(usage);
      latest.uncached += usage.input;
      latest.output += usage.output;
    }
    const { model, openEnded, uncappable } = request;
    if (reply.id) this.stored.set(reply.id, { tokens: latest.prompt + latest.output, model, openEnded, uncappable });
    // A count that covers stored state, or no prompt at all, says nothing about the messages.
    if (request.state || latest.prompt === 0) return;
    const replaced = isFollowUp && earlier ? this.#known.indexOf(earlier) : -1;
    if (replaced >= 0) this.#bytes -= this.#known.splice(replaced, 1)[0]?.bytes ?? 0;
    this.#known.unshift(latest);
    this.#bytes += bytes;
    while (this.#known.length > MOST_CONVERSATIONS || (this.#bytes > MOST_BYTES && this.#known.length > 1)) {
      this.#bytes -= this.#known.pop()?.bytes ?? 0;
    }
  }
}

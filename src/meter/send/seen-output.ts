import type { Reader } from '../../providers/format.ts';
import type { Framing } from '../../providers/framing.ts';
import type { Json } from '../../providers/json/bytes.ts';
import { beginsOutput, reportsError } from '../../providers/reply-errors.ts';

/** A reply is kept unread up to this size. */
const MOST_UNREAD_BYTES = 256 * 1024;

/** What a reply showed of the model's work, which stands in for usage that never came. */
export interface Seen {
  /** The bytes of text in a stream's events, and all the bytes of anything that is no such event. */
  bytes: number;
  hasOutput: boolean;
  hasError: boolean;
}

/** Keeps a reply's text, and reads it only when asked: most replies report their usage and never need it. */
export class SeenOutput {
  readonly #seen: Seen = { bytes: 0, hasOutput: false, hasError: false };
  readonly #framing: Framing;
  readonly #reader: Reader;
  #unread = '';

  /** `framing` is a new one, for this alone. */
  constructor(framing: Framing, reader: Reader) {
    [this.#framing, this.#reader] = [framing, reader];
  }

  add(chunk: string): void {
    this.#unread += chunk;
    if (this.#unread.length > MOST_UNREAD_BYTES) this.#readFrames();
  }

  /** Call it once, when the reply is over. A plain reply, or a frame that was cut off, counts with all its bytes. */
  total(): Seen {
    this.#readFrames();
    const { rest } = this.#framing;
    this.#readEvent(this.#framing.parse(rest));
    return { ...this.#seen, bytes: this.#seen.bytes + rest.length };
  }

  #readFrames(): void {
    for (const frame of this.#framing.split(this.#unread)) this.#readEvent(this.#framing.parse(frame));
    this.#unread = '';
  }

  #readEvent(event: Json): void {
    if (typeof event !== 'object' || event === null) return;
    const [seen, text] = [this.#seen, this.#reader.writtenText(event)];
    if (typeof text === 'string') seen.bytes += text.length;
    seen.hasOutput ||= seen.bytes > 0 || beginsOutput(event);
    seen.hasError ||= reportsError(event);
  }
}

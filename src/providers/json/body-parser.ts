import { isObject, type Json, parseBytes } from './bytes.ts';
import { type Member, membersOf } from './edit.ts';
import { flawIn } from './flaws.ts';

/** Below this, parsing is quicker than remembering. */
const SMALLEST_BYTES = 32 * 1024;
const MOST_BODIES = 16;
const MOST_BYTES = 64 * 1024 * 1024;
/** Clients move cache markers among the last few messages. */
const UNSETTLED = 3;

/** A point in a body's longest list. A body that has the same bytes up to there has the same items too. */
interface Checkpoint {
  key: string;
  /** The offset of the list's bracket. */
  open: number;
  /** The offset of the first item after the `count` settled ones. */
  offset: number;
  count: number;
}

export interface Parsed {
  body: Json;
  /** It asks for a cache that lasts an hour or more. */
  cachesLong: boolean;
  /** Why it must not be read any further. */
  flaw?: string;
}

interface Known extends Parsed {
  bytes: Buffer;
  /** The top-level members of the text that was parsed. */
  members: Member[];
  /** Null if it has none. It is looked for only once another body begins alike. */
  checkpoint?: Checkpoint | null;
}

const startAlike = (a: Buffer, b: Buffer, length: number): boolean =>
  a.length >= length && a.compare(b, 0, length, 0, length) === 0;

/** `text` is a body without the items before `from`, or a whole one. */
function findCheckpoint(text: string, members: Member[], from?: Checkpoint): Checkpoint | null {
  const lists = members.filter(({ valueStart }) => (from ? valueStart === from.open : text[valueStart] === '['));
  const [list] = lists.sort((a, b) => b.end - b.valueStart - (a.end - a.valueStart));
  // Of two equal keys, the later one wins.
  if (!list || list !== members.findLast(({ key }) => key === list.key)) return null;
  const items = membersOf(text, list.valueStart);
  const settled = Math.max(0, items.length - UNSETTLED);
  const start = items[settled]?.start;
  if (start === undefined) return null;
  const removed = from ? from.offset - from.open - 1 : 0;
  return { key: String(list.key), open: list.valueStart, offset: start + removed, count: settled + (from?.count ?? 0) };
}

/** Parses requests. An agent sends its whole history every turn, so only what is new in it is parsed again. */
export class BodyParser {
  /** Newest first. */
  #known: Known[] = [];

  /** Undefined unless the bytes are a JSON object. Results share their parts, and must not be changed. */
  parse(bytes: Buffer, longCache?: RegExp): Parsed | undefined {
    const isLarge = bytes.length >= SMALLEST_BYTES;
    const earlier = isLarge ? this.#known.find((known) => continues(bytes, known)) : undefined;
    const parsed =
      (earlier && parseRest(bytes, earlier, longCache)) ?? parseText(bytes, bytes.toString('latin1'), longCache);
    if (!parsed || !isLarge || parsed.flaw) return parsed;
    let total = bytes.length;
    const kept = this.#known.filter((known) => known !== earlier && (total += known.bytes.length) < MOST_BYTES);
    this.#known = [parsed, ...kept.slice(0, MOST_BODIES - 1)];
    return parsed;
  }
}

function continues(bytes: Buffer, known: Known): boolean {
  if (known.checkpoint === undefined && startAlike(bytes, known.bytes, known.bytes.length >> 1)) {
    known.checkpoint = findCheckpoint(known.bytes.toString('latin1'), known.members);
  }
  return Boolean(known.checkpoint && startAlike(bytes, known.bytes, known.checkpoint.offset));
}

function parseText(bytes: Buffer, text: string, longCache?: RegExp): Known | undefined {
  const body = parseBytes(text);
  if (!isObject(body)) return undefined;
  const members = membersOf(text, text.indexOf('{'));
  return { bytes, body, members, cachesLong: longCache?.test(text) === true, flaw: flawIn(text, body, members) };
}

function parseRest(bytes: Buffer, earlier: Known, longCache?: RegExp): Known | undefined {
  const from = earlier.checkpoint as Checkpoint;
  const text = bytes.toString('latin1', 0, from.open + 1) + bytes.toString('latin1', from.offset);
  const parsed = parseText(bytes, text, longCache);
  const checkpoint = parsed && findCheckpoint(text, parsed.members, from);
  const settled = earlier.body[from.key];
  if (!parsed || !checkpoint || !Array.isArray(settled)) return undefined;
  parsed.body[from.key] = settled.slice(0, from.count).concat(parsed.body[from.key]);
  return Object.assign(parsed, { checkpoint, cachesLong: parsed.cachesLong || earlier.cachesLong });
}

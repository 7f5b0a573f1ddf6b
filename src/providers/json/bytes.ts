// Bodies are handled as byte strings: one character a byte, as `latin1` decodes them. That is several
// times faster than UTF-8, makes `length` a size in bytes, and lets an edit keep every other byte.

// biome-ignore lint/suspicious/noExplicitAny: a provider's JSON has no shape that can be trusted
export type Json = any;

export const toBytes = (text: string): string => Buffer.from(text).toString('latin1');
export const fromBytes = (bytes: string): string => Buffer.from(bytes, 'latin1').toString();

const WIDE_ESCAPE = /\\u(?!00[0-7])/;
const ESCAPES = /\\\\|(?:\\u(?!00[0-7])[0-9a-fA-F]{4}){1,512}(?:\\u[dD][c-fC-F][0-9a-fA-F]{2})?/g;

/** Parses JSON so that every string in the result is a byte string too. Undefined if it is malformed. */
export function parseBytes(text: string): Json {
  const spellOut = (match: string): string => (match === '\\\\' ? match : toBytes(JSON.parse(`"${match}"`)));
  try {
    return JSON.parse(WIDE_ESCAPE.test(text) ? text.replace(ESCAPES, spellOut) : text);
  } catch {
    return undefined;
  }
}

export const list = (value: Json): Json[] => (Array.isArray(value) ? value : []);
export const count = (value: Json): number => (Number.isFinite(value) && value > 0 ? Math.ceil(value) : 0);
export const text = (value: Json): string | undefined => (typeof value === 'string' && value ? value : undefined);
export const isObject = (value: Json): boolean => typeof value === 'object' && value !== null && !Array.isArray(value);

/** Calls `visit` on every object in `value`, and looks inside those for which it returns nothing. */
export function walk(value: Json, visit: (node: Json) => unknown): void {
  if (typeof value !== 'object' || value === null) return;
  if (Array.isArray(value)) for (const item of value) walk(item, visit);
  else if (!visit(value)) for (const key in value) walk(value[key], visit);
}

const STRUCTURE = /["[\]{}]/g;
/** The inside of a string, up to a number of escapes that keeps the pattern's stack small. */
const STRING_PART = /[^"\\]*(?:\\.[^"\\]*){0,1000}/sy;

/** Whether an odd number of backslashes stands right before `at`, counting none before `from`. */
export function isEscaped(text: string, at: number, from = 0): boolean {
  let before = at;
  while (before > from && text.charCodeAt(before - 1) === 0x5c) before--;
  return (at - before) % 2 === 1;
}

/** The index of the first quote from `at` on that is not escaped, or -1. No escape may begin before `at`. */
function closingQuote(piece: string, at: number): number {
  const first = piece.indexOf('"', at);
  if (first < 0 || piece[first - 1] !== '\\') return first;
  for (STRING_PART.lastIndex = at; STRING_PART.test(piece); ) {
    if (piece[STRING_PART.lastIndex] === '"') return STRING_PART.lastIndex;
    if (STRING_PART.lastIndex >= piece.length - 1) break;
  }
  return -1;
}

/** Where a JSON string, object or array ends, found across any number of pieces. */
export class JsonScanner {
  #depth = 0;
  #inString = false;
  #escaped = false;

  /** The index just past the value that is open or starts at `from`, or -1 if `piece` ends first. */
  end(piece: string, from: number): number {
    let at = this.#escaped ? from + 1 : from;
    this.#escaped = false;
    do {
      if (this.#inString) {
        const quote = closingQuote(piece, at);
        this.#escaped = quote < 0 && isEscaped(piece, piece.length, at);
        if (quote < 0) return -1;
        this.#inString = false;
        at = quote + 1;
      } else {
        STRUCTURE.lastIndex = at;
        if (!STRUCTURE.test(piece)) return -1;
        at = STRUCTURE.lastIndex;
        const mark = piece[at - 1];
        if (mark === '"') this.#inString = true;
        else this.#depth += mark === '{' || mark === '[' ? 1 : -1;
      }
    } while (this.#inString || this.#depth > 0);
    return at;
  }
}

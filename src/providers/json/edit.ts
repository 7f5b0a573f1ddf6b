import { type Json, JsonScanner } from './bytes.ts';

/** Sets one value. An index at the end of an array appends. */
export interface Edit {
  path: (string | number)[];
  value: Json;
  /** The value goes in before the item at that index, and does not replace it. */
  inserts?: true;
}

export interface Member {
  key: string | number;
  start: number;
  valueStart: number;
  end: number;
}

function skip(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : at;
}

const valueEnd = (text: string, at: number): number =>
  '"{['.includes(text.charAt(at)) ? new JsonScanner().end(text, at) : skip(/[^\s,\]}]+/y, text, at);

/** The members of the well-formed object or array that opens at `open`. */
export function membersOf(text: string, open: number): Member[] {
  const found: Member[] = [];
  for (let start = skip(/\s*/y, text, open + 1); !']}'.includes(text.charAt(start)); ) {
    const keyEnd = text[open] === '{' ? valueEnd(text, start) : start;
    const valueStart = skip(/[\s:]*/y, text, keyEnd);
    const end = valueEnd(text, valueStart);
    found.push({ key: keyEnd > start ? JSON.parse(text.slice(start, keyEnd)) : found.length, start, valueStart, end });
    start = skip(/[\s,]*/y, text, end);
  }
  return found;
}

const nest = (path: Edit['path'], value: Json): string =>
  JSON.stringify(path.reduceRight((inner, key) => (typeof key === 'number' ? [inner] : { [key]: inner }), value));

/** A letter or an underscore that is written as an escape, with which any key can be spelled in another way. */
const ESCAPED_LETTER = /\\u00[4-7]/;

function apply(text: string, at: number, path: Edit['path'], edit: Edit): string {
  const [[key, ...rest], { value }] = [path, edit];
  if (key === undefined || text[at] !== (typeof key === 'number' ? '[' : '{')) {
    return text.slice(0, at) + nest(path, value) + text.slice(valueEnd(text, at));
  }
  // Most edits add a key that appears nowhere, which needs no scan of a long prompt.
  const isNew = typeof key === 'string' && !text.includes(key, at) && !ESCAPED_LETTER.test(text);
  const found = isNew ? [] : membersOf(text, at);
  const matches = found.filter((each) => each.key === key);
  const before = edit.inserts && rest.length === 0 ? matches[0]?.start : undefined;
  if (before !== undefined) return `${text.slice(0, before)}${nest(rest, value)},${text.slice(before)}`;
  // Servers differ in which of two equal keys they take.
  if (matches.length > 0)
    return matches.reduceRight((edited, each) => apply(edited, each.valueStart, rest, edit), text);
  const entry = (typeof key === 'string' ? `"${key}":` : '') + nest(rest, value);
  const last = found.at(-1);
  if (last) return `${text.slice(0, last.end)},${entry}${text.slice(last.end)}`;
  const comma = ']}'.includes(text.charAt(skip(/\s*/y, text, at + 1))) ? '' : ',';
  return text.slice(0, at + 1) + entry + comma + text.slice(at + 1);
}

/**
 * Changes values in well-formed JSON and keeps every other byte. Writing a parsed request out again
 * would round large integers and reorder numeric keys, which also breaks a prompt cache.
 */
export function editJson(text: string, edits: Edit[]): string {
  return edits.reduce((edited, edit) => apply(edited, edited.indexOf('{'), edit.path, edit), text);
}

/** The members of a JSON object that `keys` names, as they were written, without the braces. */
export function pickJson(text: string, keys: readonly string[]): string {
  return membersOf(text, text.indexOf('{'))
    .filter(({ key }) => keys.includes(key as string))
    .map(({ start, end }) => text.slice(start, end))
    .join(',');
}

// Well-formed JSON that the meter cannot be sure to read as the provider will.

import type { Json } from './bytes.ts';
import { type Member, membersOf } from './edit.ts';

/** Far deeper than any schema, and far from where a recursive reader runs out of stack. */
const DEEPEST = 500;
/** The objects that hold a call's settings. What stands elsewhere is prompt, which its bytes bound. */
const SETTINGS = /(?:config|options|args|fields)$|^(?:request|thinking|reasoning|anthropic|openai|gateway)$/;

function isDeeperThan(value: Json, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (levels === 0) return true;
  if (Array.isArray(value)) return value.some((item) => isDeeperThan(item, levels - 1));
  for (const key in value) if (isDeeperThan(value[key], levels - 1)) return true;
  return false;
}

/** Servers differ in which of two such keys they take, and some ignore a key's case or its underscores. */
function conflictingKey(text: string, members: Member[]): string | undefined {
  const seen = new Map<string, string>();
  for (const { key, start, valueStart, end } of members) {
    const [name, member] = [String(key).toLowerCase().replace(/\B_/g, ''), text.slice(start, end)];
    if ((seen.get(name) ?? member) !== member) return String(key);
    seen.set(name, member);
    const inner =
      text[valueStart] === '{' && SETTINGS.test(name) ? conflictingKey(text, membersOf(text, valueStart)) : undefined;
    if (inner !== undefined) return inner;
  }
  return undefined;
}

/** Says what is wrong with a request's body, if anything is. `body` is `text`, parsed, and `members` are its own. */
export function flawIn(text: string, body: Json, members: Member[]): string | undefined {
  if (isDeeperThan(body, DEEPEST)) return `its JSON is more than ${DEEPEST} levels deep`;
  const key = conflictingKey(text, members);
  return key === undefined ? undefined : `it sets ${JSON.stringify(key.slice(0, 60))} twice, in different ways`;
}

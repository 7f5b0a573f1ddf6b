// Each field reads one value and describes it, so the checks and the JSON Schema cannot drift apart.
import { UserError } from '../core/errors.ts';
import { plainSpelling, suggest } from '../core/names.ts';
import { parseAmount, parseCap, type Unit } from '../core/units.ts';

export interface Field<Value> {
  /** `place` names where the value stood, for the error. */
  parse(value: unknown, place: string): Value;
  schema: Record<string, unknown>;
  isList?: true;
}

export type ValueOf<F> = F extends Field<infer Value> ? Value : never;
export type Shape<Fields> = { [Key in keyof Fields]?: ValueOf<Fields[Key]> };

export function wrong(place: string, value: unknown, expected: string, hint: string): UserError {
  if (value === null || value === '') return new UserError(`${place} is empty.`, { hint });
  const shown = Array.isArray(value) ? 'a list' : typeof value === 'object' ? 'an object' : JSON.stringify(value);
  return new UserError(`${place} is ${String(shown).slice(0, 80)}, which is not ${expected}.`, { hint });
}

export const described = <Value>(description: string, field: Field<Value>): Field<Value> => ({
  ...field,
  schema: { description, ...field.schema },
});

const AMOUNT_SCHEMA = {
  anyOf: [
    { type: 'number', minimum: 0 },
    { type: 'string', minLength: 1 },
  ],
};

export const amount = (unit: Unit): Field<number> => ({
  parse: (value, place) => parseAmount(value, unit, place),
  schema: AMOUNT_SCHEMA,
});

export const cap = (unit: Unit): Field<number> => ({
  parse: (value, place) => parseCap(value, unit, place),
  schema: AMOUNT_SCHEMA,
});

/** Text, which `convert` may check and turn into something else. */
export const textAs = <Value>(convert: (text: string, place: string) => Value): Field<Value> => ({
  parse(value, place) {
    if (typeof value === 'string' && value.trim()) return convert(value.trim(), place);
    throw wrong(place, value, 'text', 'Give it a value in quotes, or leave it out.');
  },
  schema: { type: 'string', minLength: 1 },
});

export const text: Field<string> = textAs((value) => value);

const asWord = (value: unknown): string => (typeof value === 'object' ? '' : String(value).trim().toLowerCase());

export const choice = <const Word extends string>(...words: Word[]): Field<Word> => ({
  parse(value, place) {
    const word = words.find((each) => each === asWord(value));
    if (word) return word;
    throw wrong(place, value, 'a known choice', `Use one of: ${words.join(', ')}.`);
  },
  schema: { enum: words },
});

export const yesNo: Field<boolean> = {
  parse(value, place) {
    if (/^(?:true|yes|on)$/.test(asWord(value))) return true;
    if (/^(?:false|no|off)$/.test(asWord(value))) return false;
    throw wrong(place, value, 'true or false', 'Write true or false.');
  },
  schema: { type: 'boolean' },
};

/** A list. One item alone is a list of one, and commas separate items too. */
export const listOf = <Item>(item: Field<Item>): Field<Item[]> => ({
  parse: (value, place) =>
    [value]
      .flat()
      .flatMap((each) => (typeof each === 'string' ? each.split(',') : [each]))
      .map((each) => item.parse(each, place)),
  isList: true,
  schema: { anyOf: [{ type: 'array', items: item.schema }, item.schema] },
});

const inside = (place: string, key: string): string => (place.endsWith(':') ? `${place} ${key}` : `${place}.${key}`);

function entriesOf(value: unknown, place: string): [string, unknown][] {
  if (typeof value === 'object' && value !== null && !Array.isArray(value)) return Object.entries(value);
  throw wrong(place.replace(/:$/, ''), value, 'a set of keys and values', 'Write { "key": value }, or leave it out.');
}

/** An object whose keys are the user's own names. */
export const mapOf = <Value>(field: Field<Value>): Field<Record<string, Value>> => ({
  parse: (value, place) =>
    Object.fromEntries(entriesOf(value, place).map(([key, each]) => [key, field.parse(each, inside(place, key))])),
  schema: { type: 'object', additionalProperties: field.schema },
});

interface ObjectRules<Key> {
  required?: Key[];
  /** A better next step than the nearest name, for a key that belongs elsewhere. */
  misplaced?(key: string): string | undefined;
}

/** An object with known keys, in camel, kebab or snake case. */
export function object<Fields extends Record<string, Field<unknown>>, Needed extends keyof Fields & string = never>(
  fields: Fields,
  { required = [], misplaced }: ObjectRules<Needed> = {},
): Field<Shape<Fields> & Required<Shape<Pick<Fields, Needed>>>> {
  const names = Object.keys(fields);
  const properties = Object.fromEntries(names.map((name) => [name, fields[name]?.schema]));
  return {
    parse(value, place) {
      const result: Record<string, unknown> = {};
      for (const [key, each] of entriesOf(value, place)) {
        const at = inside(place, key);
        const name = names.find((known) => plainSpelling(known) === plainSpelling(key));
        if (!name) throw new UserError(`${at} is not a known key.`, { hint: misplaced?.(key) ?? suggest(key, names) });
        if (name in result) throw new UserError(`${at} is set twice.`, { hint: `Keep one "${name}".` });
        result[name] = fields[name]?.parse(each, at);
      }
      const missing = required.find((name) => !(name in result));
      if (missing) throw new UserError(`${inside(place, missing)} is missing.`, { hint: `Add "${missing}".` });
      return result as never;
    },
    schema: { type: 'object', properties, additionalProperties: false, ...(required.length > 0 && { required }) },
  };
}

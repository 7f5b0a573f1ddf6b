import { CAP_NAMES, type LimitName, SUMS } from '../core/limits.ts';
import { plainSpelling } from '../core/names.ts';
import { NANO_PER_USD, parseAmount } from '../core/units.ts';
import { amount, choice, described, type Field, mapOf, object, text, textAs, type ValueOf, wrong } from './fields.ts';
import { CAP_FIELDS, OPTION_NAMES, OPTIONS } from './options.ts';

const dollars: Field<number> = {
  ...amount('nanoUsd'),
  parse: (value, place) => parseAmount(value, 'nanoUsd', place) / NANO_PER_USD,
};

const RATES = { input: dollars, output: dollars, cacheRead: dollars, cacheWrite: dollars, cacheWrite1h: dollars };

const price = object(
  {
    ...RATES,
    webSearch: described('dollars per thousand searches', dollars),
    above: described(
      'the rates of a call whose prompt is larger than `tokens`',
      object({ tokens: amount('count'), ...RATES }, { required: ['tokens', 'input', 'output'] }),
    ),
  },
  { required: ['input', 'output'] },
);

export const prices = described('dollars per million tokens, by model; globs work', mapOf(price));

const timeZone = textAs((name, place) => {
  try {
    return name === 'UTC' ? name : new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    throw wrong(place, name, 'a time zone', 'Write a name such as "UTC" or "Asia/Shanghai".');
  }
});

const pool = object(
  {
    per: choice('hour', 'day', 'week', 'month', 'total'),
    timeZone,
    store: described('a redis:// or rediss:// URL, or the path of a SQLite file', text),
    ...(Object.fromEntries(SUMS.map((name) => [name, CAP_FIELDS[name]])) as Record<LimitName, Field<number>>),
  },
  { required: ['per'] },
);

const isAmong = (names: string[], key: string): boolean =>
  names.some((name) => plainSpelling(name) === plainSpelling(key));

const role = object({ extends: described('the role that this one is laid over', text), ...CAP_FIELDS, ...OPTIONS });

export const config = object(
  {
    $schema: text,
    defaultRole: described('the role of a run that names none', text),
    limits: described(
      'caps for every role',
      object(CAP_FIELDS, {
        misplaced: (key) =>
          isAmong(OPTION_NAMES, key) ? 'It is an option: move it to the top level or into a role.' : undefined,
      }),
    ),
    roles: mapOf(role),
    prices,
    maxOutput: described("a model's longest answer in tokens; globs work", mapOf(amount('count'))),
    pools: described('budgets shared between runs', mapOf(pool)),
    ...OPTIONS,
  },
  {
    misplaced(key) {
      if (key === 'role') return 'Did you mean "defaultRole"?';
      return isAmong(CAP_NAMES, key) ? `Move it into "limits": { "${key}": … }, or into a role.` : undefined;
    },
  },
);

export type Config = ValueOf<typeof config>;
export type Role = ValueOf<typeof role>;

export const jsonSchema = (): object => ({
  $schema: 'http://json-schema.org/draft-07/schema#',
  title: 'budget config',
  ...config.schema,
});

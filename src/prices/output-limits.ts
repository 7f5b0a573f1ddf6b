import { BoundedMap } from '../core/bounded-map.ts';
import { matchesAny } from '../core/names.ts';
import { bareName, makerOfClosed } from './model-names.ts';
import { offersAt, offersOf } from './offers.ts';

/** What is known of how long a model's answer can be, at one seller. */
export interface OutputLimit {
  /** The longest answer, which is held for a request with no cap of its own. */
  tokens: number;
  /** Nothing says that `tokens` is enough, so only a cap in the request makes it a ceiling. */
  isGuess: boolean;
  /** The largest cap that the seller may take, where that is less than `tokens`. */
  largestCap?: number;
  /** What a prompt and its cap have to fit in together. */
  contextWindow?: number;
  /** The field of a Chat request that this seller reads the cap from. */
  capField?: string;
}

/** Older models, which the table of offers lacks. The first match wins. */
const OLDER_MODELS: [RegExp, number][] = [
  [/claude-(?:3-(?:haiku|sonnet|opus)|2|v[12]|instant)/, 4096],
  [/claude-3[-.]5/, 8192],
  [/claude-(?:opus-4(?:[-.][01]\b|-2025|@|$)|4-opus)/, 32_000],
  [/claude-(?:3[-.]7|\w+-4(?:[-.][0-5]\b|-2025|@|$))/, 64_000],
  [/gpt-3\.5|gpt-4-(?:turbo|\d{4}-preview)|gpt-4o-2024-05/, 4096],
  [/gpt-4o|gpt-5[.\d]*-chat/, 16_384],
  [/gpt-4\.1/, 32_768],
  [/gpt-4(?:-0613)?$/, 8192],
  [/gpt-5-pro/, 272_000],
  [/gpt-5/, 128_000],
  [/(?:^|\/)o[134](?:-|$)/, 100_000],
  [/gemini-(?:1\.5|2\.0)/, 8192],
  [/gemini-(?:2\.5|3)/, 65_536],
  [/deepseek-(?:chat|reasoner)$/, 393_216],
  [/llama-3\.3-70b-versatile/, 32_768],
];

const guessFor = (name: string): number => (name.includes('gemini') ? 65_536 : 128_000);
const largest = (values: (number | undefined)[]): number | undefined =>
  Math.max(0, ...values.map((value) => value ?? 0)) || undefined;

/** `stated` is `maxOutput` from the config. */
export function outputLimit(model: string, url: string, stated: Record<string, number>): OutputLimit {
  const name = bareName(model);
  const maker = makerOfClosed(name);
  const [all, here] = [offersOf(name), offersAt(name, url)];
  const exact = here.filter(({ id }) => id === model.toLowerCase());
  const own = [...exact, ...here].find(({ maxOutput }) => maxOutput);
  const capField = exact.find((offer) => offer.capField)?.capField;
  const older = OLDER_MODELS.find(([pattern]) => pattern.test(model))?.[1];
  const fromConfig = Object.entries(stated).find(([pattern]) => matchesAny(model, [pattern]))?.[1];
  const largestCap = largest(all.map(({ maxOutput }) => maxOutput));
  if (maker) {
    // A reseller may list less than the model can write. No window applies: makers do not count the cap against it.
    const makers = older ?? all.find(({ seller }) => seller === maker)?.maxOutput;
    const tokens = fromConfig ?? largest([makers, own?.maxOutput]) ?? largestCap;
    return { tokens: tokens ?? guessFor(name), isGuess: !tokens, largestCap: fromConfig ?? own?.maxOutput, capField };
  }
  const contextWindow = own?.contextWindow ?? largest(all.map((offer) => offer.contextWindow));
  const known = fromConfig ?? own?.maxOutput ?? older;
  if (known) return { tokens: known, isGuess: false, contextWindow, capField };
  // Whoever runs an open model can let an answer fill its window.
  const tokens = largest([largestCap, contextWindow]);
  return { tokens: tokens ?? guessFor(name), isGuess: !tokens, largestCap, contextWindow, capField };
}

/** Looks up each model's limit at each address once. */
export class OutputLimits {
  readonly #stated: Record<string, number>;
  readonly #found = new BoundedMap<string, OutputLimit>(1000);

  constructor(stated: Record<string, number>) {
    this.#stated = stated;
  }

  of(model: string, url: string): OutputLimit {
    return this.#found.remember(`${model} ${url}`, () => outputLimit(model, url, this.#stated));
  }
}

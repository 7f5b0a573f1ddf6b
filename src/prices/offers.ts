// What each seller asks for a model, and allows: from the table that the build makes, and the one that an update saves.

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { devDependencies } from '../../package.json';
import { BoundedMap } from '../core/bounded-map.ts';
import { vendorAt, vendorNamed } from '../providers/vendors.ts';
import { installed, stateDir } from '../system/paths.ts';
import { unusableTable } from './catalogue.ts';
import { namesIn, valueIn } from './line-table.ts';
import type { Offer } from './offer-table.ts';
import { completeRates, fromStated, type Price } from './price.ts';

const BUNDLED = '@earendil-works/pi-ai';

export interface ListedOffer extends Offer {
  source: string;
}

/** The name keeps an old download from hiding a newer release's prices. */
export const savedOffersFile = (): string => join(stateDir(), `offers-after-${devDependencies[BUNDLED]}.txt`);

let tables: { source: string; file: string; bytes: Buffer }[] | undefined;
const found = new BoundedMap<string, ListedOffer[]>(1000);

/** The newer table comes first. */
function loadTables(): NonNullable<typeof tables> {
  tables ??= [
    ...(existsSync(savedOffersFile()) ? [{ source: 'models.dev', file: savedOffersFile() }] : []),
    { source: BUNDLED, file: installed('dist', 'offers.txt') },
  ].map(({ source, file }) => ({ source, file, bytes: reading(file, () => readFileSync(file)) }));
  return tables;
}

function reading<T>(file: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw unusableTable(file, error);
  }
}

/** Every offer of the model with this bare name. */
export function offersOf(name: string): ListedOffer[] {
  return found.remember(name, () =>
    loadTables().flatMap(({ source, file, bytes }) =>
      reading(file, () => (valueIn<Offer[]>(bytes, name) ?? []).map((offer) => ({ source, ...offer }))),
    ),
  );
}

export const offeredNames = (): string[] => loadTables().flatMap(({ bytes }) => namesIn(bytes));

const hostOf = (url = ''): string => url.split('/', 3)[2]?.replace(/:443$/, '') ?? '';

/** The offers of the seller at `url`. A vendor can have several price lists, so the closest address comes first. */
export function offersAt(name: string, url: string): ListedOffer[] {
  const host = hostOf(url);
  const vendor = vendorAt(host);
  const closeness = ({ baseUrl = '' }: Offer): number =>
    hostOf(baseUrl) === host ? 1 + (url.startsWith(baseUrl) ? baseUrl.length : 0) : 0;
  return offersOf(name)
    .filter((offer) => closeness(offer) > 0 || (vendor && vendorNamed(offer.seller) === vendor))
    .sort((a, b) => Number(a.source === BUNDLED) - Number(b.source === BUNDLED) || closeness(b) - closeness(a));
}

export function priceOfOffer({ tiers, source, seller, id }: ListedOffer): Price | undefined {
  if (!tiers) return undefined;
  // The sources have no rate for a cache that lasts. Claude's is the usual one, and OpenAI's is twice a write.
  const longWrite = (write?: number): number | undefined => (write && !id.includes('claude') ? write * 2 : undefined);
  return {
    ...fromStated({ input: 0, output: 0 }, `${source}: ${seller}/${id}`),
    tiers: tiers.map((rates) => ({
      above: rates.above,
      rates: completeRates({ cacheWrite1h: longWrite(rates.cacheWrite), ...rates }),
    })),
  };
}

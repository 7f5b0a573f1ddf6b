import { BoundedMap } from '../core/bounded-map.ts';
import { UserError } from '../core/errors.ts';
import { matchesAny } from '../core/names.ts';
import type { Unit } from '../providers/format.ts';
import { bareName } from './model-names.ts';
import { hasRegionalSurcharge, REGION_FACTOR, tierFactor } from './own-table.ts';
import { byUnit, fromStated, type Price, type StatedPrice, statedByUnit, UNIT_PRICES } from './price.ts';
import { familyPrice, sellerPrice } from './seller-price.ts';

export interface PriceQuery {
  model: string;
  /** The call's address, which picks the seller. */
  url?: string;
  tier?: string;
  regional?: boolean;
  /** What the call is priced by, if its model is not priced by tokens. */
  unit?: Unit;
  /** Fall back on the dearest price of the model's family. */
  guess?: boolean;
}

const STANDARD_TIER = /^(?:default|auto|standard|standard_only|on_demand|unspecified)$/;

/** Finds prices: in the config, or else in the price lists. */
export class PriceList {
  readonly #stated: Record<string, StatedPrice>;
  readonly #found = new BoundedMap<string, Price | undefined>(1000);

  constructor(stated: Record<string, StatedPrice>) {
    this.#stated = stated;
  }

  find(query: PriceQuery, nowMs = Date.now()): Price | undefined {
    // Some prices change on the half hour.
    const key = `${query.model} ${query.url} ${query.tier} ${query.regional} ${query.unit} ${query.guess} ${Math.floor(nowMs / 1.8e6)}`;
    return this.#found.remember(key, () => this.#search(query, nowMs));
  }

  #search({ model, url, tier: asked, regional, unit, guess }: PriceQuery, nowMs: number): Price | undefined {
    const tier = asked && !STANDARD_TIER.test(asked) ? asked : undefined;
    const name = bareName(model);
    const keys = Object.keys(this.#stated);
    const key = [model, name].find((each) => keys.includes(each)) ?? keys.find((each) => matchesAny(model, [each]));
    const stated = key === undefined ? undefined : this.#stated[key];
    const perUnit = statedByUnit(stated, unit);
    let price = perUnit === undefined ? stated && fromStated(stated, 'config') : byUnit(perUnit, 'config');
    let hasTier = false;
    let isRegional = regional;
    if (!price && model) {
      const found = sellerPrice(model, url, { tier, unit, nowMs }) ?? (guess ? familyPrice(name, nowMs) : undefined);
      isRegional ||= hasRegionalSurcharge(model, url, found?.isOwn === true);
      hasTier = found?.hasTier ?? false;
      price = found?.price;
    }
    if (!price) return undefined;
    const byFactor = tier !== undefined && !hasTier;
    const factor = (byFactor ? tierFactor(tier, name, nowMs) : 1) * (isRegional ? REGION_FACTOR : 1);
    return { ...price, factor, estimated: price.estimated || byFactor };
  }
}

export function noPrice(model: string, unit?: Unit): UserError {
  const rates = unit ? `"input": 0, "output": 0, "${UNIT_PRICES[unit].key}": 1` : '"input": 3, "output": 15';
  const lines = `  "prices": { ${JSON.stringify(model)}: { ${rates} } }`;
  return new UserError(`The model "${model}" has no known price.`, {
    hint: `Add its price in dollars${unit ? '' : ' per million tokens'} to .budgetrc.json:\n${lines}`,
  });
}

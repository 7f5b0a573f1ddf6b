import type { Account } from '../core/account/account.ts';
import { BoundedMap } from '../core/bounded-map.ts';
import type { ParsedRequest, Reply } from '../providers/format.ts';
import { fromBytes } from '../providers/json/bytes.ts';
import { noPrice, type PriceList } from './list.ts';
import type { Price } from './price.ts';
import { isBilledAsServed } from './served-model.ts';

/** The prices that apply to one call. */
export interface Quote {
  /** The price that the hold is worked out from. */
  price: Price | undefined;
  /** The prices of the other models that may answer: its fallbacks, and those that have answered in its place. */
  fallbackPrices: Price[];
  /** How much more than the list price this seller has been seen to charge. */
  markup: number;
  /** The price of the model that did a part of the work, at the tier that the reply names. */
  priceOf(model: string | undefined, reply: Pick<Reply, 'tier' | 'region' | 'model'>): Price | undefined;
  /** The model that a call is billed as. */
  modelOf(reply: Pick<Reply, 'model'>): string;
  /** Tells what a call cost at the list price, and what its reply says that it cost. */
  learn(listed: number | undefined, reported: number | undefined): void;
}

/** What earlier replies showed about a model at a seller, which its requests do not say. */
interface Seen {
  markup: number;
  tier?: string;
  regional?: boolean;
  /** The other models that have answered. */
  servedBy: Set<string>;
}

const MOST_SERVING_MODELS = 32;

/** Prices a run's calls. */
export class Pricing {
  readonly #prices: PriceList;
  readonly #account: Account;
  readonly #seen = new BoundedMap<string, Seen>(1000);

  constructor(prices: PriceList, account: Account) {
    this.#prices = prices;
    this.#account = account;
  }

  /** Throws if there is a cost cap and the call has no price. */
  quote(model: string, url: string, asked: Pick<ParsedRequest, 'tier' | 'regional' | 'fallbacks' | 'ceiling'>): Quote {
    const unit = asked.ceiling?.unit;
    const guess = this.#account.isCapped('cost');
    const seen = this.#seen.remember(`${model} ${url}`, () => ({ markup: 1, servedBy: new Set() }));
    const find = (name: string, tier: string | undefined, regional: boolean | undefined): Price | undefined =>
      this.#prices.find({ model: name, url, tier, regional, unit, guess });
    // A call that asks for the cheap tier can be served, and billed, at the standard one.
    const tier = [asked.tier, seen.tier].find((each) => each && !/^(?:flex|auto|default|standard)/.test(each));
    const price = find(model, tier, asked.regional || seen.regional);
    if (guess && !price) throw noPrice(model, unit);
    const fallbackPrices = (asked.fallbacks ?? []).flatMap((name) => {
      const found = find(fromBytes(name), tier, asked.regional || seen.regional);
      if (guess && !found) throw noPrice(name);
      return found ?? [];
    });
    for (const name of seen.servedBy) fallbackPrices.push(find(name, tier, asked.regional || seen.regional) as Price);
    const modelOf: Quote['modelOf'] = (reply) => {
      const served = reply.model ? fromBytes(reply.model.slice(0, 200)) : model;
      if (served === model) return model;
      const servedPrice = find(served, tier, asked.regional || seen.regional);
      if (!isBilledAsServed({ model, price }, { model: served, price: servedPrice })) return model;
      if (seen.servedBy.size < MOST_SERVING_MODELS) seen.servedBy.add(served);
      if (price) this.#account.notice('served_model', `A call to "${model}" was answered, and priced, as "${served}".`);
      return served;
    };
    if (!price)
      this.#account.notice('unpriced_model', `The model "${model}" has no known price, so its cost is unknown.`);
    else if (price.estimated)
      this.#account.notice('estimated_price', `The price of "${model}" is an estimate: ${price.source}.`);
    return {
      price,
      fallbackPrices,
      markup: seen.markup,
      priceOf: (other, reply) => {
        if (!asked.tier || asked.tier === 'auto') seen.tier = reply.tier;
        seen.regional = reply.region === 'us';
        const billed = reply.tier ?? tier;
        const regional = asked.regional || seen.regional;
        return find(other ? fromBytes(other) : modelOf(reply), billed, regional);
      },
      modelOf,
      learn(listed, reported) {
        if (listed && reported) seen.markup = Math.max(seen.markup, reported / listed);
      },
    };
  }
}

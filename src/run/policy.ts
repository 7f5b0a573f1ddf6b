import { stateDir } from '../config/paths.ts';
import type { Policy } from '../meter/policy.ts';
import { openPrices } from '../store/prices.ts';
import type { Spec } from './link.ts';

/** A run's policy for its meter. A run inside another can add to that one's rules, and never loosen them. */
export function policyOf(
  { options, masks, prices, maxOutput }: Spec,
  outer?: { policy: Policy; isCapped: boolean },
): Policy {
  return {
    strict: options.strict || outer?.policy.strict === true,
    wrapUp: options.wrapUp,
    repeatsIgnore: [...options.repeatsIgnore, ...(outer?.policy.repeatsIgnore ?? [])],
    allowModels: [...(options.allowModels ? [options.allowModels] : []), ...(outer?.policy.allowModels ?? [])],
    masks: [...Object.entries(masks), ...(outer?.policy.masks ?? [])],
    // The outer cap is kept at the outer run's prices, or an inner config could make a model free.
    prices:
      outer && (outer.isCapped || Object.keys(prices).length === 0)
        ? outer.policy.prices
        : openPrices(stateDir(), prices),
    maxOutput: outer ? outer.policy.maxOutput : maxOutput,
  };
}

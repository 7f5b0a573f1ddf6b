import type { Settings } from '../config/settings.ts';
import type { Account } from '../core/account/account.ts';
import { RecentQuota } from '../history/recent-quota.ts';
import type { Transport } from '../http/transport.ts';
import { PriceList } from '../prices/list.ts';
import { OutputLimits } from '../prices/output-limits.ts';
import { Pricing } from '../prices/quote.ts';
import type { ParsedRequest } from '../providers/format.ts';
import { BodyParser } from '../providers/json/body-parser.ts';
import { Conversations } from './conversation/conversations.ts';
import { Repeats } from './conversation/repeats.ts';
import { ToolResults } from './conversation/tool-results.ts';
import { TokenCounter } from './count-tokens.ts';
import { masker } from './mask.ts';
import { InFlightCalls } from './send/in-flight.ts';
import { KnownHostRules } from './send/rejected-edits.ts';
import { Shares } from './shares.ts';
import { WrapUp } from './wrap-up/wrap-up.ts';

/** The part of a run's config that its meter reads. */
export interface MeterConfig extends Pick<Settings, 'options' | 'prices' | 'maxOutput' | 'capsSpending'> {
  /** What to do about a request that is refused because it cannot be counted, where there is no `--allow-host`. */
  unmeteredAdvice?: string;
  /** A budget inside another program leaves nothing on the disk. */
  keepsNoFiles?: boolean;
  /** A model must match every one of these lists: a run's own, and those of the runs around it. */
  allowedModels: string[][];
  /** Variables and their values. */
  masks: [string, string][];
}

/** What the stages of a call share: the run's account and config, and what earlier calls have shown. */
export class MeterContext {
  readonly parser = new BodyParser();
  readonly conversations = new Conversations();
  readonly toolResults = new ToolResults();
  /** For each request, the fraction of the uses of provider-run tools that it asked for and was allowed. */
  readonly useScales = new WeakMap<ParsedRequest, number>();
  readonly inFlight = new InFlightCalls();
  readonly hostRules = new KnownHostRules();
  readonly shares = new Shares();
  readonly repeats: Repeats;
  readonly pricing: Pricing;
  readonly outputLimits: OutputLimits;
  readonly counter: TokenCounter;
  readonly recentQuota: RecentQuota | undefined;
  readonly wrapUp: WrapUp | undefined;
  readonly mask: ((bytes: string) => string) | undefined;

  constructor(
    readonly account: Account,
    readonly config: MeterConfig,
    readonly transport: Transport,
  ) {
    this.repeats = new Repeats(config.options.repeatsIgnore);
    this.pricing = new Pricing(new PriceList(config.prices), account);
    this.outputLimits = new OutputLimits(config.maxOutput);
    this.counter = new TokenCounter(transport.send);
    this.recentQuota = config.keepsNoFiles ? undefined : new RecentQuota();
    this.wrapUp = config.options.wrapUp ? new WrapUp(account) : undefined;
    const onMasked = (variable: string): void =>
      account.notice('masked', `The value of ${variable} was masked in a request.`);
    this.mask = config.masks.length > 0 ? masker(config.masks, onMasked) : undefined;
  }
}

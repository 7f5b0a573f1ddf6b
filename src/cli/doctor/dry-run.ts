import { dotEnvFiles } from '../../agents/dotenv.ts';
import type { Options } from '../../config/options.ts';
import type { Flags } from '../../config/settings.ts';
import { loadSettings } from '../../config/settings.ts';
import { originOf } from '../../core/address.ts';
import type { Env } from '../../core/env.ts';
import { explain, UserError } from '../../core/errors.ts';
import { Contention, decide } from '../../core/gate.ts';
import type { Caps, LimitName } from '../../core/limits.ts';
import { BOUNDED } from '../../core/limits.ts';
import { flagOf } from '../../core/names.ts';
import type { NoticeCode } from '../../core/notices.ts';
import { plural } from '../../core/units.ts';
import { askFor } from '../../meter/ask.ts';
import type { Bound } from '../../meter/bound.ts';
import type { CallListener, ModelCall } from '../../meter/call.ts';
import { whyUnbounded } from '../../meter/call.ts';
import { standIn } from '../../meter/stand-in.ts';
import { asFlagValue } from '../../output/summary.ts';
import { logLines, sanitize } from '../../output/text.ts';
import { noPrice, PriceList } from '../../prices/list.ts';
import type { Price } from '../../prices/price.ts';
import { VENDOR_KEYS } from '../../providers/vendors.ts';
import type { RunHooks } from '../../run/run.ts';
import { superviseRun } from '../../run/run.ts';
import { createRunConfig } from '../../run/run-config.ts';
import type { Finding } from './setup-checks.ts';
import { storedLogins } from './setup-checks.ts';

const CAPS = { steps: 20, time: 120_000 };
const OPTIONS = { meter: true, passKeys: false, history: false, wrapUp: false, strict: false, allowHosts: [] };
const METER_NOTICES: NoticeCode[] = [
  'key_not_sent',
  'unknown_endpoint',
  'certificate_rejected',
  'websocket_refused',
  'masked',
  'host_found',
  'meter_skipped',
];

type SeenCall = { call: ModelCall; bound: Bound; price: Price | undefined };

const finding = (level: Finding['level'], topic: string, message: string): Finding => ({ level, topic, message });
const nameOf = ({ call }: SeenCall): string => `${call.format.name} API at ${call.at.host}, model ${call.model}`;

function describeCall(seen: SeenCall, times: number, caps: Caps): Finding[] {
  const [{ call, bound, price }, unpriced] = [seen, noPrice(seen.call.model)];
  const why = whyUnbounded(call, bound);
  const priced = `${call.model} is priced${price?.estimated ? ' by an estimate' : ''}: ${price?.source}`;
  const unbounded = `Its calls have no bound, because of ${why}.\nOne can pass a cap; --strict refuses them.`;
  return [
    finding('ok', 'metered', `${nameOf(seen)} (${plural(times, 'call')})`),
    price
      ? finding(price.estimated ? 'note' : 'ok', 'price', priced)
      : finding('cost' in caps ? 'problem' : 'note', 'price', explain(unpriced)),
    ...(why ? [finding('note', 'bound', unbounded)] : []),
  ];
}

function smallestBudget({ call, bound, price }: SeenCall, caps: Caps): Finding {
  const ask = askFor({ ...call, quote: { ...call.quote, price } }, bound, {
    mayCount: false,
    share: undefined,
    isResent: false,
  });
  const needs = (name: LimitName): number => {
    const decision = decide({ scope: '', caps: { [name]: 0 }, spent: {}, held: {}, contention: new Contention() }, ask);
    return decision.kind === 'refused' ? decision.stop.asked : 0;
  };
  const names = ['steps' as const, ...BOUNDED].filter((name) => name !== 'cost' || price);
  const least = names.map((name) => `${flagOf(name)} ${asFlagValue(name, needs(name))}`).join(' ');
  const short = names
    .filter((name) => needs(name) > (caps[name] ?? Infinity))
    .map(flagOf)
    .join(' and ');
  const caveat = short && `\nYour ${short} is below that. It fits only if the provider's own count is low enough.`;
  const counted = call.format.count ? '\nWhere the provider counts the prompt, about a quarter of that will do.' : '';
  const message = `the smallest that is sure to cover the first call: ${least}${caveat || counted}`;
  return finding(caveat ? 'note' : 'ok', 'budget', message);
}

/** Only a sandbox keeps a program that ignores the proxy from its provider. */
function spendingWarning(): string[] {
  const hasKey = ({ variables }: { variables: Env }): boolean => VENDOR_KEYS.some((name) => variables[name]);
  const files = [
    ...dotEnvFiles(process.cwd())
      .filter(hasKey)
      .map(({ file }) => file),
    ...storedLogins(process.env),
  ];
  const example = files.length > 0 ? `, such as the one in ${sanitize(files.join(' or '))},` : '';
  return [
    `A program that ignores proxies and has a key of its own${example} can still be billed. To rule that out, add --sandbox.`,
  ];
}

/** Runs a command against a stand-in model, and tells what it called. */
export async function dryRun(command: string[], flags: Flags): Promise<Finding[]> {
  if (process.env.BUDGET_URL)
    throw new UserError('budget doctor cannot try a command inside a run.', { hint: 'Use another shell.' });
  const settings = loadSettings(flags, { cwd: process.cwd(), env: process.env });
  const options: Options = { ...settings.options, ...OPTIONS, pool: undefined, onLimit: 'stop' };
  const config = createRunConfig({ command }, { ...settings, caps: CAPS, capsSpending: false, options });
  if (!options.sandbox) logLines(spendingWarning());
  const [prices, calls] = [new PriceList(settings.prices), [] as SeenCall[]];
  let refusedHosts: string[] = [];
  const onCall: CallListener = (call, bound) => {
    const url = originOf(call.outbound.target) + call.at.path;
    calls.push({
      call,
      bound,
      price: prices.find({
        model: call.model,
        url,
        tier: call.request.tier,
        unit: call.request.ceiling?.unit,
        guess: true,
      }),
    });
  };
  const hooks: RunHooks = { dryRun: { send: standIn, onCall, onRefusedHosts: (hosts) => (refusedHosts = hosts) } };
  const { reason, message, notices } = await superviseRun({ ...config, restrictsNetwork: true }, hooks);

  const timesOf = (name: string): number => calls.filter((each) => nameOf(each) === name).length;
  const kinds = [...new Map(calls.map((each) => [nameOf(each), each]))];
  const reached = (host: string): string =>
    `It tried to reach ${host}, which is not metered.\nIf that serves models, add --host ${host}.`;
  const none =
    'No model call reached the meter.\nCheck that the command has a key and calls a model; name its gateway with --host.';
  return [
    ...kinds.flatMap(([name, seen]) => describeCall(seen, timesOf(name), settings.caps)),
    ...calls.slice(0, 1).map((first) => smallestBudget(first, settings.caps)),
    ...refusedHosts.map((host) => finding('note', 'host', reached(host))),
    ...notices
      .filter(({ code }) => METER_NOTICES.includes(code))
      .map((notice) => finding('note', 'meter', notice.message)),
    ...(reason === 'done'
      ? []
      : [finding(reason === 'error' ? 'problem' : 'note', 'command', `${reason}: ${message}`)]),
    ...(calls.length > 0 ? [] : [finding('problem', 'metered', none)]),
  ];
}

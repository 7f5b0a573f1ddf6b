// Node compiles code when it first runs, which would delay an agent's first calls by tens of milliseconds.

import { PassThrough } from 'node:stream';
import { mergeOptions } from '../config/settings.ts';
import { Account } from '../core/account/account.ts';
import { NANO_PER_USD } from '../core/units.ts';
import type { Client } from '../http/transport.ts';
import { readyPrice } from '../prices/ready-prices.ts';
import { Meter } from './meter.ts';
import { clientOver } from './send/send.ts';
import { standIn } from './stand-in.ts';

const MODEL = 'warm-up';
const TARGET = { name: 'warm-up.invalid', port: 443, secure: true };
const TOOL_ID = 'toolu_warm_up_1';
/** The first message is as long as an agent's, since a long request is parsed in another way. */
const MESSAGES = [
  { role: 'user', content: [{ type: 'text', text: `"${'a'.repeat(40_000)}`, cache_control: { type: 'ephemeral' } }] },
  { role: 'assistant', content: [{ type: 'tool_use', id: TOOL_ID, name: 'tool', input: {} }] },
  { role: 'user', content: [{ type: 'tool_result', tool_use_id: TOOL_ID, content: 'result' }] },
];

const discardingClient = (): Client => clientOver(new PassThrough().resume());

/** Takes a made-up conversation through a meter of its own. It sends nothing, and no run counts or records it. */
export async function warmUpMeter(): Promise<void> {
  // Its calls have a stated price and fit whole, so no price list that an update could still replace is read.
  const account = new Account({ id: MODEL, caps: { cost: 10 * NANO_PER_USD }, now: Date.now });
  const config = {
    options: mergeOptions([]),
    prices: { [MODEL]: { input: 1, output: 10 } },
    maxOutput: {},
    allowedModels: [],
    masks: [],
    keepsNoFiles: true,
    capsSpending: true,
  };
  const meter = new Meter(account, config, { send: standIn, scrub: String });
  for (const messages of [MESSAGES.slice(0, 1), MESSAGES]) {
    const body = Buffer.from(JSON.stringify({ model: MODEL, messages, max_tokens: 128_000, stream: true }));
    await meter.handle({ method: 'POST', target: TARGET, path: '/v1/messages', headers: {}, body }, discardingClient());
  }
  readyPrice(MODEL, undefined, Date.now());
}

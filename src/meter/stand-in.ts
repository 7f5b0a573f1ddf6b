// The provider for `budget doctor` and for the meter's warm-up.

import { Readable } from 'node:stream';
import { decoded, readAll } from '../http/body.ts';
import type { Inbound, Outbound, Send } from '../http/transport.ts';
import { isObject, parseBytes } from '../providers/json/bytes.ts';
import { classify } from '../providers/registry.ts';
import { endpointOf } from './read.ts';

const ANSWER = 'This is the stand-in model of budget doctor.';

const reply = (status: number, type: string, text: string): Inbound => ({
  status,
  headers: { 'content-type': type },
  body: Readable.from([Buffer.from(text)]),
});

async function respond({ method, target, path, headers, body }: Outbound): Promise<Inbound> {
  const at = endpointOf({ target, path });
  const { kind, format } = classify(method, at);
  const bytes = await readAll(
    decoded(Readable.from(Buffer.isBuffer(body) ? [body] : body), headers['content-encoding']),
  );
  const parsed = parseBytes(bytes.toString('latin1'));
  const request = kind === 'model' && isObject(parsed) ? format.read(parsed, at, headers) : undefined;
  const canned = request && format.standIn?.(ANSWER, request);
  if (canned) return reply(200, canned.contentType, canned.text);
  return reply(request ? 400 : 404, 'application/json', JSON.stringify(format.refusal(ANSWER).body));
}

/** Answers every model call with a line of text, and sends nothing anywhere. */
export const standIn: Send = (request) => ({ reply: respond(request), abort() {}, mayHaveArrived: () => false });

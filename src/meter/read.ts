import { Readable } from 'node:stream';
import { formatHost, originOf } from '../core/address.ts';
import { explain, UserError } from '../core/errors.ts';
import { matchesAny } from '../core/names.ts';
import type { NoticeCode } from '../core/notices.ts';
import { decoded, LARGEST_BODY_BYTES, readAll, readExactly, TooLarge } from '../http/body.ts';
import type { BufferedRequest, Outbound } from '../http/transport.ts';
import { endToEnd, textOf, withBody } from '../http/transport.ts';
import type { OutputLimit } from '../prices/output-limits.ts';
import { parseForm } from '../providers/form.ts';
import type { Endpoint, Format, ParsedRequest, Reply } from '../providers/format.ts';
import type { Parsed } from '../providers/json/body-parser.ts';
import { fromBytes, parseBytes } from '../providers/json/bytes.ts';
import { isSignedRequest } from '../providers/vendors.ts';
import type { Bound } from './bound.ts';
import type { ModelCall } from './call.ts';
import type { MeterContext } from './context.ts';
import type { Stored } from './conversation/conversations.ts';

/** A request that is not sent, while the run goes on. With no `status`, it gets that of its format's refusals. */
export class TurnedAway extends Error {
  constructor(
    readonly code: NoticeCode,
    message: string,
    readonly status?: number,
  ) {
    super(message);
  }
}

const badRequest = (at: Endpoint, why: string, status = 400): TurnedAway =>
  new TurnedAway('bad_request', `A request to ${at.host} was not sent: ${why}.`, status);

/** The path is decoded and tidied, so that an odd spelling of a model endpoint is still metered. */
export function endpointOf({ target, path }: Pick<Outbound, 'target' | 'path'>): Endpoint {
  const [bare = ''] = path.split('?', 1);
  const tidy = bare.replace(/%(?!2f)[\da-f]{2}/gi, (code) => String.fromCharCode(Number.parseInt(code.slice(1), 16)));
  return { host: formatHost(target), path: tidy.replace(/(?<=.)\/+$/, '') };
}

function bodyOf({ body, headers }: Outbound): Buffer | Promise<Buffer> {
  const length = headers['content-length'];
  if (Number(length) > LARGEST_BODY_BYTES) throw new TooLarge();
  if (Buffer.isBuffer(body)) return body;
  return length === undefined ? readAll(body) : readExactly(body, Number(length));
}

/** Reads a request's body whole, decodes it, and masks it. */
export async function readRequest(context: MeterContext, request: Outbound, at: Endpoint): Promise<BufferedRequest> {
  const { headers } = request;
  let [body, bytes, plain]: [Buffer?, Buffer?, Readable?] = [];
  try {
    body = await bodyOf(request);
    plain = headers['content-encoding'] ? decoded(Readable.from([body]), headers['content-encoding']) : undefined;
    bytes = plain ? await readAll(plain) : body;
  } catch (error) {
    plain?.destroy();
    throw badRequest(at, explain(error), error instanceof TooLarge ? 413 : 400);
  }
  const isSigned = isSignedRequest(headers.authorization, request.path);
  const read = { outbound: { ...request, headers: endToEnd(headers), body }, at, bytes, isSigned };
  return context.mask ? masked(read, context.mask) : read;
}

function masked(request: BufferedRequest, mask: (bytes: string) => string): BufferedRequest {
  const original = textOf(request);
  const text = mask(original);
  if (text === original) return request;
  if (request.isSigned) {
    throw new UserError(`A signed request to ${request.at.host} holds a masked value, and cannot be changed.`, {
      hint: 'Use a Bedrock API key, which needs no signature, or keep the value away from the agent.',
    });
  }
  const outbound = withBody(request.outbound, text);
  return { ...request, outbound, bytes: outbound.body };
}

/** Whether a request has a model in its body, as JSON or as a form field, or in its path. */
export function namesModel({ bytes, at }: BufferedRequest): boolean {
  return bytes.includes('"model"') || /-model$/.test(at.path) || /\/(?:models?|deployments)\/[^/]+[:/]\w/.test(at.path);
}

function checkModel(model: string, allowedModels: string[][]): void {
  const allowed = allowedModels.find((patterns) => !matchesAny(model, patterns));
  if (!allowed) return;
  const hint = `Use one of ${allowed.join(', ')}, or add it to allowModels.`;
  throw new UserError(`The model "${model}" is not allowed.`, { hint });
}

/** Whether a request to the path of a model call turns out, by its body, to cost nothing. */
export const isFreeAfterAll = (format: Format, request: BufferedRequest): boolean =>
  format.isFree?.(parseBytes(textOf(request) || '{}'), request.at) === true;

/** The request with the settings that the provider has kept for it. */
function withStoredSettings(request: ParsedRequest, stored: Stored | undefined): ParsedRequest {
  if (!stored || !request.state?.hasSettings) return request;
  const model = request.isModelAssumed ? stored.model : request.model;
  return { ...request, model, openEnded: request.openEnded ?? stored.openEnded, uncappable: stored.uncappable };
}

export function readCall(context: MeterContext, format: Format, buffered: BufferedRequest): ModelCall {
  const { account, config, conversations } = context;
  const { at, bytes, outbound } = buffered;
  const form = format.takesForms && parseForm(bytes, outbound.headers['content-type']);
  const parsed: Parsed | undefined = form
    ? { body: form, cachesLong: false }
    : context.parser.parse(bytes, format.cache?.longLived);
  if (!parsed) throw badRequest(at, `its body is not a JSON object${format.takesForms ? ' or a form' : ''}`);
  if (parsed.flaw) throw badRequest(at, parsed.flaw);
  const stated = format.read(parsed.body, at, outbound.headers);
  const stored = conversations.stored.get(stated.state?.id ?? '');
  const request = withStoredSettings(stated, stored);
  const model = fromBytes(request.model.slice(0, 200)).replace(/%2f/gi, '/');
  for (const each of [model, ...(request.otherModels ?? [])]) checkModel(each, config.allowedModels);
  const difference = conversations.compare(format, request);
  const url = originOf(outbound.target) + at.path;
  const limit = (): OutputLimit => context.outputLimits.of(model, url);
  return {
    format,
    body: parsed.body,
    request,
    model,
    maxOutputTokens: (request.uncappable ? undefined : request.outputCap) ?? limit().tokens,
    outputLimit: limit,
    cachesLong: parsed.cachesLong,
    quote: context.pricing.quote(model, url, request),
    difference,
    storedTokens: stored?.tokens,
    newResults: context.toolResults.unsent(format, request, difference, conversations.known),
    streak: account.isCapped('repeats') ? context.repeats.streakOf(format, request) : undefined,
    ...buffered,
  };
}

/** Keeps what the next call of the same conversation is compared with. */
export function rememberCall(
  { repeats, conversations }: MeterContext,
  call: ModelCall,
  bound: Bound,
  reply: Reply,
): void {
  if (call.streak) repeats.remember(call.streak, reply);
  if (reply.final && !call.request.ceiling) conversations.remember(call, bound.hasFiles, reply);
}

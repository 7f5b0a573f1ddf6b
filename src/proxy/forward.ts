// What becomes of a request for another host, once the server knows its run and its target.
import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import type { Socket } from 'node:net';
import { pipeline, type Readable } from 'node:stream';
import type { Address } from '../core/address.ts';
import { formatHost, isLoopback } from '../core/address.ts';
import { abortWithClient, pipeReply } from '../http/pass-through.ts';
import { answer, endToEnd } from '../http/transport.ts';
import { endpointOf } from '../meter/read.ts';
import { vendorAt } from '../providers/vendors.ts';
import { MODEL_CALL } from './discovery/call-pattern.ts';
import { LocalServers } from './discovery/local-servers.ts';
import { isPlaceholder } from './keys.ts';
import type { ModelHost } from './model-hosts.ts';
import type { Traffic } from './other-hosts.ts';
import type { ServedRun } from './server.ts';
import type { Upstream } from './upstream.ts';

const IS_MODEL_CALL = new RegExp(MODEL_CALL, 'i');

export interface ProxiedRequest {
  run: ServedRun;
  target: Address;
  path: string;
  /** The client's own connection, below any TLS. */
  connection: Socket;
}

export function refuseConnection(socket: Socket, status: number): void {
  const challenge = status === 407 ? `Proxy-Authenticate: ${PROXY_CHALLENGE}\r\n` : '';
  socket.end(
    `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n${challenge}Content-Length: 0\r\nConnection: close\r\n\r\n`,
  );
}

export const PROXY_CHALLENGE = 'Basic realm="budget"';

function countBytes(stream: Readable, traffic: Traffic[], way: keyof Traffic): void {
  stream.on('data', (chunk: Buffer) => {
    for (const each of traffic) each[way] += chunk.length;
  });
}

const headOf = ({ method, headers }: IncomingMessage, path: string): string => {
  const lines = Object.entries(headers)
    .filter(([name]) => !name.startsWith('proxy-'))
    .map(([name, value]) => `${name}: ${value}`);
  return [`${method} ${path} HTTP/1.1`, ...lines].join('\r\n');
};

/** Hands requests to their run's meter, or passes them on unread. */
export class Forwarder {
  readonly localServers = new LocalServers();
  readonly #upstream: Upstream;

  constructor(upstream: Upstream) {
    this.#upstream = upstream;
  }

  /**
   * The model host at an address, if there is one or `servesModels` says so. A server of the run's own that the user
   * has not named is none: it is a mock, or a router whose own calls are metered.
   */
  async modelHostAt(
    run: ServedRun,
    target: Address,
    servesModels = (): boolean => false,
  ): Promise<ModelHost | undefined> {
    const known = run.routes.modelHosts.at(target);
    if (known && known.source !== 'found' && !known.onlyInDotEnv) return known;
    if (!known && !(run.routes.mayDiscover(target) && servesModels())) return undefined;
    // Without Linux a project's mock cannot be told from a gateway, and the mock is by far the likelier.
    const isUnknownLocal = !known && isLoopback(target.name) && process.platform !== 'linux';
    if (isUnknownLocal || (await this.localServers.at(target))) return undefined;
    return known ?? run.routes.discover(target);
  }

  async request(to: ProxiedRequest, request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { run, target, path } = to;
    const { method = 'GET', headers } = request;
    const outbound = { method, target, path, headers, body: request };
    const host = await this.modelHostAt(run, target, () => IS_MODEL_CALL.test(headOf(request, path)));
    const endpoint = endpointOf(to).path;
    const isModelPath = vendorAt(target.name)?.modelPaths?.test(endpoint) !== false;
    if (host && (isModelPath || isPlaceholder(JSON.stringify(headers) + path))) {
      headers.host = formatHost(target);
      const local = await this.localServers.at(target);
      if (method === 'POST') await this.localServers.noteCall(to.connection, local);
      const isFree = !isModelPath || local?.isRouter || run.routes.modelHosts.isAllowed(host, endpoint);
      const handling = {
        isFree,
        mustNameModel: host.source === 'found',
        openCalls: local?.openCalls,
        isOverSocket: true,
      };
      return run.meter.handle(run.routes.withRealKeys(outbound), response, handling);
    }
    const traffic = run.routes.passUnread(target);
    if (!traffic) return answer(response, { status: 403, body: { error: `${formatHost(target)} is not allowed.` } });
    const exchange = this.#upstream.send({ ...outbound, headers: endToEnd(headers) });
    countBytes(request, traffic, 'sent');
    // Not a 502: a script that waits for a server would take any reply for success.
    const inbound = await abortWithClient(response, exchange).catch(() => void response.destroy());
    if (!inbound) return;
    const piped = pipeReply(inbound, response);
    countBytes(inbound.body, traffic, 'received');
    await piped;
  }

  async upgrade(to: ProxiedRequest, request: IncomingMessage, socket: Socket): Promise<void> {
    const { run, target, path } = to;
    const [host, at] = [await this.modelHostAt(run, target), endpointOf(to)];
    const mayServeModels =
      host?.source === 'found'
        ? /realtime|responses|bidi/i.test(path)
        : vendorAt(target.name)?.modelPaths?.test(at.path) !== false;
    if (host && mayServeModels && !run.routes.modelHosts.isAllowed(host, at.path)) {
      run.meter.noteRefusedWebSocket(to);
      // On this status a client that can use HTTP does so at once.
      return refuseConnection(socket, 426);
    }
    const traffic = run.routes.passUnread(target);
    if (!traffic) return refuseConnection(socket, 403);
    const upstream = await (target.secure ? this.#upstream.connectSecurely(target) : this.#upstream.tunnel(target));
    const { method = 'GET', headers } = request;
    const withKeys = host && run.routes.withRealKeys({ method, target, path, headers, body: request });
    upstream.write(`${headOf(request, withKeys?.path ?? path)}\r\n\r\n`);
    joinSockets(socket, upstream, traffic);
  }

  /** Joins a client to the target, unread. */
  async tunnel(run: ServedRun, target: Address, socket: Socket, onOpen?: () => void): Promise<void> {
    const traffic = run.routes.passUnread(target);
    if (!traffic) return refuseConnection(socket, 403);
    const upstream = await this.#upstream.tunnel(target);
    onOpen?.();
    joinSockets(socket, upstream, traffic);
  }
}

function joinSockets(client: Socket, upstream: Socket, traffic: Traffic[]): void {
  upstream.allowHalfOpen = true;
  pipeline(client, upstream, client, () => {});
  countBytes(client, traffic, 'sent');
  countBytes(upstream, traffic, 'received');
}

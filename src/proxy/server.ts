import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import {
  type AddressInfo,
  createServer as createSocketServer,
  type Socket,
  type Server as SocketServer,
} from 'node:net';
import type { Duplex } from 'node:stream';
import type { Account } from '../core/account/account.ts';
import type { Address } from '../core/address.ts';
import { addressOf, formatHost, isLoopback } from '../core/address.ts';
import { explain } from '../core/errors.ts';
import { CALL_HEADER, LOCAL_PORT_HEADER } from '../hooks/settings.ts';
import { readAll } from '../http/body.ts';
import { answer, basicAuth } from '../http/transport.ts';
import type { Meter } from '../meter/meter.ts';
import { isListenedOn } from '../process/sockets.ts';
import type { JsonResponse } from '../providers/format.ts';
import { keep } from '../system/kept-files.ts';
import type { DirectConnection, InspectedRun } from './discovery/direct-connections.ts';
import { DirectConnectionWatch } from './discovery/direct-connections.ts';
import type { ProxiedRequest } from './forward.ts';
import { Forwarder, PROXY_CHALLENGE, refuseConnection } from './forward.ts';
import { mayBeMock } from './model-hosts.ts';
import type { RunRoutes } from './routes.ts';
import type { Upstream } from './upstream.ts';

const TLS_HANDSHAKE = 0x16;

/** What the server needs of a run. */
export interface ServedRun {
  /** A process of the run has gone round the meter. */
  onDirectConnection(connection: DirectConnection): void;
  account: Account;
  routes: RunRoutes;
  meter: Meter;
  /** Answers a request to `$BUDGET_URL`. `route` is a method and a path. */
  answerApi(route: string, body: string, callerGone: AbortSignal): Promise<JsonResponse>;
  /** Takes the connection of a run that starts inside this one. */
  acceptNestedRun(socket: Duplex): void;
}

/** A connection that has shown a run's secret, or came through its socket, and is meant for a model host. */
interface Intercepted {
  run: ServedRun;
  secure: boolean;
  target?: Address;
  connection: Socket;
}

/** Where a request belongs: with another host, or with the run itself. */
type Destination =
  | ({ kind: 'host' } & ProxiedRequest)
  | { kind: 'run'; run: ServedRun; path: string }
  | { kind: 'denied'; status: number; message: string };

const pathOf = (url: string): string => url.replace(/^(?:\w+:\/\/[^/]*)?\/?/, '/');
const denied = (status: number, message: string): Destination => ({ kind: 'denied', status, message });

/** The loopback server of an outermost run and of every run inside it. Each is told apart by its secret. */
export class LoopbackServer {
  port = 0;
  readonly #runs = new Map<string, ServedRun>();
  readonly #intercepted = new WeakMap<Duplex, Intercepted>();
  readonly #http: Server;
  readonly #forwarder: Forwarder;
  #directConnections: DirectConnectionWatch | undefined;

  constructor(readonly upstream: Upstream) {
    this.#forwarder = new Forwarder(upstream);
    // No timeouts of our own: a call may wait at the gate, or trickle, for as long as the budget allows.
    this.#http = createServer({ requestTimeout: 0, headersTimeout: 0, keepAliveTimeout: 0, maxHeaderSize: 128 * 1024 });
    this.#http.on('request', (request, response) => this.#onRequest(request, response).catch(() => response.destroy()));
    for (const event of ['connect', 'upgrade']) {
      this.#http.on(event, (request: IncomingMessage, socket: Socket, head: Buffer) => {
        socket.on('error', () => {});
        if (head.length > 0) socket.unshift(head);
        const handling = event === 'connect' ? this.#onConnect(request, socket) : this.#onUpgrade(request, socket);
        handling.catch(() => socket.destroy());
      });
    }
  }

  async listen(): Promise<this> {
    await new Promise<void>((resolve, fail) =>
      this.#http.once('error', fail).listen({ port: 0, host: '127.0.0.1', backlog: 4096, exclusive: true }, resolve),
    );
    this.port = (this.#http.address() as AddressInfo).port;
    return this;
  }

  /** Serves a run and its sockets until the returned function is called. */
  async add(run: ServedRun): Promise<() => void> {
    const { meterSocket, bridgeSocket, tunnels, secret } = run.routes;
    const servers = new Map<string, SocketServer>();
    const serve = (path: string, onSocket: (socket: Socket) => void): Promise<void> =>
      new Promise((resolve, fail) => {
        const listen = (): void => {
          // Closing a server removes its path, so the one that has lost its path goes first.
          servers.get(path)?.close();
          servers.set(
            path,
            createSocketServer({ allowHalfOpen: true }, onSocket).once('error', fail).listen(path, resolve),
          );
        };
        listen();
        keep(path, listen);
      });
    if (meterSocket) await serve(meterSocket, (socket) => this.#intercept(socket, run));
    if (bridgeSocket) await serve(bridgeSocket, (socket) => this.#http.emit('connection', socket));
    for (const host of tunnels) {
      await serve(host.socket, (socket) =>
        this.#forwarder
          .tunnel(
            run,
            { ...host, secure: true },
            socket.on('error', () => {}),
          )
          .catch(() => socket.destroy()),
      );
    }
    this.#runs.set(secret, run);
    if (meterSocket)
      this.#directConnections ??= new DirectConnectionWatch(
        (id) => this.#inspectedRun(id),
        this.#forwarder.localServers,
        this.port,
      );
    return () => {
      this.#runs.delete(secret);
      for (const server of servers.values()) server.close();
    };
  }

  /** Sends this server a request that it refuses, so that Node compiles both sides of HTTP before the first call. */
  async warmUp(): Promise<void> {
    const target = { name: '127.0.0.1', port: this.port, secure: false };
    const { body } = await this.upstream.send({
      method: 'POST',
      target,
      path: '/',
      headers: {},
      body: Buffer.from('{}'),
    }).reply;
    body.resume();
  }

  /** Resolves once every direct connection that has been seen is judged. */
  async finishInspections(): Promise<void> {
    await this.#directConnections?.finishInspections();
  }

  /** A process that has cleared its environment belongs to the outermost run. */
  #inspectedRun(id: string | undefined): InspectedRun | undefined {
    const runs = [...this.#runs.values()];
    const run = runs.find(({ account }) => account.id === id) ?? runs[0];
    return (
      run?.routes.authority && {
        modelHosts: run.routes.modelHosts,
        onDirectConnection: (found) => run.onDirectConnection(found),
      }
    );
  }

  #isSelf({ name, port }: Address): boolean {
    return port === this.port && isLoopback(name);
  }

  #proxyUser({ headers }: IncomingMessage): ServedRun | undefined {
    const credentials = Buffer.from(headers['proxy-authorization']?.split(' ')[1] ?? '', 'base64').toString();
    return this.#runs.get(credentials.slice(credentials.indexOf(':') + 1));
  }

  #destinationOf(request: IncomingMessage): Destination {
    let path = request.url ?? '/';
    const intercepted = this.#intercepted.get(request.socket);
    if (intercepted) {
      const { run, secure, connection } = intercepted;
      const named = intercepted.target ?? addressOf(new URL(`http${secure ? 's' : ''}://${request.headers.host}`));
      const target = { name: named.name, port: named.port, secure };
      // A client that was using a proxy when a hook moved it to the meter still sends whole URLs.
      path = pathOf(path);
      const isServed = run.routes.modelHosts.at(target) && this.#runs.has(run.routes.secret);
      return isServed
        ? { kind: 'host', run, target, path, connection }
        : denied(421, `${formatHost(target)} is not metered here.`);
    }
    const connection = request.socket;
    if (!path.startsWith('/')) {
      const target = addressOf(new URL(path));
      path = pathOf(path);
      if (!this.#isSelf(target)) {
        const run = this.#proxyUser(request);
        return run
          ? { kind: 'host', run, target, path, connection }
          : denied(407, "This proxy needs the run's secret.");
      }
    }
    const [, secret = '', variable, rest = ''] = /^\/(\w*)(?:\/to\/(\w+))?(.*)$/.exec(path) ?? [];
    const run = this.#runs.get(secret);
    if (!run) return denied(403, 'This address belongs to no live run.');
    const base = variable === undefined ? undefined : run.routes.bases.get(variable);
    if (base?.username || base?.password) request.headers.authorization ??= basicAuth(base);
    return base
      ? { kind: 'host', run, target: addressOf(base), path: rest || '/', connection }
      : { kind: 'run', run, path: rest };
  }

  async #onRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const to = this.#destinationOf(request);
    response.sendDate = false;
    if (to.kind === 'host') return this.#forwarder.request(to, request, response);
    if (to.kind === 'denied') {
      const headers = to.status === 407 ? { 'proxy-authenticate': PROXY_CHALLENGE } : {};
      return answer(response, { status: to.status, body: { error: to.message } }, headers);
    }
    const body = (await readAll(request)).toString();
    const gone = new AbortController();
    response.once('close', () => response.writableFinished || gone.abort());
    const answering = to.run.answerApi(`${request.method} ${to.path}`, body, gone.signal);
    answer(response, await answering.catch((error) => ({ status: 400, body: { error: explain(error) } })));
  }

  async #onUpgrade(request: IncomingMessage, socket: Socket): Promise<void> {
    const to = this.#destinationOf(request);
    if (to.kind === 'host') return this.#forwarder.upgrade(to, request, socket);
    if (to.kind === 'denied') return refuseConnection(socket, to.status);
    return to.path === '/nest' ? to.run.acceptNestedRun(socket) : refuseConnection(socket, 404);
  }

  async #onConnect(request: IncomingMessage, socket: Socket): Promise<void> {
    const run = this.#proxyUser(request);
    if (!run) return refuseConnection(socket, 407);
    const [address, offered] = [addressOf(new URL(`https://${request.url}`)), request.headers[CALL_HEADER]];
    const accept = (): boolean => socket.write('HTTP/1.1 200 Connection established\r\n\r\n');
    if (this.#isSelf(address)) {
      if (offered) return refuseConnection(socket, 403);
      accept();
      return void this.#http.emit('connection', socket);
    }
    if (offered) {
      const target = { ...address, secure: offered === 'https' };
      const port = Number(request.headers[LOCAL_PORT_HEADER]);
      // A test may send any Host header to its own server. That is no call to the host that the header names.
      const isToOwnServer =
        port > 0 &&
        port !== this.port &&
        (await this.#forwarder.localServers.at({ name: 'localhost', port, secure: false }));
      if (isToOwnServer || !(await this.#forwarder.modelHostAt(run, target, () => true)))
        return refuseConnection(socket, 403);
      accept();
      return this.#serve(socket, { run, target, secure: target.secure, connection: socket });
    }
    const plain = { ...address, secure: false };
    const isNamed = (): boolean => run.routes.looksLikeGateway(address);
    const host =
      (await this.#forwarder.modelHostAt(run, plain)) ?? (await this.#forwarder.modelHostAt(run, address, isNamed));
    // A test that waits for its mock to listen must find the port closed until then.
    if (host && mayBeMock(host) && !(await isListenedOn(address.port))) return refuseConnection(socket, 502);
    if (host) {
      accept();
      return this.#intercept(socket, run, address);
    }
    await this.#forwarder.tunnel(run, address, socket, accept).catch(() => refuseConnection(socket, 502));
  }

  #serve(socket: Duplex, intercepted: Intercepted): void {
    this.#intercepted.set(socket, intercepted);
    this.#http.emit('connection', socket);
  }

  /** Serves a connection that was meant for a model host, with TLS if it begins with a handshake. */
  #intercept(socket: Socket, run: ServedRun, target?: Address): void {
    socket.on('error', () => {});
    socket.once('readable', () => {
      const first: Buffer | null = socket.read();
      if (!first || !run.routes.authority) return void socket.destroy();
      socket.unshift(first);
      const secure = first[0] === TLS_HANDSHAKE;
      const inner = secure
        ? run.routes.authority.serve(socket, target ? [target.name] : run.routes.modelHosts.addresses())
        : socket;
      inner.on('error', (error) => {
        if (!/ALERT|CERTIFICATE/i.test(explain(error))) return;
        const advice = 'It must trust the file in SSL_CERT_FILE or NODE_EXTRA_CA_CERTS.';
        run.account.notice(
          'certificate_rejected',
          `A program rejected the meter's certificate${target ? ` for ${formatHost(target)}` : ''}. ${advice}`,
        );
      });
      this.#serve(inner, { run, secure, target, connection: socket });
    });
  }
}

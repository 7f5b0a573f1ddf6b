// Sends connections to known model hosts to the meter's socket. That is below every agent and dispatcher.
import type { Socket } from 'node:net';
import type { TLSSocket } from 'node:tls';
import { builtin, patchBuiltin } from './builtins.ts';
import { offersHttp2, watchHttp2 } from './http2.ts';
import { settings, socketFor } from './meter-link.ts';
import { quietly } from './quietly.ts';

type Options = { host?: string; port?: number | string; path?: string; socket?: unknown };

/** Changes the arguments of a `connect`, in either of its forms, in place if they name a routed host. */
function reroute(args: unknown[], isSecure: boolean): void {
  const options: Options = Object.assign(
    typeof args[0] === 'object' ? {} : { port: args[0], host: typeof args[1] === 'string' ? args[1] : undefined },
    ...args.filter((arg) => typeof arg === 'object'),
  );
  const name = String(options.host || 'localhost');
  if (options.path || options.socket || settings().mayBeMocks.includes(`${name}:${options.port}`)) return;
  const path = socketFor(name, options.port);
  if (!path) return;
  // A client that has pinned its own certificates would reject the run's.
  const isToMeter = isSecure && path === settings().meterSocket;
  const trust = isToMeter && { ca: builtin('fs').readFileSync(settings().authorityFile), secureContext: undefined };
  args.splice(0, args.length, { ...options, ...trust, path }, ...args.filter((arg) => typeof arg === 'function'));
  // net.connect's own list always has a place for the callback.
  if (args.length === 1) args.push(null);
}

function routeSecureSockets(tls: typeof import('node:tls')): void {
  const { connect } = tls;
  tls.connect = (...args: unknown[]): TLSSocket => {
    quietly(() => reroute(args, true));
    quietly(() => args.some(offersHttp2) && watchHttp2());
    return Reflect.apply(connect, tls, args);
  };
}

function routePlainSockets({ Socket: { prototype } }: typeof import('node:net')): void {
  const { connect } = prototype;
  prototype.connect = function (this: Socket, ...args: unknown[]): Socket {
    // A socket that already has a TCP handle, as a TLS one does, cannot be turned to a path.
    if (!(this as { _handle?: unknown })._handle)
      quietly(() => reroute(Array.isArray(args[0]) ? args[0] : args, false));
    return Reflect.apply(connect, this, args);
  };
}

export function routeKnownHosts(): void {
  patchBuiltin('tls', routeSecureSockets);
  patchBuiltin('net', routePlainSockets);
}

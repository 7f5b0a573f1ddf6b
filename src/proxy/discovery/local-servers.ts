import { isIP, type Socket } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import type { Address } from '../../core/address.ts';
import { isLoopback } from '../../core/address.ts';
import { BoundedMap } from '../../core/bounded-map.ts';
import { isListenedOn, isListenedOnOnlyOutside, listOwnedSockets, peerOf } from '../../process/sockets.ts';
import { isInside } from '../../process/table.ts';

/** How long the owner of a port is taken to stay the same. Reading the machine's sockets takes milliseconds. */
const REMEMBER_MS = 1000;

let ownAddresses: unknown[] | undefined;

function isThisMachine(name: string): boolean {
  if (isLoopback(name)) return true;
  if (!isIP(name)) return name.endsWith('.localhost') || name === hostname().toLowerCase();
  try {
    ownAddresses ??= Object.values(networkInterfaces())
      .flat()
      .map((each) => each?.address);
  } catch {
    ownAddresses = [];
  }
  return ownAddresses.includes(name);
}

/** A server on this machine that a process of the run has started. */
export interface LocalServer {
  pid: number;
  /** It has made a model call of its own while answering one, so the calls to it are counted as it passes them on. */
  isRouter: boolean;
  /** For each metered call that it is answering, the function that takes the charge off. */
  readonly openCalls: Set<() => void>;
}

/** Tells a project's own mock or router from a gateway outside the run. It needs Linux. */
export class LocalServers {
  readonly #byPort = new BoundedMap<number, { checkedAt: number; server: LocalServer | undefined }>(200);

  /** The run's own server at an address. Undefined if the server is outside the run, or there is none. */
  async at({ name, port }: Address): Promise<LocalServer | undefined> {
    if (process.platform !== 'linux' || !isThisMachine(name)) return undefined;
    const known = this.#byPort.get(port);
    if (known && performance.now() - known.checkedAt < REMEMBER_MS) return known.server;
    if (!known?.server && isListenedOnOnlyOutside(port)) {
      this.#byPort.set(port, { checkedAt: performance.now(), server: undefined });
      return undefined;
    }
    // A server that has stopped listening may still answer on a connection that it took.
    const atPort = (await listOwnedSockets()).filter(({ localPort }) => localPort === port);
    const pid = (atPort.find(({ isListening }) => isListening) ?? atPort[0])?.pid;
    const wasOutside = known && !known.server;
    // A closed port is not remembered, since a mock may be about to open it.
    if (!pid && !wasOutside && !(await isListenedOn(port))) return undefined;
    // Another call may have looked meanwhile, and there must be one record of each server.
    const latest = this.#byPort.get(port)?.server;
    const server = !pid
      ? undefined
      : latest?.pid === pid
        ? latest
        : { pid, isRouter: false, openCalls: new Set<() => void>() };
    this.#byPort.set(port, { checkedAt: performance.now(), server });
    return server;
  }

  /** Hears of a model call. If a local server makes it while answering one, the two are the same call. */
  async noteCall(connection: Socket, callee: LocalServer | undefined): Promise<void> {
    for (const { server } of this.#byPort.values()) {
      if (!server || server === callee || server.openCalls.size === 0) continue;
      const caller = await peerOf(connection);
      if (!caller || (caller !== server.pid && !isInside(caller, server.pid))) continue;
      server.isRouter = true;
      for (const takeChargeOff of server.openCalls) takeChargeOff();
      server.openCalls.clear();
    }
  }
}

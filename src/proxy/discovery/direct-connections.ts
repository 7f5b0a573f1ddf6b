// The last way to find a call, on Linux: a process of the run that is connected to a model host has gone round the meter.
import { BlockList, isIPv6 } from 'node:net';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { dotEnvFiles } from '../../agents/dotenv.ts';
import { configuredGateways, gatewaysNamedBy } from '../../agents/registry.ts';
import type { Host } from '../../core/address.ts';
import { formatHost } from '../../core/address.ts';
import type { Env } from '../../core/env.ts';
import type { OwnedSocket, TcpSocket } from '../../process/sockets.ts';
import { countConnectionsBegun, listOwnedSockets } from '../../process/sockets.ts';
import { describe, environmentOf, linkOf } from '../../process/table.ts';
import { VENDORS, vendorAt } from '../../providers/vendors.ts';
import { hookLoadedBy } from '../hook-variables.ts';
import { isPlaceholder } from '../keys.ts';
import type { ModelHosts } from '../model-hosts.ts';
import type { LocalServers } from './local-servers.ts';

const POLL_MS = { least: 100, most: 700 };
/** On a machine with many connections, polls are spread out to take about this share of the time. */
const SHARE_OF_TIME = 0.03;
/** The Python hook closes a connection to a gateway as soon as it sees the first call on it. */
const PYTHON_HOOK_MS = 400;
const ADDRESSES_LAST_MS = 30_000;
/** Looked up also with no key in sight, since a login in a file may pay for them. */
const ALWAYS_CHECKED = ['api.anthropic.com', 'api.openai.com', 'generativelanguage.googleapis.com'];

export interface DirectConnection {
  program: string;
  host: Host;
  /** The variable with the process's key for that host, and whether that is the real key or our placeholder. */
  key?: { variable: string; isReal: boolean };
}

/** What the watch needs of the run that a process belongs to. */
export interface InspectedRun {
  modelHosts: ModelHosts;
  onDirectConnection(connection: DirectConnection): void;
}

function keyFor(host: Host, sources: Env[]): DirectConnection['key'] {
  const variables = [...(host.keys ?? []), ...(vendorAt(host.name)?.sharedKeys ?? [])];
  const keys = sources.flatMap((env) =>
    variables.flatMap((variable) => (env[variable] ? { variable, isReal: !isPlaceholder(env[variable]) } : [])),
  );
  return keys.find(({ isReal }) => isReal) ?? keys[0];
}

/** Leaves out the hosts of regions that the environment does not name, of which one vendor can have dozens. */
function isLikely({ name }: Host, env: Env): boolean {
  const region = /\b[a-z]{2,12}(?:-gov)?-[a-z]+-?\d\b/.exec(name)?.[0];
  return !name.includes('*') && (!region || !vendorAt(name) || Object.values(env).includes(region));
}

function describeProgram(pid: number): { env: Env; program: string; hook: ReturnType<typeof hookLoadedBy> } {
  const [env, program] = [environmentOf(pid), basename(linkOf(pid, 'exe'))];
  return { env, program, hook: hookLoadedBy(program, env, describe({ pid }, 'cmdline').split('\0')) };
}

/** Node's hook sees every call, so a connection that it has let be is to another host with the same address. */
const mayGoRoundMeter = (pid: number): boolean => describeProgram(pid).hook !== 'node';

export class DirectConnectionWatch {
  readonly #runOf: (id: string | undefined) => InspectedRun | undefined;
  readonly #localServers: LocalServers;
  readonly #meterPort: number;
  readonly #addresses = new Map<string, { list: BlockList; ready: Promise<unknown>; lookedUpAt: number }>();
  readonly #inspections = new Set<Promise<void>>();
  #seen = new Set<string>();
  #connectionsBegun = 0;

  /** `runOf` finds a run by the `BUDGET_RUN` of a process. */
  constructor(
    runOf: (id: string | undefined) => InspectedRun | undefined,
    localServers: LocalServers,
    meterPort: number,
  ) {
    [this.#runOf, this.#localServers, this.#meterPort] = [runOf, localServers, meterPort];
    if (process.platform === 'linux') this.#pollIn(POLL_MS.least);
  }

  /** Resolves once every connection that has been seen is judged, so that a quick program cannot outrun its verdict. */
  async finishInspections(): Promise<void> {
    await Promise.race([Promise.all(this.#inspections), sleep(2000, undefined, { ref: false })]);
  }

  #pollIn(ms: number): void {
    setTimeout(async () => {
      const startedAt = performance.now();
      await this.#poll().catch(() => {});
      this.#pollIn(Math.min(POLL_MS.most, Math.max(POLL_MS.least, (performance.now() - startedAt) / SHARE_OF_TIME)));
    }, ms).unref();
  }

  async #poll(): Promise<void> {
    const begun = countConnectionsBegun();
    if (begun === this.#connectionsBegun) return;
    this.#connectionsBegun = begun;
    const isOurs = ({ localPort, remotePort }: TcpSocket): boolean => [localPort, remotePort].includes(this.#meterPort);
    const sockets = (await listOwnedSockets(mayGoRoundMeter)).filter((each) => !each.isListening && !isOurs(each));
    const fresh = sockets.filter(({ inode }) => !this.#seen.has(inode));
    this.#seen = new Set(sockets.map(({ inode }) => inode));
    const byTarget = new Map(fresh.map((each) => [`${each.pid} ${each.remoteAddress} ${each.remotePort}`, each]));
    for (const socket of byTarget.values()) {
      const inspection = this.#inspect(socket)
        .catch(() => {})
        .finally(() => this.#inspections.delete(inspection));
      this.#inspections.add(inspection);
    }
  }

  async #inspect({ inode, remoteAddress, remotePort, pid }: OwnedSocket): Promise<void> {
    const [{ env, program, hook }, cwd] = [describeProgram(pid), linkOf(pid, 'cwd') || process.cwd()];
    const run = this.#runOf(env.BUDGET_RUN);
    if (!run || hook === 'node') return;
    const keySources = [env, ...dotEnvFiles(cwd).map(({ variables }) => variables)];
    const own = hook ? [] : [...gatewaysNamedBy(env, env), ...configuredGateways({ env, cwd })];
    const candidates = [...run.modelHosts.listed, ...own]
      .filter((host) => host.port === remotePort && isLikely(host, env) && !run.modelHosts.isAllowed(host))
      .map((host) => ({ program, host, key: keyFor(host, keySources) }))
      .filter(({ host, key }) => key || !vendorAt(host.name) || ALWAYS_CHECKED.includes(host.name));
    const matches = await Promise.all(
      candidates.map(async (each) => ((await this.#isAddressOf(each.host, remoteAddress)) ? [each] : [])),
    );
    const rank = ({ key }: DirectConnection): number => (key?.isReal ? 2 : key ? 1 : 0);
    const [match] = matches.flat().sort((a, b) => rank(b) - rank(a));
    if (!match || (await this.#localServers.at({ ...match.host, secure: false }))) return;
    if (hook === 'python') {
      await sleep(PYTHON_HOOK_MS);
      if (!(await listOwnedSockets()).some((each) => each.inode === inode)) return;
    }
    run.onDirectConnection(match);
  }

  /** A host's addresses change, so each look-up adds to those that are known. */
  async #isAddressOf({ name }: Host, address: string): Promise<boolean> {
    const known = this.#addresses.get(name) ?? {
      list: new BlockList(),
      ready: Promise.resolve(),
      lookedUpAt: -Infinity,
    };
    this.#addresses.set(name, known);
    if (performance.now() - known.lookedUpAt > ADDRESSES_LAST_MS) {
      known.lookedUpAt = performance.now();
      // Loaded here, since most runs never look a name up.
      const { lookup }: typeof import('node:dns/promises') = require('node:dns/promises');
      known.ready = lookup(name, { all: true }).then(
        (all) => all.map((each) => known.list.addAddress(each.address, each.family === 6 ? 'ipv6' : 'ipv4')),
        () => {},
      );
    }
    await known.ready;
    return known.list.check(address, isIPv6(address) ? 'ipv6' : 'ipv4');
  }
}

export function describeDirectConnection({ program, host, key }: DirectConnection): string {
  const shown = formatHost(host);
  const variable = VENDORS.find(({ keys }) => key && keys.includes(key.variable))?.baseUrls[0];
  const what = key?.isReal
    ? `with the key in ${key.variable}, so its calls are not counted`
    : key
      ? `where the placeholder in ${key.variable} is rejected`
      : 'so any calls that it made are not counted';
  const fix = `Have it use the proxy in HTTPS_PROXY and trust SSL_CERT_FILE${variable ? `, or set ${variable} before the run and have it call that URL` : ''}.`;
  return `${program} connected to ${shown} without the meter, ${what}.\n${fix} If it makes no model calls there, add --allow-host ${shown}.`;
}

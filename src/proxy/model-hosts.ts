import { isIPv4 } from 'node:net';
import type { Address, AllowedHost, Host } from '../core/address.ts';
import { covers, isAmongHosts, isLoopback, originOf } from '../core/address.ts';
import { BoundedMap } from '../core/bounded-map.ts';
import { matchesAny } from '../core/names.ts';
import type { RoutingConfig } from './routing-config.ts';
import { VENDOR_HOSTS } from './routing-config.ts';

const MOST_FOUND = 200;

/** `stated` by the user, in the `catalogue` of vendors, in an agent's `config` at the start, or `found` later. */
export type ModelHost = Host & { source: 'stated' | 'catalogue' | 'config' | 'found' };

/** A host with no port also stands for plain HTTP on port 80. */
export const allows = (allowed: Host, { name, port, secure = true }: Host & Partial<Address>): boolean =>
  covers(allowed, name, !secure && port === 80 && allowed.port === 443 ? 443 : port);

export const mayBeMock = ({ name, onlyInDotEnv }: Host): boolean => onlyInDotEnv === true && isLoopback(name);

/** The hosts whose traffic one run meters. */
export class ModelHosts {
  /** Those that were known when the run began. Only these can get a real key. */
  readonly listed: ModelHost[];
  /** Shared by an outermost run and the runs inside it. */
  readonly #found: BoundedMap<string, ModelHost>;
  /** The `--allow-host` list of this run and of each metered run around it. What is free must be in all of them. */
  readonly #allowLists: AllowedHost[][];
  readonly #known = new BoundedMap<string, ModelHost | undefined>(1000);

  constructor(routing: RoutingConfig | undefined, allowHosts: AllowedHost[], outer?: ModelHosts) {
    this.#found = outer ? outer.#found : new BoundedMap(MOST_FOUND);
    this.#allowLists = [...(routing ? [allowHosts] : []), ...(outer ? outer.#allowLists : [])];
    const inherited = outer?.listed.length ? outer.listed : routing ? VENDOR_HOSTS : [];
    // A host that is allowed whole is still decrypted if it needs a placeholder swapped.
    const needsKey = ({ keys }: Host): boolean | undefined =>
      routing?.keys.some(({ variable }) => keys?.includes(variable));
    const isKept = (host: ModelHost): boolean =>
      needsKey(host) || outer?.listed.includes(host) || !this.isAllowed(host);
    const statedFirst = (a: ModelHost, b: ModelHost): number =>
      Number(b.source === 'stated') - Number(a.source === 'stated');
    this.listed = [...inherited, ...(routing?.hosts ?? [])].filter(isKept).sort(statedFirst);
  }

  at(address: Address): ModelHost | undefined {
    const origin = originOf(address);
    const listed = this.#known.remember(origin, () => this.listed.find((host) => isAmongHosts([host], address)));
    const found = this.#found.get(origin);
    return listed ?? (found && !this.isAllowed(address) ? found : undefined);
  }

  addFound({ name, port, secure }: Address): void {
    this.#found.set(originOf({ name, port, secure }), { name, port, plain: !secure, source: 'found' });
  }

  /** Whether `--allow-host` says that a host, or this path of it, costs nothing. */
  isAllowed(host: Host & Partial<Address & ModelHost>, path?: string): boolean {
    const frees = (allowed: AllowedHost): boolean => {
      if (!allows(allowed, host)) return false;
      if (allowed.path) return path !== undefined && !path.includes('/..') && matchesAny(path, [allowed.path]);
      // `*.googleapis.com` is meant to open the sandbox, not to stop metering Gemini.
      return host.source !== 'stated' && !(host.source === 'catalogue' && allowed.name.includes('*'));
    };
    return this.#allowLists.length > 0 && this.#allowLists.every((list) => list.some(frees));
  }

  /** The names for a certificate, for a client that dials an address and so names no host. */
  addresses(): string[] {
    return ['localhost', ...[...this.listed, ...this.#found.values()].map(({ name }) => name).filter(isIPv4)];
  }
}

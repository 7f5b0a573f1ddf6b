// What the hooks are told, as JSON in `BUDGET_METER`. The Python hook reads the same.
export interface HookSettings {
  /** The loopback server's port, and the run's `Proxy-Authorization` header. */
  port: number;
  authorization: string;
  /** Takes connections to model hosts, as if it were those hosts. */
  meterSocket: string;
  /** The hosts, as `name:port`, that each Unix socket stands for. A name may begin with `*`. */
  sockets: Record<string, string[]>;
  /** Those of the hosts where the project may run a mock. A program connects to them itself, and is diverted later. */
  mayBeMocks: string[];
  /** The run's certificate. */
  authorityFile: string;
  /** Matches, in any case, the head of an HTTP request that is a model call whatever its host. */
  modelCall: string;
  /** The proxy variables are budget's alone, and a program can reach other hosts without them. */
  mayHideProxy: boolean;
}

/** The start of the name of every run's certificate authority. */
export const AUTHORITY_NAME = 'budget run CA';

/**
 * A hook that sees a model call sends a CONNECT for its host with this header, whose value is `https` or `http`.
 * On a 200 the host is metered, and the connection takes the call without TLS. Otherwise the call is left alone.
 */
export const CALL_HEADER = 'x-budget-call';

/** With that CONNECT: the port on this machine that the call was written to, whatever host the call itself names. */
export const LOCAL_PORT_HEADER = 'x-budget-local-port';

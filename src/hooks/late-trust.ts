// Stands in for NODE_EXTRA_CA_CERTS in a program that was started without it. See proxy/tls/node-20.ts.

import type { ConnectionOptions, SecureContext } from 'node:tls';
import { builtin } from './builtins.ts';
import { settings } from './meter-link.ts';
import { IS_NODE_20, LATE_CA_VARIABLE } from './settings.ts';

/** A worker thread cannot tell whether its process was started with this or had it put back. */
const { NODE_EXTRA_CA_CERTS: extraFile } = process.env;
const trusting = new WeakSet<SecureContext>();

/** The programs that this one starts get the variable as usual. */
export function restoreCaVariable(): void {
  const file = process.env[LATE_CA_VARIABLE];
  if (!file) return;
  process.env.NODE_EXTRA_CA_CERTS ??= file;
  delete process.env[LATE_CA_VARIABLE];
}

/** Changes the arguments of a `tls.connect` over an open socket, which may lead through the proxy to the meter. */
export function trustBehindProxy(args: unknown[]): void {
  const at = args.findIndex((arg) => (arg as ConnectionOptions | undefined)?.socket);
  // Adding an authority to a context takes out the extra ones, so a program with others of its own is left alone.
  if (at < 0 || !IS_NODE_20 || (extraFile && extraFile !== settings().authorityFile)) return;
  const options = args[at] as ConnectionOptions;
  const secureContext = options.secureContext ?? builtin('tls').createSecureContext(options);
  if (!trusting.has(secureContext))
    secureContext.context.addCACert(builtin('fs').readFileSync(settings().authorityFile));
  trusting.add(secureContext);
  args[at] = { ...options, secureContext };
}

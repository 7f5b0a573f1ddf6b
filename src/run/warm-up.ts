import type { Host } from '../core/address.ts';
import { warmUpMeter } from '../meter/warm-up.ts';
import type { LoopbackServer } from '../proxy/server.ts';
import { keepFreedMemory } from '../system/libc.ts';

/** By then the command has been started, and is most likely still loading. One that ends at once is not kept waiting. */
const WARM_UP_AFTER_MS = 30;

/** Does, while the command loads, what its first model call would wait for. `hosts` are the gateways that the run knows. */
export function warmUpSoon(server: LoopbackServer, hosts: Host[]): void {
  const warmUp = async (): Promise<void> => {
    await server.warmUp(hosts);
    await warmUpMeter();
    keepFreedMemory();
  };
  // A call works without any of this, and reports whatever goes wrong for it.
  setTimeout(() => warmUp().catch(() => {}), WARM_UP_AFTER_MS).unref();
}

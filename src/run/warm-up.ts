import { setTimeout as sleep } from 'node:timers/promises';
import { warmUpMeter } from '../meter/warm-up.ts';
import type { LoopbackServer } from '../proxy/server.ts';
import { keepFreedMemory } from '../system/libc.ts';
import type { RunConfig } from './run-config.ts';

/** By then the command has been started, and is most likely still loading. */
const WARM_UP_AFTER_MS = { plain: 30, sandboxed: 150 };

/**
 * Does, while the command loads, what its first model call would wait for. No step begins just after a process has
 * exited, since the report or a loop's next launch would then wait for it.
 */
export async function warmUp(server: LoopbackServer, { routing, isSandboxed }: RunConfig): Promise<void> {
  if (!routing) return;
  const steps: (() => unknown)[] = [() => server.warmUp(), warmUpMeter, keepFreedMemory];
  const mayNeedTls = routing.hosts.length === 0 || routing.hosts.some(({ plain }) => !plain);
  if (mayNeedTls) steps.push(() => server.upstream.network.loadRoots());

  const delayMs = WARM_UP_AFTER_MS[isSandboxed ? 'sandboxed' : 'plain'];
  let dueAt = 0;
  const postpone = (): unknown => (dueAt = performance.now() + delayMs);
  postpone();
  process.on('SIGCHLD', postpone);
  try {
    for (const step of steps) {
      do await sleep(Math.max(1, dueAt - performance.now()), undefined, { ref: false });
      while (performance.now() < dueAt);
      await step();
    }
  } catch {
    // A call works without any of this, and reports whatever goes wrong for it.
  }
  process.off('SIGCHLD', postpone);
}

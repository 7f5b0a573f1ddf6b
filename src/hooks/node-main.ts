// Loaded into every Node and Bun program inside a run, since their own HTTP clients ignore the proxy variables.

import { watchBunFetch } from './bun-fetch.ts';
import { hideProxyFromAxios } from './hide-proxy.ts';
import { routeKnownHosts } from './known-hosts.ts';
import { isInsideRun } from './meter-link.ts';
import { watchOtherHosts } from './other-hosts.ts';
import { quietly } from './quietly.ts';
import { hookWorkers } from './workers.ts';

if (isInsideRun) {
  for (const hook of [
    routeKnownHosts,
    watchOtherHosts,
    hookWorkers,
    process.versions.bun ? watchBunFetch : hideProxyFromAxios,
  ])
    quietly(hook);
}

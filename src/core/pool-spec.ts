import type { Caps } from './limits.ts';

export type Per = 'hour' | 'day' | 'week' | 'month' | 'total';

export interface PoolSpec {
  name: string;
  per: Per;
  timeZone: string;
  caps: Caps;
  /** A Redis URL or the path of a SQLite file. With none, the file in the state folder. */
  store?: string;
}

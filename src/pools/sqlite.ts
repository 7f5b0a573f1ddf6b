import { closeSync, existsSync, openSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type Database from 'libsql';
import { type Amounts, accumulate, SUMS } from '../core/limits.ts';
import { makeFolder } from '../system/folders.ts';
import { usesGlibc } from '../system/libc.ts';
import { sumOf } from './holds.ts';
import { KEEP_FOR_MS, LEASE_MS, type PoolStore, type StoredHold, TICKET_MS } from './store.ts';

const VERSION = 1;
const BUSY_FOR_MS = 10_000;

const SCHEMA = `
  CREATE TABLE balances (pool TEXT, period TEXT, taken TEXT NOT NULL, PRIMARY KEY (pool, period)) WITHOUT ROWID;
  CREATE TABLE holds (id TEXT PRIMARY KEY, pool TEXT, period TEXT, amounts TEXT NOT NULL, expires INTEGER) WITHOUT ROWID;
  PRAGMA user_version = ${VERSION};`;

/** It holds nothing that lasts, so it is added to a file of the same version. Rows are in order of arrival. */
const QUEUE = 'CREATE TABLE IF NOT EXISTS queue (ticket TEXT UNIQUE, pool TEXT, period TEXT, expires INTEGER)';

/** Waits for other processes here and not in SQLite, which would block the meter and its timers. */
async function whenFree<Result>(attempt: () => Result): Promise<Result> {
  for (const giveUpAt = Date.now() + BUSY_FOR_MS; ; await sleep(1 + Math.random() * 4)) {
    try {
      return attempt();
    } catch (error) {
      if (!/database is locked|SQLITE_BUSY/.test(String(error)) || Date.now() > giveUpAt) throw error;
    }
  }
}

/**
 * libsql picks its binary from a diagnostic report of this process, which takes 7 ms to make. So it is given a report
 * with only the field that it reads.
 */
function loadLibsql(): typeof Database {
  if (!usesGlibc()) return require('libsql');
  const { report } = process;
  const { getReport } = report;
  report.getReport = () => ({ header: { glibcVersionRuntime: 'any' } });
  try {
    return require('libsql');
  } finally {
    report.getReport = getReport;
  }
}

export async function openSqlite(file: string): Promise<PoolStore> {
  makeFolder(dirname(file));
  // Only if it is new: closing a descriptor drops every lock that this process has on the file.
  if (!existsSync(file)) closeSync(openSync(file, 'a', 0o600));
  const db = new (loadLibsql())(file, { timeout: 0 });
  const { ino } = statSync(file);

  const transaction = <Result>(work: () => Result): Promise<Result> =>
    whenFree(() => {
      // SQLite would go on writing to a deleted file, which no other run could see.
      if (statSync(file).ino !== ino) throw new Error('the file was replaced');
      db.exec('BEGIN IMMEDIATE');
      try {
        const result = work();
        db.exec('COMMIT');
        return result;
      } finally {
        if (db.inTransaction) db.exec('ROLLBACK');
      }
    });

  const column = (sql: string) => {
    const statement = db.prepare(sql).raw();
    return (...values: unknown[]): string[] => (statement.all(values) as [string][]).map(([value]) => value);
  };

  await transaction(() => {
    const version = Number(column('PRAGMA user_version')()[0]);
    if (version > VERSION) throw new Error('it was written by a newer budget');
    if (version < VERSION) {
      if (column('SELECT name FROM sqlite_master')().length > 0) throw new Error("it is another program's database");
      db.exec(SCHEMA);
    }
    db.exec(QUEUE);
  });
  await whenFree(() => db.exec('PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL'));

  const [readBalance, writeBalance, addHold, dropHold, dropExpired, renewHold, keepTicket, dropTickets] =
    await whenFree(
      () =>
        [
          db.prepare(`SELECT (SELECT taken FROM balances WHERE pool = ?1 AND period = ?2) AS taken,
          (SELECT json_group_array(json_object('id', id, 'amounts', json(amounts), 'leaseEndMs', expires))
            FROM holds WHERE pool = ?1 AND period = ?2) AS holds,
          (SELECT ticket FROM queue WHERE pool = ?1 AND period = ?2 AND expires > ?3 ORDER BY rowid LIMIT 1) AS first`),
          db.prepare('INSERT OR REPLACE INTO balances VALUES (?, ?, ?)'),
          db.prepare('INSERT INTO holds VALUES (?, ?, ?, ?, ?)'),
          db.prepare('DELETE FROM holds WHERE id = ?'),
          db.prepare('DELETE FROM holds WHERE expires < ?'),
          db.prepare('UPDATE holds SET expires = ? WHERE id = ?'),
          db.prepare(
            'INSERT INTO queue VALUES (?1, ?2, ?3, ?4) ON CONFLICT (ticket) DO UPDATE SET period = ?3, expires = ?4',
          ),
          db.prepare('DELETE FROM queue WHERE ticket = ? OR expires < ?'),
        ] as const,
    );
  await transaction(() => dropExpired.run([Date.now() - KEEP_FOR_MS]));

  const read = (
    pool: string,
    period: string,
    nowMs: number,
  ): { taken: Amounts; holds: StoredHold[]; first: string | null } => {
    const row = readBalance.get([pool, period, nowMs]) as Record<'taken' | 'holds' | 'first', string | null>;
    return { taken: JSON.parse(row.taken ?? '{}'), holds: JSON.parse(row.holds ?? '[]'), first: row.first };
  };
  const write = (pool: string, period: string, taken: Amounts, change: Amounts): void => {
    const total = { ...taken };
    accumulate(total, change);
    writeBalance.run([pool, period, JSON.stringify(total)]);
  };

  return {
    take: (pool, { key, startMs, endMs }, claim, ticket) =>
      transaction(() => {
        const nowMs = Date.now();
        const { taken, holds, first } = read(pool, key, nowMs);
        const settled = { ...taken };
        accumulate(settled, sumOf(holds), -1);
        const isBehind = first !== null && first !== ticket;
        const { amounts = {}, caps = {} } = claim ?? {};
        const fits = SUMS.every(
          (name) => !amounts[name] || (taken[name] ?? 0) + amounts[name] <= (caps[name] ?? Infinity),
        );
        const granted = claim !== undefined && fits && !(ticket && isBehind) && nowMs >= startMs && nowMs < endMs;
        if (granted) {
          write(pool, key, taken, amounts);
          addHold.run([claim.id, pool, key, JSON.stringify(amounts), nowMs + LEASE_MS]);
          if (first === ticket) dropTickets.run([ticket, nowMs]);
        } else if (ticket) keepTicket.run([ticket, pool, key, nowMs + TICKET_MS]);
        return { taken, settled, holds, isBehind, nowMs, granted };
      }),
    settle: (pool, { key }, { id, amounts }, spent) =>
      transaction(() => {
        const change = { ...spent };
        accumulate(change, amounts, -1);
        dropHold.run([id]);
        write(pool, key, read(pool, key, Infinity).taken, change);
      }),
    leaveQueue: (_pool, _period, ticket) => transaction(() => void dropTickets.run([ticket, Date.now()])),
    renew: (_pool, _period, id) => transaction(() => void renewHold.run([Date.now() + LEASE_MS, id])),
    close: () => void db.close(),
  };
}

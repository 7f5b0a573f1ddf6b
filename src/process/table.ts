import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import type { Env } from '../core/env.ts';
import { readProcFile } from '../system/proc-files.ts';

export interface Proc {
  pid: number;
  parent: number;
  group: number;
  /** The group that owns its terminal, or -1. */
  foreground: number;
  state: 'running' | 'stopped' | 'zombie';
  ignoresInterrupt?: boolean;
  /** Its command line and environment, where the table comes from `ps`. */
  listing?: string;
}

const isLinux = process.platform === 'linux';
const stateOf = (letter = ''): Proc['state'] =>
  /^[ZX]/.test(letter) ? 'zombie' : letter[0] === 'T' ? 'stopped' : 'running';

function fromProc(pid: number): Proc | undefined {
  let stat: string;
  try {
    stat = readProcFile(`${pid}/stat`);
  } catch {
    return undefined;
  }
  // The name before these fields may hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  // A process whose first thread has exited shows as a zombie while its other threads run on.
  const state = fields[0] === 'Z' && Number(fields[17]) > 1 ? 'running' : stateOf(fields[0]);
  const [parent = 0, group = 0, , , foreground = -1] = fields.slice(1, 6).map(Number);
  return { pid, parent, group, foreground, state, ignoresInterrupt: (Number(fields[30]) & 2) !== 0 };
}

function fromPs(): Proc[] {
  const args = ['-axEww', '-o', 'pid=,ppid=,pgid=,tpgid=,stat=,command='];
  const lines = execFileSync('/bin/ps', args, { encoding: 'latin1', maxBuffer: 2 ** 28 }).split('\n');
  return lines
    .map((listing) => {
      const fields = listing.trim().split(/\s+/, 5);
      const [pid = 0, parent = 0, group = 0, foreground = -1] = fields.map(Number);
      return { pid, parent, group, foreground, state: stateOf(fields[4]), listing };
    })
    .filter(({ pid, parent, listing }) => pid > 0 && !(parent === process.pid && listing.includes(args.join(' '))));
}

export function listProcesses(): Proc[] {
  if (!isLinux) return fromPs();
  return (existsSync('/proc') ? readdirSync('/proc') : []).flatMap(
    (name) => (Number(name) > 0 && fromProc(Number(name))) || [],
  );
}

export const findProcess = (pid: number): Proc | undefined =>
  isLinux ? fromProc(pid) : fromPs().find((proc) => proc.pid === pid);

export function isInside(pid: number, ancestor: number): boolean {
  const parent = findProcess(pid)?.parent;
  return parent !== undefined && parent > 0 && (parent === ancestor || isInside(parent, ancestor));
}

/** The roots and all their descendants, parents first. */
export function withDescendants(table: Proc[], isRoot: (proc: Proc) => boolean): Proc[] {
  const children = new Map<number, Proc[]>();
  for (const proc of table) children.get(proc.parent)?.push(proc) ?? children.set(proc.parent, [proc]);
  const found = new Set(table.filter(isRoot));
  for (const proc of found) for (const child of children.get(proc.pid) ?? []) found.add(child);
  return [...found];
}

function childrenOf(pid: number): number[] {
  const threads = readdirSync(`/proc/${pid}/task`);
  return threads.flatMap((id) => readProcFile(`${pid}/task/${id}/children`).match(/\d+/g) ?? []).map(Number);
}

const listsChildren = (): boolean => existsSync(`/proc/self/task/${process.pid}/children`);

/** Undefined unless Linux lists them. The list can lose no child as it is read, since even a zombie stays until we reap it. */
export function ownChildren(): number[] | undefined {
  try {
    return childrenOf(process.pid);
  } catch {
    return undefined;
  }
}

/** The pids below a process, on Linux. It reads that tree alone, so its time does not grow with the machine. */
export function descendantsOf(root: number): number[] {
  if (!isLinux) return [];
  if (!listsChildren()) return withDescendants(listProcesses(), ({ parent }) => parent === root).map(({ pid }) => pid);
  const found = [root];
  for (const pid of found) {
    try {
      found.push(...childrenOf(pid));
    } catch {
      // It has exited.
    }
  }
  return found.slice(1);
}

/** Where a link in a process's folder in /proc leads. Empty if it has gone. */
export function linkOf(pid: number, name: string): string {
  try {
    return readlinkSync(`/proc/${pid}/${name}`);
  } catch {
    return '';
  }
}

export function environmentOf(pid: number): Env {
  const entries = describe({ pid }, 'environ').split('\0');
  return Object.fromEntries(entries.map((entry) => [entry.split('=', 1)[0], entry.slice(entry.indexOf('=') + 1)]));
}

/** One of a process's files in /proc, or what `ps` listed of it. Empty if it has gone. */
export function describe(
  { pid, listing }: Pick<Proc, 'pid' | 'listing'>,
  file: 'cmdline' | 'environ' | 'limits',
): string {
  try {
    return listing ?? readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

/** Whether a process carries a tree's tag: in its file-lock limit, which survives `env -i`, or in its environment. */
export const hasTag = (proc: Pick<Proc, 'pid' | 'listing'>, tag: number): boolean =>
  new RegExp(`^Max file locks +${tag} `, 'm').test(describe(proc, 'limits')) ||
  new RegExp(`BUDGET_TREE=[\\d,]*\\b${tag}\\b`).test(describe(proc, 'environ'));

// The TCP sockets of this machine's processes, as Linux lists them in /proc. Elsewhere every list is empty.

import { readdirSync, readFile } from 'node:fs';
import type { Socket } from 'node:net';
import { orElse } from '../core/errors.ts';
import { procFileReader, readProcFile } from '../system/proc-files.ts';
import { unixPeerOf } from './linux.ts';
import { descendantsOf, linkOf } from './table.ts';

export interface TcpSocket {
  inode: string;
  isListening: boolean;
  localPort: number;
  remotePort: number;
  /** An IPv4 address, or an IPv6 address with all of its groups. */
  remoteAddress: string;
}

export type OwnedSocket = TcpSocket & { pid: number };

const LISTENING = '0A';
const NOT_LISTENING = new RegExp(`:\\w{4} (?!${LISTENING})\\w\\w `);
const ROW = /^ *\d+: \w+:(\w+) (\w+):(\w+) (\w+)(?: +\S+){5} +(\d+)/gm;

/** The kernel prints an address as 32-bit words in the machine's byte order. */
function addressFrom(hex: string): string {
  const bytes = Buffer.from(hex, 'hex').swap32();
  const isIPv4 = bytes.length === 4 || bytes.toString('hex', 0, 12) === `${'0'.repeat(20)}ffff`;
  return isIPv4 ? bytes.subarray(-4).join('.') : bytes.toString('hex').replace(/(.{4})(?!$)/g, '$1:');
}

// Not node:fs/promises, which takes 3 ms to load.
const readProc = (file: string): Promise<string> =>
  new Promise((resolve) => readFile(`/proc/net/${file}`, 'latin1', (_error, text) => resolve(text ?? '')));

function socketsIn(table: string): TcpSocket[] {
  return [...table.matchAll(ROW)]
    .filter(([, , , , , inode]) => inode !== '0')
    .map(([, localPort = '', remote = '', remotePort = '', state, inode = '']) => ({
      inode,
      isListening: state === LISTENING,
      localPort: Number.parseInt(localPort, 16),
      remotePort: Number.parseInt(remotePort, 16),
      remoteAddress: addressFrom(remote),
    }));
}

/** It takes milliseconds, since the kernel walks a table whose size goes with the machine's memory. */
const listTcpSockets = async (): Promise<TcpSocket[]> =>
  socketsIn((await Promise.all([readProc('tcp'), readProc('tcp6')])).join(''));

const listensOn = ({ isListening, localPort }: TcpSocket, port: number): boolean => isListening && localPort === port;

/** The sockets that listen on a port. Linux lists those first, so they are found with less of that walk. */
function listenersOn(port: number): TcpSocket[] {
  const rows = ['net/tcp', 'net/tcp6'].map((table) => orElse(() => readProcFile(table, NOT_LISTENING), ''));
  return socketsIn(rows.join('\n')).filter((socket) => listensOn(socket, port));
}

let readCounters: (() => string) | undefined;

/** How many connections the machine has begun. It is far quicker to read than the list. NaN if it is not known. */
export function countConnectionsBegun(): number {
  try {
    readCounters ??= procFileReader('net/snmp');
    return Number(/^Tcp:(?: -?\d+){4} (\d+)/m.exec(readCounters())?.[1]);
  } catch {
    return Number.NaN;
  }
}

/** The process that has each socket open, among those below this one. */
function socketOwners(wanted = (_pid: number): boolean => true): Map<string, number> {
  const owners = new Map<string, number>();
  for (const pid of descendantsOf(process.pid).filter(wanted)) {
    let descriptors: string[] = [];
    try {
      descriptors = readdirSync(`/proc/${pid}/fd`);
    } catch {
      // It has exited, or it belongs to another user.
    }
    for (const fd of descriptors) {
      const inode = /^socket:\[(\d+)/.exec(linkOf(pid, `fd/${fd}`))?.[1];
      if (inode && !owners.has(inode)) owners.set(inode, pid);
    }
  }
  return owners;
}

/** By inode, what the run's sockets were found to be. A Unix socket is there with no value. */
let identified = new Map<string, TcpSocket | undefined>();

/**
 * The TCP sockets of the processes below this one, or of those among them that are `wanted`. The machine's list is read
 * only if they have a new socket.
 */
export async function listOwnedSockets(wanted?: (pid: number) => boolean): Promise<OwnedSocket[]> {
  const owners = [...socketOwners(wanted)];
  let known = identified;
  if (owners.some(([inode]) => !known.has(inode))) {
    const [tcp, unix] = await Promise.all([listTcpSockets(), readProc('unix')]);
    known = new Map(tcp.map((socket) => [socket.inode, socket]));
    for (const [, inode = ''] of unix.matchAll(/^\w+:(?: +\w+){5} +(\d+)/gm)) known.set(inode, undefined);
    identified = known;
  }
  return owners.flatMap(([inode, pid]) => {
    const socket = known.get(inode);
    return socket ? { pid, ...socket } : [];
  });
}

/** Whether any process listens on a port. True where the system does not tell. */
export async function isListenedOn(port: number): Promise<boolean> {
  if (process.platform !== 'linux') return true;
  return (await listTcpSockets()).some((socket) => listensOn(socket, port));
}

/** The last port that was found to be listened on only outside, with the sockets that our processes had then. */
let lastFoundOutside = '';

/** Whether a port is listened on, and by no process below this one. It is quicker than {@link listOwnedSockets}. */
export function isListenedOnOnlyOutside(port: number): boolean {
  const owners = socketOwners();
  const state = `${port} ${[...owners.keys()]}`;
  if (state === lastFoundOutside) return true;
  const listeners = listenersOn(port);
  // A listener that has opened since `owners` was read may be one of ours too.
  const ownersNow = socketOwners();
  const isOutside = listeners.length > 0 && !listeners.some(({ inode }) => ownersNow.has(inode));
  if (isOutside) lastFoundOutside = state;
  return isOutside;
}

/** The process at the other end of a connection to one of our loopback or Unix sockets. */
export async function peerOf(socket: Socket): Promise<number | undefined> {
  const { remotePort, localPort } = socket;
  if (!remotePort) return unixPeerOf(socket);
  return (await listOwnedSockets()).find((each) => each.localPort === remotePort && each.remotePort === localPort)?.pid;
}

import type { Socket } from 'node:net';
import { loadLibc } from '../system/libc.ts';

const PR_SET_CHILD_SUBREAPER = 36;
const RLIMIT_LOCKS = 10;
const [WNOHANG, WEXITED, WNOWAIT] = [1, 4, 0x1000000];

const [SOL_SOCKET, SO_PEERCRED] = [1, 17];

export interface Subreaper {
  hasChildren(): boolean;
  /** Collects an adopted orphan. By pid, because waiting for any child would steal Node's own. */
  reap(pid: number): void;
  /** Runs `spawn` with the tag, or with no tag, in the file-lock limit. Linux hands it down and never enforces it. */
  withTag<Result>(tag: number | undefined, spawn: () => Result): Result;
}

/** Makes this process adopt its descendants' orphans, so that none can leave its tree. */
export function becomeSubreaper(): Subreaper | undefined {
  if (process.platform !== 'linux') return undefined;
  try {
    const libc = loadLibc();
    const prctl = libc.func('int prctl(int, unsigned long, unsigned long, unsigned long, unsigned long)');
    const prlimit = libc.func('int prlimit(int, int, const void *, void *)');
    const waitpid = libc.func('int waitpid(int, void *, int)');
    const waitid = libc.func('int waitid(int, int, void *, int)');
    if (prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) !== 0) return undefined;
    return {
      hasChildren: () => waitid(0, 0, Buffer.alloc(128), WNOHANG | WEXITED | WNOWAIT) === 0,
      reap: (pid) => void waitpid(pid, null, WNOHANG),
      withTag(tag, spawn) {
        const own = new BigUint64Array(2);
        prlimit(0, RLIMIT_LOCKS, null, own);
        const hard = own[1] ?? 0n;
        prlimit(0, RLIMIT_LOCKS, BigUint64Array.of(tag === undefined ? hard : BigInt(tag), hard), null);
        try {
          return spawn();
        } finally {
          prlimit(0, RLIMIT_LOCKS, own, null);
        }
      },
    };
  } catch {
    return undefined;
  }
}

/** The process at the other end of a Unix socket. */
export function unixPeerOf(socket: Socket): number | undefined {
  try {
    const getsockopt = loadLibc().func('int getsockopt(int, int, int, void *, void *)');
    const { fd } = (socket as Socket & { _handle: { fd: number } })._handle;
    const credentials = new Int32Array(3);
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, credentials, Int32Array.of(12)) === 0 ? credentials[0] : undefined;
  } catch {
    return undefined;
  }
}

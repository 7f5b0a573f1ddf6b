import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type * as Koffi from 'koffi';
import { orElse } from '../core/errors.ts';
import { readProcFile } from './proc-files.ts';

let isGlibc: boolean | undefined;

export const usesGlibc = (): boolean =>
  (isGlibc ??= orElse(() => readProcFile('self/maps').includes('/libc.so.6'), false));

/** koffi's own loader takes 5 ms to find its binary, so the usual place of the one for glibc is tried first. */
function usualBinary(): typeof Koffi | undefined {
  try {
    if (!usesGlibc()) return undefined;
    const name = `@koromix/koffi-linux-${process.arch}/linux_${process.arch}/koffi.node`;
    const nearest = require.resolve.paths('koffi')?.find((dir) => existsSync(join(dir, 'koffi')));
    return nearest && require(join(nearest, name));
  } catch {
    return undefined;
  }
}

const [M_TRIM_THRESHOLD, M_MMAP_THRESHOLD] = [-1, -3];
const MEBIBYTE = 1024 * 1024;

/** Has glibc keep freed memory for the next request's body. New memory costs a page fault for every 4 KB. */
export function keepFreedMemory(): void {
  if (!usesGlibc()) return;
  const mallopt = loadLibc().func('int mallopt(int, int)');
  mallopt(M_MMAP_THRESHOLD, 32 * MEBIBYTE);
  mallopt(M_TRIM_THRESHOLD, 128 * MEBIBYTE);
}

/** The C library that this process is linked to. It throws where koffi has no binary. */
export function loadLibc(): ReturnType<typeof Koffi.load> {
  const koffi: typeof Koffi = usualBinary() ?? require('koffi');
  return koffi.load(null as never);
}

// Reads Linux's files in /proc. Node's `readFileSync` takes a new 64 KB buffer for each, which costs more than the read.

import { closeSync, openSync, readSync } from 'node:fs';

const buffer = Buffer.allocUnsafeSlow(4096);

/** A file's text, one character a byte. It throws if the file has gone. */
export function readProcFile(path: string): string {
  const fd = openSync(`/proc/${path}`, 'r');
  try {
    let text = '';
    for (let size = readSync(fd, buffer); size > 0; size = readSync(fd, buffer))
      text += buffer.toString('latin1', 0, size);
    return text;
  } finally {
    closeSync(fd);
  }
}

// Reads Linux's files in /proc. Node's `readFileSync` takes a new 64 KB buffer for each, which costs more than the read.

import { closeSync, openSync, readSync } from 'node:fs';

const buffer = Buffer.allocUnsafeSlow(4096);

/** Less than a row of a table. The kernel works out only as many rows as a read asks for. */
const PART_OF_ROW = 128;

/**
 * A file's text, one character a byte. It throws if the file has gone. With `stopAt`, it is read in small parts, and only
 * until that matches.
 */
export function readProcFile(path: string, stopAt?: RegExp): string {
  const fd = openSync(`/proc/${path}`, 'r');
  try {
    let [text, previous] = ['', ''];
    for (;;) {
      const size = readSync(fd, buffer, 0, stopAt ? PART_OF_ROW : buffer.length, null);
      const part = buffer.toString('latin1', 0, size);
      text += part;
      if (size === 0 || stopAt?.test(previous + part)) return text;
      previous = part;
    }
  } finally {
    closeSync(fd);
  }
}

/** For a file that is polled. It stays open, and the returned function gives its first 4 KB as they are now. */
export function procFileReader(path: string): () => string {
  const fd = openSync(`/proc/${path}`, 'r');
  return () => buffer.toString('latin1', 0, readSync(fd, buffer, 0, buffer.length, 0));
}

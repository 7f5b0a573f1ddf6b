// Reads Linux's files in /proc. Node's `readFileSync` takes a new 64 KB buffer for each, which costs more than the read.

import { closeSync, openSync, readSync } from 'node:fs';

const buffer = Buffer.allocUnsafeSlow(4096);

/** Less than a row of a table. The kernel works out only as many rows as a read asks for. */
const PART_OF_ROW = 128;

/**
 * A file's text, one character a byte. It throws if the file has gone. With `lastRow`, it is read row by row, and only
 * until that matches one.
 */
export function readProcFile(path: string, lastRow?: RegExp): string {
  const fd = openSync(`/proc/${path}`, 'r');
  try {
    let [text, previous] = ['', ''];
    for (;;) {
      const size = readSync(fd, buffer, 0, lastRow ? PART_OF_ROW : buffer.length, null);
      const part = buffer.toString('latin1', 0, size);
      text += part;
      if (size === 0 || lastRow?.test(previous + part)) return text;
      previous = part;
    }
  } finally {
    closeSync(fd);
  }
}

import type { IncomingMessage } from 'node:http';
import { pipeline, Readable, Transform } from 'node:stream';
import { constants, createBrotliDecompress, createUnzip } from 'node:zlib';
import type * as Fzstd from 'fzstd';

/** The most that is ever buffered: of a request, of a plain reply, or of one event. */
export const LARGEST_BODY_BYTES = 128 * 1024 * 1024;

export class TooLarge extends Error {
  constructor() {
    super('it is larger than 128 MiB');
  }
}

function createUnzstd(): Transform {
  const { Decompress } = require('fzstd') as typeof Fzstd;
  const decoder = new Decompress((bytes) => {
    if (stream.readableLength > LARGEST_BODY_BYTES) throw new TooLarge();
    stream.push(Buffer.from(bytes));
  });
  const push = (bytes: Uint8Array, isLast: boolean, done: (error?: Error) => void): void => {
    try {
      decoder.push(bytes, isLast);
    } catch (error) {
      done(error as Error);
      return;
    }
    done();
  };
  const stream: Transform = new Transform({
    transform: (chunk, _encoding, done) => push(chunk, false, done),
    flush: (done) => push(new Uint8Array(), true, done),
  });
  return stream;
}

/** The stream without its content encoding. */
export function decoded(stream: Readable, encoding = 'identity'): Readable {
  const name = encoding.trim().toLowerCase();
  if (name === 'identity' || name === '') return stream;
  let decoder: Transform;
  if (/^(?:x-)?gzip$|^deflate$/.test(name)) decoder = createUnzip({ finishFlush: constants.Z_SYNC_FLUSH });
  else if (name === 'br') decoder = createBrotliDecompress();
  else if (name === 'zstd') decoder = createUnzstd();
  else throw new Error(`its content encoding, ${name}, is not known`);
  return pipeline(stream, decoder, () => {});
}

/** Reads a whole body. Past the limit it stops keeping it, and leaves the stream open for an answer. */
export function readAll(stream: Readable): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    stream.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= LARGEST_BODY_BYTES) chunks.push(chunk);
      else if (chunks.splice(0).length > 0 || bytes === chunk.length) reject(new TooLarge());
    });
    stream.on('end', () => resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)));
    stream.on('error', reject);
  });
}

/** Reads a body whose length is known. Each chunk is copied as it comes, so the last one leaves little to do. */
export function readExactly(stream: Readable, length: number): Promise<Buffer> {
  if (length === 0) return readAll(stream);
  return new Promise((resolve, reject) => {
    const body = Buffer.allocUnsafe(length);
    let filled = 0;
    stream.on('data', (chunk: Buffer) => {
      filled += chunk.copy(body, filled);
      if (filled === length) resolve(body);
    });
    stream.on('end', () => filled === length || reject(new Error('its body is shorter than it says')));
    stream.on('error', reject);
  });
}

/** Whether all of a reply has arrived, which is known before its stream says that it has ended. */
export const hasArrivedWhole = (body: Readable): boolean => (body as IncomingMessage).complete === true;

type NextChunk = () => Promise<Buffer | 'ended' | 'broken'>;

/**
 * Returns a function that gives all that has been decoded since its last call, or says how the body ended.
 * A stream's own iterator would drop what had arrived before a break.
 */
export function chunksOf(body: Readable, encoding?: string): NextChunk {
  const nextEncoded = chunksAsSent(body);
  if (!encoding) return nextEncoded;
  let isBroken = false;
  // A break ends the decoder's input. As an error, it would drop what is not yet decoded.
  async function* untilBreak(): AsyncGenerator<Buffer> {
    let chunk = await nextEncoded();
    for (; typeof chunk !== 'string'; chunk = await nextEncoded()) yield chunk;
    isBroken = chunk === 'broken';
  }
  try {
    const next = chunksAsSent(decoded(Readable.from(untilBreak(), { highWaterMark: 1 }), encoding));
    return () => next().then((chunk) => (chunk === 'ended' && isBroken ? 'broken' : chunk));
  } catch {
    return async () => 'broken';
  }
}

function chunksAsSent(stream: Readable): NextChunk {
  let wake = (): void => {};
  if (hasArrivedWhole(stream)) return async () => stream.read() ?? 'ended';
  for (const event of ['readable', 'end', 'close', 'error']) stream.on(event, () => wake());
  return async () => {
    for (;;) {
      const chunk: Buffer | null = stream.read();
      if (chunk || stream.readableEnded) return chunk ?? 'ended';
      if (stream.destroyed) return 'broken';
      await new Promise<void>((resolve) => (wake = resolve));
    }
  };
}

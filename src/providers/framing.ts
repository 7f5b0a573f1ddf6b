import { crc32 } from 'node:zlib';
import { type Json, JsonScanner, parseBytes } from './json/bytes.ts';

/** Cuts a reply into frames that, joined, are the reply again. All text is byte strings. */
export interface Framing {
  /** The frames that `chunk` completes. */
  split(chunk: string): string[];
  /** Takes, in one piece, the frames before the first match of `eventFilter`. What it leaves of `chunk` is still to be split. */
  skipUnwanted?(chunk: string, eventFilter: RegExp): { skipped: string; left: string };
  /** Bytes that belong to no complete frame yet. */
  rest: string;
  /** The event in a frame, unless `eventFilter` shows that there is no need to look. */
  parse(frame: string, eventFilter?: RegExp): Json;
  /** The frame with another event in it. */
  build(frame: string, event: Json): string;
}

const DATA_LINES = /^data:[^\r\n]*(?:(?:\r\n|\r|\n)data:[^\r\n]*)*/m;

/** Where the last whole event before the first match of `eventFilter` ends. 0 if there is none. */
function endOfUnwantedEvents(text: string, eventFilter: RegExp): number {
  const wanted = text.search(eventFilter);
  const blankLine = text.lastIndexOf('\n\n', wanted < 0 ? text.length : wanted - 2);
  return blankLine < 0 || wanted === 0 ? 0 : blankLine + 2;
}

function serverSentEvents(): Framing {
  let tail = '';
  const blankLine = /\n\r?\n|\r\r/g;
  return {
    rest: '',
    skipUnwanted(chunk, eventFilter) {
      const text = this.rest + chunk;
      // A huge event would be searched again for each of its chunks.
      const end = this.rest.length < chunk.length ? endOfUnwantedEvents(text, eventFilter) : 0;
      if (end === 0) return { skipped: '', left: chunk };
      this.rest = tail = '';
      return { skipped: text.slice(0, end), left: text.slice(end) };
    },
    split(chunk) {
      // Only the last two bytes of the rest can be part of a blank line, so a huge event is scanned once.
      const text = tail + chunk;
      const frames: string[] = [];
      let from = tail.length;
      for (blankLine.lastIndex = 0; blankLine.test(text); from = blankLine.lastIndex) {
        frames.push(this.rest + text.slice(from, blankLine.lastIndex));
        this.rest = '';
      }
      this.rest += text.slice(from);
      tail = (frames.length > 0 ? text.slice(from) : text).slice(-2);
      return frames;
    },
    parse(frame, eventFilter) {
      if (eventFilter && !eventFilter.test(frame)) return undefined;
      const data = DATA_LINES.exec(frame)?.[0];
      return data && parseBytes(data.slice(5).replace(/[\r\n]data:/g, '\n'));
    },
    build: (frame, event) => frame.replace(DATA_LINES, () => `data: ${JSON.stringify(event)}`),
  };
}

/** One array, whose elements arrive one by one. */
export function jsonArray(): Framing {
  let scanner: JsonScanner | undefined;
  return {
    ...plainJson(),
    split(chunk) {
      const frames: string[] = [];
      let from = 0;
      while (from < chunk.length) {
        const start = scanner ? from : chunk.indexOf('{', from);
        if (start < 0) break;
        scanner ??= new JsonScanner();
        const end = scanner.end(chunk, start);
        if (end < 0) break;
        frames.push(this.rest + chunk.slice(from, end));
        [this.rest, scanner, from] = ['', undefined, end];
      }
      this.rest += chunk.slice(from);
      return frames;
    },
  };
}

export function plainJson(): Framing {
  return {
    rest: '',
    split(chunk) {
      this.rest += chunk;
      return [];
    },
    parse: (frame) => (frame.includes('{') ? parseBytes(frame.slice(frame.indexOf('{'))) : undefined),
    build: (frame, event) => frame.slice(0, frame.indexOf('{')) + JSON.stringify(event),
  };
}

/** Audio or plain text, which has no events and is passed on as it comes. */
export const rawBytes = (): Framing => ({
  rest: '',
  split: (chunk) => [chunk],
  parse: () => undefined,
  build: (frame) => frame,
});

const uint32 = (bytes: string, at: number): number => Buffer.from(bytes.slice(at, at + 4), 'latin1').readUInt32BE();

/** AWS event streams: two lengths and their checksum, headers, a payload, and a checksum of it all. */
function awsEvents(): Framing {
  let wanted = 16;
  const open = (frame: string): { headers: string; type: string; payload: Json } => {
    const headers = frame.slice(12, 12 + uint32(frame, 4));
    const at = headers.indexOf(':event-type') + ':event-type'.length + 3;
    const type = headers.slice(at, at + headers.charCodeAt(at - 1));
    return { headers, type, payload: parseBytes(frame.slice(12 + headers.length, -4)) };
  };
  return {
    rest: '',
    split(chunk) {
      const frames: string[] = [];
      for (this.rest += chunk; this.rest.length >= wanted; ) {
        wanted = Math.max(16, uint32(this.rest, 0));
        if (this.rest.length < wanted) break;
        frames.push(this.rest.slice(0, wanted));
        [this.rest, wanted] = [this.rest.slice(wanted), 16];
      }
      return frames;
    },
    parse(frame) {
      if (frame.length < 16) return undefined;
      const { headers, type, payload } = open(frame);
      if (headers.includes(':exception-type')) return { error: payload ?? {} };
      // The invoke endpoint wraps the model's own events in base64.
      if (type !== 'chunk') return { [type]: payload };
      return parseBytes(Buffer.from(String(payload?.bytes), 'base64').toString('latin1'));
    },
    build(frame, event) {
      const { headers, type } = open(frame);
      const payload = type === 'chunk' ? { bytes: btoa(JSON.stringify(event)) } : event[type];
      const bytes = Buffer.from(`${' '.repeat(12)}${headers}${JSON.stringify(payload)}    `, 'latin1');
      bytes.writeUInt32BE(bytes.length, 0);
      bytes.writeUInt32BE(headers.length, 4);
      bytes.writeUInt32BE(crc32(bytes.subarray(0, 8)), 8);
      bytes.writeUInt32BE(crc32(bytes.subarray(0, -4)), bytes.length - 4);
      return bytes.toString('latin1');
    },
  };
}

export const jsonOrEvents = (firstByte: string): Framing => (firstByte === '{' ? plainJson() : serverSentEvents());

/** An AWS event begins with its length, whose first byte is far below any text. */
export const jsonOrAwsEvents = (firstByte: string): Framing =>
  firstByte < '\t' ? awsEvents() : jsonOrEvents(firstByte);

import { crc32 } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { jsonArray, jsonOrAwsEvents } from '../../src/providers/framing.ts';
import { fromBytes, toBytes } from '../../src/providers/json/bytes.ts';
import { anyText, holds } from '../support/properties.js';

function awsFrame(event) {
  const frame = Buffer.from(
    `${'\0'.repeat(12)}\x0b:event-type\x07\0\x01e${toBytes(JSON.stringify(event))}\0\0\0\0`,
    'latin1',
  );
  frame.writeUInt32BE(frame.length, 0);
  frame.writeUInt32BE(16, 4);
  frame.writeUInt32BE(crc32(frame.subarray(0, 8)), 8);
  frame.writeUInt32BE(crc32(frame.subarray(0, -4)), frame.length - 4);
  return frame.toString('latin1');
}

describe.each([
  ...['\n', '\r\n', '\r'].map((eol) => [
    `events ending in ${JSON.stringify(eol)}`,
    (events) => events.map((event) => toBytes(`event: e${eol}data: ${JSON.stringify(event)}${eol}${eol}`)).join(''),
  ]),
  ['a JSON array', (events) => toBytes(`[${events.map((event) => JSON.stringify(event)).join(',\r\n')}]`)],
  ['AWS frames', (events) => events.map(({ e }) => awsFrame(e)).join('')],
])('%s', (_name, encode) => {
  test('are found wherever the stream is cut, and can be written again', () =>
    holds(fc.array(fc.record({ e: anyText }), { minLength: 1 }), fc.array(fc.nat(300)), (events, offsets) => {
      const stream = encode(events);
      const framing = stream[0] === '[' ? jsonArray() : jsonOrAwsEvents(stream[0]);
      const cuts = [0, ...offsets.sort((a, b) => a - b), Infinity];
      const frames = cuts.slice(1).flatMap((cut, i) => framing.split(stream.slice(cuts[i], cut)));
      expect(frames.map((frame) => ({ e: fromBytes(framing.parse(frame).e) }))).toEqual(events);
      expect(frames.map((frame) => framing.build(frame, framing.parse(frame))).join('') + framing.rest).toBe(stream);
    }));
});

test.each(['\n', '\r\n'])(
  'with a filter, events ending in %j keep their bytes, and each wanted one is a frame',
  (eol) =>
    holds(fc.array(fc.constantFrom('usage', 'text', 'us', 'age')), fc.array(fc.nat(400)), (words, offsets) => {
      const events = words.map((word, n) => ({ word, n }));
      const stream = events.map((event) => `data: ${JSON.stringify(event)}${eol}${eol}`).join('');
      const [framing, filter] = [jsonOrAwsEvents('d'), /usage/];
      const cuts = [0, ...offsets.sort((a, b) => a - b), Infinity];
      const frames = cuts.slice(1).flatMap((cut, i) => {
        const { skipped, left } = framing.skipUnwanted(stream.slice(cuts[i], cut), filter);
        expect(skipped).not.toMatch(filter);
        return [skipped, ...framing.split(left)];
      });
      expect(frames.join('')).toBe(stream);
      const read = frames.flatMap((frame) => framing.parse(frame, filter) ?? []);
      expect(read).toEqual(events.filter(({ word }) => word === 'usage'));
    }),
);

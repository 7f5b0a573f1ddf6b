import { describe, expect, test } from 'vitest';
import { fromBytes, JsonScanner, parseBytes, toBytes } from '../../../src/providers/json/bytes.ts';
import { anyJson, asciiOnly, holds } from '../../support/properties.js';

describe('JSON as bytes', () => {
  test('is read the same with and without escapes', () =>
    holds(anyJson, (value) => {
      const json = JSON.stringify(value);
      for (const text of [toBytes(json), asciiOnly(json)])
        expect(JSON.parse(fromBytes(JSON.stringify(parseBytes(text))))).toEqual(value);
    }));

  test.each([1, 999, 1000, 1001, 2_000_000])('a string with %i escapes ends at its own quote', (escapes) => {
    const string = JSON.stringify(`"${'\\'.repeat(escapes - 1)}`);
    expect(new JsonScanner().end(`${string},"next"`, 0)).toBe(string.length);
    const scanner = new JsonScanner();
    // The first piece ends in the middle of the last escape.
    expect([scanner.end(string.slice(0, -2), 0), scanner.end(string.slice(-2), 0)]).toEqual([-1, 2]);
  });
});

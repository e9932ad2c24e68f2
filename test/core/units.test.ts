import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parseBytes, parseDuration } from '../../src/core/units.js';

test.each([
  ['90', 90],
  ['1800ms', 1.8],
  ['1e2s', 100],
  ['1h 30 min', 5400],
  ['PT4M19S', 259],
  ['2:30', 150],
  ['00:90:00', 5400],
  ['1-12', 129_600],
  ['1-02:03:04', 93_784],
  ['', undefined],
  ['1h30', undefined],
  ['-1h', undefined],
  ['1e999', undefined],
])('the duration "%s" is %s s', (text, seconds) => expect(parseDuration(text)).toBe(seconds));

test.each([
  ['12', 12, 12],
  ['512M', 2 ** 29, 512e6],
  ['2 kB', 2048, 2000],
  ['1.5GiB', 1.5 * 2 ** 30, 1.5 * 2 ** 30],
  ['M', undefined, undefined],
  ['3 apples', undefined, undefined],
])('"%s" is %s bytes, or %s in thousands', (text, binary, decimal) => {
  expect([parseBytes(text), parseBytes(text, 1000)]).toEqual([binary, decimal]);
});

test('every spelling of a duration gives the same seconds', () => {
  fc.assert(
    fc.property(fc.nat(400), fc.nat(23), fc.nat(59), fc.nat(59), (d, h, m, s) => {
      for (const text of [`${d}-${h}:${m}:${s}`, `${d}d ${h}h${m}m ${s}s`, `P${d}DT${h}H${m}M${s}S`])
        expect(parseDuration(text)).toBe(((24 * d + h) * 60 + m) * 60 + s);
    }),
  );
});

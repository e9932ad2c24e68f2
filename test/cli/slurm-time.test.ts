import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatSlurmTime } from '../../src/cli/requests.js';
import { parseDuration } from '../../src/core/units.js';

test.each([
  [0.001, '00:00:01'],
  [3599.2, '01:00:00'],
  [93_784, '1-02:03:04'],
])('%d s is %s', (seconds, text) => expect(formatSlurmTime(seconds)).toBe(text));

test('a time reads back as the next whole second', () => {
  const seconds = fc.double({ min: 1e-6, max: 1e9, noNaN: true });
  fc.assert(fc.property(seconds, (each) => parseDuration(formatSlurmTime(each)) === Math.ceil(each)));
});

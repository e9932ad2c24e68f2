import fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatSlurmTime, parseSlurmTime } from '../../src/cli/slurm-time.js';

test.each([
  [0.001, '00:00:01'],
  [3599.2, '01:00:00'],
  [93_784, '1-02:03:04'],
])('%d s is %s', (seconds, text) => expect(formatSlurmTime(seconds)).toBe(text));

test.each([
  ['2:30', 150],
  ['1-12', 129_600],
  ['90', undefined],
])('%s is %s s', (text, seconds) => expect(parseSlurmTime(text)).toBe(seconds));

test('a time reads back as the next whole second', () => {
  const seconds = fc.double({ min: 1e-6, max: 1e9, noNaN: true });
  fc.assert(fc.property(seconds, (each) => parseSlurmTime(formatSlurmTime(each)) === Math.ceil(each)));
});

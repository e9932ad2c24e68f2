import { expect, test } from 'vitest';
import { durationArgument, instantArgument } from '../../src/cli/options.js';

test.each([
  ['90', 90],
  ['1e3', 1000],
  ['500ms', 0.5],
  ['1.5h', 5400],
  ['1h30m', 5400],
  ['5m 00s', 300],
  ['10:00', 600],
  ['1-02:03:04', 93_784],
])('the duration %s is %d s', (text, seconds) => {
  expect(durationArgument(text)).toBe(seconds);
});

test.each(['', '0', '-3', '1h30', '1.2.3h', 'h', '5 months'])('"%s" is no duration', (text) => {
  expect(() => durationArgument(text)).toThrow('Expected seconds above 0');
});

test('an instant is a local or zoned date, epoch milliseconds or an age', () => {
  expect(instantArgument('2024-02-29')).toBe(new Date(2024, 1, 29).getTime());
  expect(instantArgument('2024-03-01T00:30+02:00')).toBe(Date.UTC(2024, 1, 29, 22, 30));
  expect(instantArgument('1700000000000')).toBe(1.7e12);
  expect((Date.now() - instantArgument('1d12h')) / 3_600_000).toBeCloseTo(36, 1);
});

test.each(['2026-02-31', '2026-02-29T10:00Z', '2026-04-31 10:00'])('%s is refused', (text) => {
  expect(() => instantArgument(text)).toThrow(`There is no day ${text.slice(0, 10)}`);
});

import { expect, test } from 'vitest';
import { endWhenStuck } from '../../src/cli/run/auto-timeout.js';

/** Plays a run of 3,000 s second by second. `usage` gives its counters at each. */
function play(limitSeconds, usage) {
  const warnedAt = [];
  let endedAt;
  let seconds = 0;
  const check = endWhenStuck(limitSeconds, () => warnedAt.push(seconds));
  for (; seconds < 3000; seconds++)
    check({
      seconds,
      cpuSeconds: 0,
      ioBytes: 0,
      clientSeconds: 0,
      ...usage(seconds),
      timeOut: () => (endedAt = seconds),
    });
  return { warnedAt, endedAt };
}

test.each([
  ['computes', (t) => ({ cpuSeconds: t })],
  ['downloads slowly', (t) => ({ ioBytes: 1000 * t })],
  ['works in bursts', (t) => ({ cpuSeconds: Math.floor(t / 50) })],
  ['waits for a daemon', (t) => ({ clientSeconds: t })],
  ['cannot be measured', () => ({ cpuSeconds: undefined })],
])('a late run that %s gets one warning, and goes on', (_, usage) => {
  expect(play(100, usage)).toEqual({ warnedAt: [100], endedAt: undefined });
});

test.each([
  ['from its start, under a short limit', 5, 0, 60],
  ['long before its limit', 300, 10, 300],
  ['after its limit', 100, 500, 560],
  ['under a long limit', 2000, 1900, 2100],
])('a run that hangs %s is ended', (_, limit, hangsAt, endedAt) => {
  const usage = (t) => ({ cpuSeconds: Math.min(t, hangsAt) + 1e-4 * t, ioBytes: 8 * t });
  expect(play(limit, usage)).toEqual({ warnedAt: [limit, endedAt], endedAt });
});

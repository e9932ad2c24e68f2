import { ifGiven } from '../core/checks.js';
import { formatDuration, formatInstant, formatPercent } from '../core/format.js';
import type { Explanation } from '../model/default/explain.js';
import type { Prediction } from '../model/prediction.js';

/** A cause with a smaller share of the time is not shown. */
const LEAST_SHARE = 0.01;

export function describePrediction({ seconds, low, high, runs, borrowed }: Prediction): string {
  const range = `90 % range ${formatDuration(low)} to ${formatDuration(high)}`;
  const own = runs === 0 && borrowed ? [] : [count(runs, 'run')];
  const others = borrowed
    ? [`${count(borrowed.runs, 'run')} borrowed from ${count(borrowed.jobs, 'other job')}`]
    : [];
  return `about ${formatDuration(seconds)} (${range}, from ${[...own, ...others].join(' and ')})`;
}

/** A sum such as `10 s base + 4 s codec=xz + 1 s cpu`. Undefined if the base is all there is. */
export function describeCauses(why: Explanation, labels: Record<string, string> = {}): string | undefined {
  const values = new Map(Object.entries(labels));
  const parts = [
    ...Object.entries(why.labels ?? {}).map(
      ([name, seconds]) =>
        [values.has(name) ? `${name}=${values.get(name)}` : `no ${name}`, seconds] as const,
    ),
    ["this host's speed, going by other jobs", why.otherJobs ?? 0] as const,
    ...(['limit', 'size', 'cpu', 'memory', 'disk', 'signals'] as const).map(
      (cause) => [cause, why[cause] ?? 0] as const,
    ),
  ];
  const shown = parts
    .filter(([, seconds]) => Math.abs(seconds) >= LEAST_SHARE * why.seconds)
    .map(([cause, seconds]) => `${seconds < 0 ? '−' : '+'} ${formatDuration(Math.abs(seconds))} ${cause}`);
  return shown.length > 0
    ? `${formatDuration(why.base - (why.otherJobs ?? 0))} base ${shown.join(' ')}`
    : undefined;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}

// For the cells of a table, in which the unknown stays undefined.
export const duration = (seconds?: number): string | undefined => ifGiven(seconds, formatDuration);
export const instant = (time?: number): string | undefined => ifGiven(time, formatInstant);
export const percent = (fraction?: number, digits?: number): string | undefined =>
  ifGiven(fraction, (known) => formatPercent(known, digits));

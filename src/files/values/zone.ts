import { attempt } from '../../core/errors.js';

/** Turns a clock's reading, given as if it were UTC, into epoch milliseconds. */
export type Zone = (clockMs: number) => number;

export const DAY_MS = 86_400_000;
const QUARTER_HOUR_MS = 900_000;
const MOST_CACHED_OFFSETS = 10_000;

/** Milliseconds ahead of UTC for `Z`, `UTC`, `+01:00`, `GMT-5` and the like. */
export function offsetOf(text: string): number | undefined {
  const match = /^(?:z|utc|gmt|(?:utc|gmt)?\s*([+-])([01]?\d)(?::?([0-5]\d))?(?: utc)?)$/i.exec(text);
  if (!match) return undefined;
  return (match[1] === '-' ? -60_000 : 60_000) * (60 * Number(match[2] ?? 0) + Number(match[3] ?? 0));
}

/** A reading that occurs twice when the clocks go back is taken as the first, and `repeated` learns the second. */
export function zoneNamed(name: string, repeated?: Map<number, number>): Zone | undefined {
  const fixed = offsetOf(name);
  if (fixed !== undefined) return (clockMs) => clockMs - fixed;
  const timeZone = name === 'local' ? undefined : name;
  const format = attempt(() => new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' }));
  if (!format) return undefined;
  // Asking Intl takes microseconds, and offsets change only on quarter hours.
  const offsets = new Map<number, number>();
  const offsetAt = (time: number): number => {
    const quarter = Math.floor(time / QUARTER_HOUR_MS);
    if (offsets.size > MOST_CACHED_OFFSETS) offsets.clear();
    if (!offsets.has(quarter))
      offsets.set(quarter, offsetOf(/GMT(?:[+-]\d\d:\d\d)?/.exec(format.format(time))![0]) ?? 0);
    return offsets.get(quarter)!;
  };
  return (clockMs) => {
    const [before, after] = [offsetAt(clockMs - DAY_MS), offsetAt(clockMs + DAY_MS)];
    const [fitsBefore, fitsAfter] = [before, after].map((offset) => offsetAt(clockMs - offset) === offset);
    if (fitsBefore && fitsAfter && before !== after) repeated?.set(clockMs - before, clockMs - after);
    return clockMs - (fitsAfter && !fitsBefore ? after : before);
  };
}

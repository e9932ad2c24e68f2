// Peaks that come back every day, week, fortnight or month, and so concern only the runs that start at such a time.

export const DAY_MS = 86_400_000;

/** A run's start, and whether it needed far more than is usual. */
export interface Dated {
  time?: number | undefined;
  isPeak: boolean;
}

/** In days. The tolerances allow for a change of the clocks, a late start, and months' lengths and last working days. */
const CYCLES = [
  { period: 1, tolerance: 0.0625 },
  { period: 7, tolerance: 0.75 },
  { period: 14, tolerance: 0.75 },
  { period: 30.5, tolerance: 2.6 },
];
type Cycle = (typeof CYCLES)[number];

/** Peaks that are due at more than this share of the ordinary runs lined up by chance. */
const MOST_FALSE_ALARMS = 0.3;

interface Peak<T> {
  run: T;
  day: number;
  ordinaryBefore: number;
}

/**
 * For each run that is a regular peak, a test of whether it is due again at an instant. A peak is regular if it is one
 * of three in a row, each a period after the last, with ordinary runs between them. No time zone is needed.
 * O(peaks × runs).
 */
export function regularPeaks<T extends Dated>(runs: readonly T[]): Map<T, (time: number) => boolean> {
  const peaks: Peak<T>[] = [];
  const ordinary: number[] = [];
  for (const run of runs) {
    if (run.time === undefined) continue;
    const day = run.time / DAY_MS;
    if (run.isPeak) peaks.push({ run, day, ordinaryBefore: ordinary.length });
    else ordinary.push(day);
  }
  const regular = new Map<T, (time: number) => boolean>();
  for (const cycle of CYCLES) {
    const found = inChains(
      peaks.filter(({ run }) => !regular.has(run)),
      cycle,
    );
    const falseAlarms = ordinary.filter((day) => found.some((peak) => isInPhase(day - peak.day, cycle)));
    if (falseAlarms.length > MOST_FALSE_ALARMS * ordinary.length) continue;
    for (const { run, day } of found) regular.set(run, (time) => isInPhase(time / DAY_MS - day, cycle));
  }
  return regular;
}

function inChains<T>(peaks: Peak<T>[], { period, tolerance }: Cycle): Peak<T>[] {
  const away = (peak: Peak<T>, days: number): Peak<T>[] =>
    peaks.filter(
      (other) =>
        other.ordinaryBefore !== peak.ordinaryBefore && Math.abs(other.day - peak.day - days) <= tolerance,
    );
  const chains = peaks.flatMap((peak) => {
    const [before, after] = [away(peak, -period), away(peak, period)];
    return before.length > 0 && after.length > 0 ? [...before, peak, ...after] : [];
  });
  return [...new Set(chains)];
}

function isInPhase(days: number, { period, tolerance }: Cycle): boolean {
  return Math.abs(days - period * Math.round(days / period)) <= tolerance;
}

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

/**
 * For each run that is a regular peak, a test of whether it is due again at an instant. A peak is regular if it is one
 * of three in a row, each a period after the last, with ordinary runs between them. No time zone is needed. O(peaks²).
 */
export function regularPeaks<T extends Dated>(runs: readonly T[]): Map<T, (time: number) => boolean> {
  const peaks: { run: T; day: number; ordinaryBefore: number }[] = [];
  let ordinaryBefore = 0;
  for (const run of runs)
    if (!run.isPeak) ordinaryBefore++;
    else if (run.time !== undefined) peaks.push({ run, day: run.time / DAY_MS, ordinaryBefore });

  const regular = new Map<T, (time: number) => boolean>();
  for (const cycle of CYCLES) {
    const open = peaks.filter(({ run }) => !regular.has(run));
    for (const peak of open) {
      const [before, after] = [-1, 1].map((side) =>
        open.filter(
          (other) =>
            other.ordinaryBefore !== peak.ordinaryBefore &&
            Math.abs(other.day - peak.day - side * cycle.period) <= cycle.tolerance,
        ),
      );
      if (before!.length === 0 || after!.length === 0) continue;
      for (const { run, day } of [...before!, peak, ...after!])
        regular.set(run, (time) => isInPhase(time / DAY_MS - day, cycle));
    }
  }
  return regular;
}

function isInPhase(days: number, { period, tolerance }: Cycle): boolean {
  return Math.abs(days - period * Math.round(days / period)) <= tolerance;
}

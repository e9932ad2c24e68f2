// Peaks that come back every day, week, fortnight or month, and so concern only the runs that start at such a time.

export const DAY_MS = 86_400_000;

/** The tolerances allow for a change of the clocks, a late start, and months' lengths and last working days. */
const CYCLES = [
  { period: DAY_MS, tolerance: DAY_MS / 16 },
  { period: 7 * DAY_MS, tolerance: 0.75 * DAY_MS },
  { period: 14 * DAY_MS, tolerance: 0.75 * DAY_MS },
  { period: 30.5 * DAY_MS, tolerance: 2.6 * DAY_MS },
];

/** Peaks that are due at more than this share of the ordinary runs lined up by chance. */
const MOST_FALSE_ALARMS = 0.3;

/**
 * The regular ones among `peaks`, each with a test of whether it is due again at an instant. A peak is regular if it is
 * one of three in a row, each a period after the last, with `ordinary` runs between them and few at their time. No time
 * zone is needed. O(peaks × runs).
 */
export function regularPeaks(peaks: number[], ordinary: number[]): Map<number, (time: number) => boolean> {
  const regular = new Map<number, (time: number) => boolean>();
  const ordinaryBefore = new Map(peaks.map((peak) => [peak, ordinary.filter((time) => time < peak).length]));
  for (const cycle of CYCLES) {
    const open = peaks.filter((peak) => !regular.has(peak));
    const chains = open.flatMap((peak) => {
      const apart = open.filter((other) => ordinaryBefore.get(other) !== ordinaryBefore.get(peak));
      const near = (time: number): number[] => apart.filter((one) => Math.abs(one - time) <= cycle.tolerance);
      const [before, after] = [near(peak - cycle.period), near(peak + cycle.period)];
      return before.length > 0 && after.length > 0 ? [...before, peak, ...after] : [];
    });
    const found = [...new Set(chains)];
    const falseAlarms = ordinary.filter((time) => found.some((peak) => isInPhase(time - peak, cycle)));
    if (falseAlarms.length > MOST_FALSE_ALARMS * ordinary.length) continue;
    for (const peak of found) regular.set(peak, (time) => isInPhase(time - peak, cycle));
  }
  return regular;
}

/** Whether `ms` is about a whole number of periods. */
export function isInPhase(ms: number, { period, tolerance }: (typeof CYCLES)[number]): boolean {
  return Math.abs(ms - period * Math.round(ms / period)) <= tolerance;
}

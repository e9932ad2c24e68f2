import { Random } from '../../core/random.js';
import { clamp } from '../../core/statistics.js';
import type { Seasons } from './features.js';

/** A window of `width` steps that begins `lead` steps after the origin of its forecast. */
export interface WindowShape {
  lead: number;
  width: number;
}

/** The gap between examples grows e-fold with every so many, so recent steps count most. */
const EXAMPLES_PER_THINNING = 300;
/** Windows that overlap by more than all but this share add little. */
const LEAST_SHIFT = 1 / 16;
const FEWEST_EXAMPLES = 16;
/** The first cycle of a long period is left out once another cycle, or this many steps, have followed it. */
const SETTLED_STEPS = 2000;
const MOST_PEAKS = 60;
/** A peak is this many times the mean count. */
const PEAK_RATIO = 8;

/**
 * The origins to learn from, of windows that were observed: every recent one, fewer and fewer older ones, and those
 * whose window lies one period after a peak.
 */
export function originsOf(seasons: Seasons, { lead, width }: WindowShape): number[] {
  const { history, periods, daySteps, end } = seasons;
  const { blockSteps, recentFrom, first } = history;
  const origins = new Set<number>();
  const add = (step: number): void => {
    // An origin inside a block would see part of its own future.
    const origin = step < recentFrom ? step - (step % blockSteps) : step;
    const to = origin + lead + width;
    if (to <= end && 2 * history.observed(to - width, to) > width && history.observed(origin - 1, origin) > 0)
      origins.add(origin);
  };
  // Nothing in a first cycle could be foreseen, so its errors say nothing of the next one.
  const isSettled = (period: number): boolean => end - first - period >= Math.min(period, SETTLED_STEPS);
  const cycle = periods.findLast(isSettled) ?? periods.find((period) => period < daySteps) ?? 0;
  const unforeseen = clamp(cycle - lead, 0, Math.max(0, end - first - lead - width - FEWEST_EXAMPLES));
  const oldest = Math.max(first + unforeseen, lead + width >= blockSteps ? 0 : recentFrom);
  // Random gaps, since even ones could keep step with a period.
  const random = new Random(lead + width);
  for (let step = end - lead - width; step > oldest;) {
    add(step);
    const thinning = Math.expm1(origins.size / EXAMPLES_PER_THINNING);
    step -= Math.floor(1 + LEAST_SHIFT * width + 2 * random.next() * thinning);
  }
  for (const peak of stepsAfterPeaks(seasons)) add(peak - lead - random.below(width));
  return [...origins];
}

/**
 * The steps before `end` that come one period after a peak, since a sample of steps would miss a burst that comes once
 * a day. They are chosen by what went before and not by their own count, so they do not bias the fit.
 */
function stepsAfterPeaks({ history, periods, end }: Seasons): number[] {
  if (periods.length === 0) return [];
  const least = PEAK_RATIO * history.mean(history.first, end);
  const peaks: number[] = [];
  for (let step = end - 1; step >= history.first; step -= step < history.recentFrom ? history.blockSteps : 1)
    if (history.mean(step, step + 1) > least) peaks.push(step);
  return periods.flatMap((period) =>
    peaks
      .map((peak) => peak + Math.round(period))
      .filter((step) => step < end)
      .slice(0, MOST_PEAKS),
  );
}

import { clamp, mean, quantileOfSorted } from '../../../core/statistics.js';
import { findPeriods } from '../../periods.js';
import { LONGEST_MEMORY, type Shape } from './features.js';

/** Shares of the way from the quiet level to the busy one. The gap between them keeps a phase from flickering. */
const BUSY_ABOVE = 0.55;
const QUIET_BELOW = 0.45;
const OUTLIER_QUANTILE = 0.98;
/** Cycles are looked for in the latest samples only, which bounds the cost. */
const SEARCHED = 8192;
const LONGEST_PERIOD = LONGEST_MEMORY / 2;

/** `columns` are one resource's stretches, and must hold a measured value. */
export function shapeOf(columns: Float64Array[], withPeriods: boolean): Shape {
  const sorted = new Float64Array(columns.flatMap((column) => [...column])).filter((use) => use >= 0).sort();
  const [least, most] = [1 - OUTLIER_QUANTILE, OUTLIER_QUANTILE].map((q) => quantileOfSorted(sorted, q));
  const tamed = (values: Float64Array): Float64Array => values.map((use) => clamp(use, least!, most!));
  // The quiet and the busy level are the means of the use on either side of its mean.
  const all = tamed(sorted);
  const middle = mean(all);
  const quiet = mean(all.filter((use) => use <= middle)) || least!;
  const busy = mean(all.filter((use) => use > middle)) || most!;
  return {
    typical: quantileOfSorted(sorted, 0.5),
    periods: withPeriods ? periodsOf(columns.map(tamed)) : [],
    busyAbove: quiet + BUSY_ABOVE * (busy - quiet),
    quietBelow: quiet + QUIET_BELOW * (busy - quiet),
  };
}

/** In whole samples. Nothing is known of the time between two stretches, so a gap keeps them from being compared. */
function periodsOf(columns: Float64Array[]): number[] {
  const series: number[] = [];
  for (const column of columns) {
    for (let gap = Math.min(series.length, column.length, LONGEST_PERIOD); gap > 0; gap--) series.push(NaN);
    series.push(...column.subarray(-SEARCHED));
  }
  const periods = findPeriods(Float64Array.from(series.slice(-SEARCHED)), LONGEST_PERIOD);
  return [...new Set(periods.map(Math.round))].reverse();
}

import { clamp, quantileOfSorted } from '../../../core/statistics.js';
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
  const all = new Float64Array(columns.reduce((total, column) => total + column.length, 0));
  let count = 0;
  for (const column of columns) for (const value of column) if (!Number.isNaN(value)) all[count++] = value;
  const sorted = all.subarray(0, count).sort();
  const [quiet, busy] = twoLevels(sorted);
  return {
    typical: quantileOfSorted(sorted, 0.5),
    periods: withPeriods ? periodsOf(columns, sorted) : [],
    busyAbove: quiet + BUSY_ABOVE * (busy - quiet),
    quietBelow: quiet + QUIET_BELOW * (busy - quiet),
  };
}

/** In whole samples. Nothing is known of the time between two stretches, so a gap keeps them from being compared. */
function periodsOf(columns: Float64Array[], sorted: Float64Array): number[] {
  const [least, most] = [1 - OUTLIER_QUANTILE, OUTLIER_QUANTILE].map((q) => quantileOfSorted(sorted, q));
  const series: number[] = [];
  for (const column of columns) {
    for (let gap = Math.min(series.length, column.length, LONGEST_PERIOD); gap > 0; gap--) series.push(NaN);
    for (const value of column.subarray(-SEARCHED)) series.push(clamp(value, least!, most!));
  }
  const periods = findPeriods(Float64Array.from(series.slice(-SEARCHED)), LONGEST_PERIOD);
  return [...new Set(periods.map(Math.round))].reverse();
}

/** The means of the two groups that differ most (Otsu's method), with outliers clipped. O(n). */
function twoLevels(sorted: Float64Array): [quiet: number, busy: number] {
  const ceiling = quantileOfSorted(sorted, OUTLIER_QUANTILE);
  const total = sorted.reduce((sum, value) => sum + Math.min(value, ceiling), 0);
  let levels: [number, number] = [ceiling, ceiling];
  let widest = 0;
  let below = 0;
  for (let count = 1; count < sorted.length; count++) {
    below += Math.min(sorted[count - 1]!, ceiling);
    const quiet = below / count;
    const busy = (total - below) / (sorted.length - count);
    const separation = count * (sorted.length - count) * (busy - quiet) ** 2;
    if (separation > widest) {
      widest = separation;
      levels = [quiet, busy];
    }
  }
  return levels;
}

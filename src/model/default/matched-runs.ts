import { clamp, mean, median } from '../../core/statistics.js';
import { weightedMedianInPlace } from './select.js';

/** A past run, as `explain` sees it. */
export interface ExplainedRun {
  /** Log time without size. */
  work: number;
  /** The part of it that the linear model puts down to contention. */
  contention: number;
  /** The user's signals, scaled. */
  signals: number[];
}

const FEWEST_RUNS = 10;
/** The user's signals matter if runs that are matched on them differ by less than this share of what others do. */
const MATCHED_SHARE = 0.7;
const LARGEST_FACTOR = 2;

/**
 * A user's signal may act in steps, like a codec's number, and what a linear model misses of that it can put down to
 * contention. Nearest-neighbour matching on the signals takes them out. Returns the factor on the contention effects
 * that the matched pairs bear out, or undefined if the signals make no clear difference. O(runs² × signals).
 */
export function contentionFactor(runs: readonly ExplainedRun[]): number | undefined {
  const count = runs.length;
  if (count < FEWEST_RUNS) return undefined;
  // The search starts half the runs away, so that a tie does not pair runs that met the same neighbours.
  const distant = (index: number, offset = 0): ExplainedRun => runs[(index + (count >> 1) + offset) % count]!;
  const matches = runs.map((run, index) => {
    let [nearest, least] = [distant(index), Infinity];
    for (let offset = 0; offset < count && least > 0; offset++) {
      const other = distant(index, offset);
      let distance = 0;
      for (let slot = 0; slot < run.signals.length; slot++)
        distance += Math.abs(run.signals[slot]! - other.signals[slot]!);
      if (other !== run && distance < least) [nearest, least] = [other, distance];
    }
    return nearest;
  });
  const differences = runs.map((run, index) => run.work - matches[index]!.work);
  const level = median(runs.map(({ work }) => work));
  const unmatched = Math.SQRT2 * mean(runs.map(({ work }) => Math.abs(work - level)));
  if (!(mean(differences.map(Math.abs)) < MATCHED_SHARE * unmatched)) return undefined;
  // Least absolute deviations through the origin: the median of the slopes, weighted by the steps in contention.
  const steps = runs.map((run, index) => run.contention - matches[index]!.contention);
  const slopes = Float64Array.from(steps, (step, index) =>
    clamp(differences[index]! / step || 0, 0, LARGEST_FACTOR),
  );
  return weightedMedianInPlace(slopes, Float64Array.from(steps, Math.abs), count);
}

import { mean, quantile, quantileOfSorted } from '../../core/statistics.js';
import type { MemoryPeak } from './usage-log.js';

/** The mean excess of a high peak over a lower one, in log, before any run tells. It counts as one run. */
const PRIOR_EXCESS = 0.06;
/** The tail is fitted to this share of the runs, and to at least three. */
const TAIL_SHARE = 0.25;
/** Far out, a normal tail falls off this much faster than over its highest quarter. */
const THINNING = 1.5;
/** A wider gap among the highest peaks is more likely a second kind of run than a tail that goes on. */
const WIDEST_TAIL = 0.35;
/** The latest runs, which show growth before it shows in the whole log. */
const LATEST_RUNS = 5;

/**
 * The conformal quantile of `peaks`, which are oldest first: the next one exceeds the k-th largest of n with
 * probability k / (n + 1). Past the largest the tail is exponential. A kill is a lower bound, so it counts with the
 * tail's mean excess added.
 */
export function upperBound(peaks: MemoryPeak[], confidence: number): number {
  const finished = peaks.filter((peak) => !peak.killed).map((peak) => peak.value);
  const high = finished
    .toSorted((a, b) => a - b)
    .slice(-Math.max(3, Math.ceil(TAIL_SHARE * finished.length) + 1));
  const excess = ((mean(high) - high[0]!) * high.length + PRIOR_EXCESS) / high.length;
  const tail = Math.min(excess / THINNING, WIDEST_TAIL);
  // A kill far below the rest had a limit of someone else's, or a sampled peak, and says nothing of the tail.
  const values = peaks.flatMap(({ value, killed }) =>
    !killed ? value : value < high[0]! ? [] : value + tail,
  );
  const sorted = Float64Array.from(values).sort();
  const count = sorted.length;
  const expectedAbove = (count + 1) * (1 - confidence);
  const bound =
    expectedAbove <= 1 || count === 1
      ? sorted[count - 1]! - tail * Math.log(expectedAbove)
      : quantileOfSorted(sorted, Math.max(0, (count - expectedAbove) / (count - 1)));
  return Math.max(bound, quantile(finished.slice(-LATEST_RUNS), confidence / 1.25) + tail * confidence);
}

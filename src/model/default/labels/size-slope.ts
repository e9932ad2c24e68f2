import { clamp } from '../../../core/statistics.js';
import { keyOf } from './effects.js';
import type { Example } from './examples.js';

/** Before sizes have differed, time is taken to grow a little slower than size. */
const FIRST_SLOPE = 0.8;
/** The earlier slope counts as much as one pair of runs whose log sizes differ by this. */
const EARLIER_WEIGHT = 0.3;
const STEEPEST = 3;

/**
 * Log time per log size: the weighted median of the slopes between successive runs that agree in `columns`
 * (after Theil and Sen). Neither those labels nor a drift can bend it. O(n log n).
 */
export function sizeSlopeOf(
  runs: readonly Example[],
  columns: readonly number[],
  earlier = FIRST_SLOPE,
): number {
  const previous = new Map<number, Example>();
  const pairs = [{ slope: earlier, weight: EARLIER_WEIGHT }];
  let total = EARLIER_WEIGHT;
  for (const run of runs) {
    if (run.logSize === null) continue;
    const key = keyOf(run, columns);
    const other = previous.get(key) ?? run;
    previous.set(key, run);
    const step = run.logSize - other.logSize!;
    if (step === 0) continue;
    pairs.push({ slope: (run.logSeconds - other.logSeconds) / step, weight: Math.abs(step) });
    total += Math.abs(step);
  }
  let below = 0;
  const middle = pairs.sort((a, b) => a.slope - b.slope).find(({ weight }) => (below += weight) >= total / 2);
  return clamp(middle!.slope, 0, STEEPEST);
}

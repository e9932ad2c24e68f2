// The one detector of lasting change: have the latest values of a series left the range of the earlier ones?
import { mean, median, quantileOfSorted } from '../core/statistics.js';

/** A change at the end of a series of logs. */
export interface Change {
  /** How many of the latest values show it. */
  runs: number;
  /** The median of those, less the median of the earlier ones. */
  change: number;
}

/** What the last `runs` values must show against at least `earlier` earlier ones. */
interface Test {
  runs: number;
  earlier: number;
  /** How many of them may look as before. */
  exceptions: number;
  /** The least change, as a log and in multiples of the distance within which nine earlier values in ten lay. */
  change: number;
  reaches: number;
  /** The others all lie beyond this quantile of the earlier values, and this share of the least change. */
  quantile: number;
  share: number;
}

/** The larger a change is, the fewer runs it takes to confirm. */
const LARGE_STEP: Test = {
  runs: 3,
  earlier: 5,
  exceptions: 0,
  change: Math.log(1.8),
  reaches: 2.5,
  quantile: 0.98,
  share: 0.8,
};
const SMALL_STEP: Test = {
  runs: 8,
  earlier: 10,
  exceptions: 1,
  change: Math.log(1.2),
  reaches: 1.5,
  quantile: 0.9,
  share: 0.5,
};
const DRIFT: Test = {
  runs: 16,
  earlier: 12,
  exceptions: 2,
  change: Math.log(1.5),
  reaches: 2,
  quantile: 0.9,
  share: 0.5,
};
/** A drift goes the same way through so many stretches of the series, by at least this share from each to the next. */
const DRIFT_STRETCHES = 4;
const LEAST_DRIFT_SHARE = 0.05;
/** A few values understate the spread, so it is raised by this many values' worth. */
const SMALL_SAMPLE = 3;
/** A series that has swung one way may swing this share as far the other way. */
const OTHER_SIDE = 0.7;
/** A value shows a change if it goes at least this share as far as the median of them. */
const OWN_SHARE = 0.45;
const MOST_OF_THE_WAY = 0.7;

/**
 * Finds a step of 1.8 times after 3 values, and one of 1.2 times after 8. A noisy series needs a larger change, and one
 * whose level has come and gone needs a change beyond those swings. `logs` has the oldest first. Ask after each new
 * value, and once a change is found, leave out the values before it. O(n log n).
 */
export function findChange(logs: readonly number[]): Change | undefined {
  if (logs.length < LARGE_STEP.earlier + LARGE_STEP.runs) return undefined;
  // A large step is tested on all the values that have shown it, in case it was not clear at the third.
  const last = logs[logs.length - 1]!;
  let centre = 0;
  for (let index = 0; index < logs.length; index++) centre += logs[index]! / logs.length;
  // Most series end near their centre, which is quick to see.
  if (Math.abs(last - centre) < (SMALL_STEP.share * SMALL_STEP.change) / 2) return undefined;
  let runs = LARGE_STEP.runs;
  while (
    runs < SMALL_STEP.runs &&
    (logs[logs.length - 1 - runs]! - centre) / (last - centre) > MOST_OF_THE_WAY
  )
    runs++;
  return (
    changeSince(logs, logs.length - runs, runs === LARGE_STEP.runs ? LARGE_STEP : { ...LARGE_STEP, runs }) ??
    changeSince(logs, logs.length - SMALL_STEP.runs, SMALL_STEP)
  );
}

/** Finds a steady drift that has taken the latest values past 1.5 times the first ones. O(n log n). */
export function findDrift(logs: readonly number[]): Change | undefined {
  const found =
    logs.length < DRIFT.earlier + DRIFT.runs ? undefined : changeSince(logs, DRIFT.earlier, DRIFT);
  if (!found) return undefined;
  const length = logs.length / DRIFT_STRETCHES;
  const levels = Array.from({ length: DRIFT_STRETCHES }, (_, index) =>
    median(logs.slice(index * length, (index + 1) * length)),
  );
  const steps = levels.slice(1).map((level, index) => (level - levels[index]!) / found.change);
  return steps.every((step) => step > LEAST_DRIFT_SHARE) ? found : undefined;
}

/** The last values against the first `end`. */
function changeSince(logs: readonly number[], end: number, test: Test): Change | undefined {
  if (end < test.earlier || !standApart(logs, end, test)) return undefined;
  return changeBetween(logs.slice(0, end), logs.slice(-test.runs), test);
}

/** A quick look, without sorting, at whether the recent values could pass the test against the first `end`. */
function standApart(logs: readonly number[], end: number, { runs, exceptions, quantile }: Test): boolean {
  let side = 0;
  let missed = 0;
  for (let back = 1; back <= runs && missed <= exceptions; back++) {
    const log = logs[logs.length - back]!;
    let below = 0;
    for (let index = 0; index < end; index++) if (logs[index]! < log) below++;
    side ||= 2 * below > end ? 1 : -1;
    if ((side > 0 ? below : end - below) < quantile * (end - 1)) missed += back === 1 ? runs : 1;
  }
  return missed <= exceptions;
}

/** How many independent values a series is worth, from how much of its mean spread lies between neighbours. */
function independentCount(logs: readonly number[]): number {
  const centre = mean(logs);
  const spread = mean(logs.map((log) => Math.abs(log - centre)));
  const steps = mean(logs.slice(1).map((log, index) => Math.abs(log - logs[index]!)));
  // For independent values the steps are √2 times the spread.
  const share = Math.min((steps / spread) ** 2 / 2 || 1, 1);
  return Math.max((logs.length * share) / (2 - share), 2);
}

/** Whether as many `earlier` values as show a change from `level` went most of the way there, so that it may pass again. */
function hasBeenBefore(earlier: readonly number[], level: number, { runs, change }: Change): boolean {
  return earlier.filter((log) => (log - level) / change > MOST_OF_THE_WAY).length >= runs;
}

function changeBetween(earlier: number[], recent: number[], test: Test): Change | undefined {
  const sorted = new Float64Array(earlier).sort();
  const level = quantileOfSorted(sorted, 0.5);
  const change = median(recent) - level;
  const side = Math.sign(change);
  const reach = (q: number): number => Math.abs(quantileOfSorted(sorted, side > 0 ? q : 1 - q) - level);
  const spread = Math.max(reach(0.9), OTHER_SIDE * reach(0.1));
  // The first values of a drift follow each other closely too, but that is the drift itself.
  const count = test === DRIFT ? earlier.length : independentCount(earlier);
  const leastChange = Math.max(test.change, test.reaches * spread * (1 + SMALL_SAMPLE / count));
  if (Math.abs(change) < leastChange) return undefined;
  const usual = Math.max(reach(test.quantile), test.share * leastChange, OWN_SHARE * Math.abs(change));
  const changed = recent.map((log) => side * (log - level) > usual);
  if (changed.filter((each) => !each).length > test.exceptions || !changed.at(-1)) return undefined;
  const runs = test.runs - changed.indexOf(true);
  return hasBeenBefore(earlier, level, { runs, change }) ? undefined : { runs, change };
}

import { median, quantileOfSorted } from '../core/statistics.js';
import { secondsOf } from './quantile-curve.js';
import { compare, machineChanged } from './shift/compare.js';
import type { Mark } from './shift/marks.js';

/** A lasting change in how long a job takes, which its input's size, its labels, its host and the probes do not account for. */
export interface Shift {
  /** The typical seconds before the change, for a run like the latest ones. */
  before: number;
  /** The typical seconds since. */
  after: number;
  /** `after / before`. */
  ratio: number;
  /** How many runs have shown the change. */
  runs: number;
  /** How many of them timed out, if any did. `after` and `ratio` may then be too low. */
  timeouts?: number;
}

/** The runs since the last shift. */
export interface ShiftWatch {
  /** The first of them, against which a slow drift shows. */
  first: Mark[];
  latest: Mark[];
  runs: number;
  /** The last shift, in log time. */
  lastChange: number;
  /** The size of the changes that have been undone soon after they came, decaying slowly. */
  swing: number;
}

/** What the last `runs` runs must show against at least `earlier` earlier ones. */
interface ShiftTest {
  runs: number;
  earlier: number;
  /** How many of them may look as before. */
  exceptions: number;
  /** The least change in log time, and in multiples of the distance within which nine earlier runs in ten lay. */
  change: number;
  reaches: number;
  /** Each of them lies beyond this quantile of the earlier runs, and this share of the least change. */
  quantile: number;
  share: number;
}

const LARGE_STEP: ShiftTest = {
  runs: 3,
  earlier: 5,
  exceptions: 0,
  change: Math.log(1.8),
  reaches: 2.5,
  quantile: 0.98,
  share: 0.8,
};
const SMALL_STEP: ShiftTest = {
  runs: 8,
  earlier: 10,
  exceptions: 1,
  change: Math.log(1.2),
  reaches: 1.5,
  quantile: 0.9,
  share: 0.5,
};
const DRIFT: ShiftTest = {
  runs: 16,
  earlier: 10,
  exceptions: 2,
  change: Math.log(1.5),
  reaches: 2,
  quantile: 0.9,
  share: 0.5,
};
const FIRST_MARKS = 20;
const LATEST_MARKS = 100;
/** A drift is slow, so it is looked for on every so many runs. */
const DRIFT_INTERVAL = 4;
/** Timeouts show a change, however short their limit, if so many by chance are rarer than this. */
const TIMEOUT_CHANCE = 0.001;
/** A change that is undone within this many runs was a swing, as neighbours cause. Only larger ones then count. */
const SWING_RUNS = 25;
const BEYOND_SWING = 1.5;
const SWING_DECAY = 0.998;
/** A few runs understate the spread, so it is raised by this many runs' worth. */
const SMALL_SAMPLE = 3;
/** A run shows a change if it goes at least this share as far as the median of them. */
const OWN_SHARE = 0.45;

export function newShiftWatch(): ShiftWatch {
  return { first: [], latest: [], runs: 0, lastChange: 0, swing: 0 };
}

/** Adds a run, and returns a shift if the run confirms one. The runs from before a shift are then forgotten. */
export function watchForShift(watch: ShiftWatch, mark: Mark): Shift | undefined {
  const { first, latest } = watch;
  if (first.length < FIRST_MARKS) first.push(mark);
  if (latest.push(mark) > LATEST_MARKS) latest.shift();
  watch.runs++;
  watch.swing *= SWING_DECAY;
  let shift: Shift | undefined;
  for (const test of [LARGE_STEP, SMALL_STEP]) {
    // A step must have surprised the model when it came; otherwise the conditions explain it.
    const start = latest.length - test.runs;
    if (
      start >= test.earlier &&
      latest.slice(start, start + 1 + test.exceptions).some(({ side }) => side !== 0)
    )
      shift ??= shiftBetween(latest.slice(0, start), latest.slice(start), test);
  }
  if (watch.runs % DRIFT_INTERVAL === 0 && watch.runs >= DRIFT.runs + DRIFT.earlier)
    shift ??= shiftBetween(first.slice(0, watch.runs - DRIFT.runs), latest.slice(-DRIFT.runs), DRIFT);
  if (!shift) return undefined;
  const change = Math.log(shift.ratio);
  const lasting = Math.abs(change) > BEYOND_SWING * watch.swing || shift.timeouts !== undefined;
  if (change * watch.lastChange < 0 && watch.runs - shift.runs < SWING_RUNS)
    watch.swing = Math.max(watch.swing, Math.min(Math.abs(change), Math.abs(watch.lastChange)));
  // A timeout does not show the new level, so it cannot stand for it.
  const since = latest.slice(-shift.runs).filter(({ timedOut }) => !timedOut);
  Object.assign(watch, { first: since, latest: [...since], runs: since.length, lastChange: change });
  return lasting ? shift : undefined;
}

function shiftBetween(all: Mark[], recent: Mark[], test: ShiftTest): Shift | undefined {
  const earlier = all.filter(({ timedOut }) => !timedOut);
  const compared = earlier.length < test.earlier ? undefined : compare(earlier, recent);
  if (!compared) return undefined;
  const change = median(compared.recent);
  const side = Math.sign(change);
  const reachOf = (quantile: number): number =>
    Math.abs(quantileOfSorted(compared.earlier, side > 0 ? quantile : 1 - quantile));
  const leastChange = Math.max(
    test.change,
    test.reaches * reachOf(0.9) * (1 + SMALL_SAMPLE / compared.earlier.length),
  );
  const usual = Math.max(reachOf(test.quantile), test.share * leastChange, OWN_SHARE * Math.abs(change));
  const timeouts = recent.filter(({ timedOut }) => timedOut).length;
  const timeoutsTell =
    side > 0 && (1 - earlier.length / all.length) ** timeouts < TIMEOUT_CHANCE && 2 * timeouts > test.runs;
  const changed = compared.recent.map((residual, index) =>
    recent[index]!.timedOut
      ? side > 0 && residual > (timeoutsTell ? reachOf(0.75) : usual)
      : side * residual > usual,
  );
  if (changed.filter((each) => !each).length > test.exceptions || !changed.at(-1)) return undefined;
  if (
    (Math.abs(change) < leastChange && !timeoutsTell) ||
    machineChanged(earlier, recent, side * Math.max(side * change, leastChange))
  )
    return undefined;
  const { level } = compared;
  const runs = test.runs - changed.indexOf(true);
  const shift = {
    before: secondsOf(level),
    after: secondsOf(level + change),
    ratio: secondsOf(change),
    runs,
  };
  return timeouts > 0 ? { ...shift, timeouts: Math.min(timeouts, runs) } : shift;
}

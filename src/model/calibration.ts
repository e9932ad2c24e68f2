import { clamp, quantileOfSorted } from '../core/statistics.js';
import { LEVELS, MIDDLE, Prediction } from './prediction.js';
import { secondsOf } from './quantile-curve.js';
import { type Check, checkCount, checkFinite, checkPositive } from '../core/checks.js';
import { fields, list, where } from '../core/shapes.js';

/** Adaptive conformal prediction: turns a learner's own recent out-of-sample errors, in log time, into ranges. */
export interface Calibration {
  errors: number;
  /** Mean absolute error over the last few runs, and over the last few dozen. */
  fast: number;
  slow: number;
  /** The same over the last few hundred. */
  steady: number;
  /** The largest error in either direction, decaying slowly. */
  worst: number;
  /** Log of a factor on every range, which is steered so that one run in ten falls outside. */
  stretch: number;
  /** Errors divided by the scale expected of them: oldest first, and in rising order. */
  recent: number[];
  sorted: number[];
}

export const CALIBRATION: Check<Calibration> = where(
  fields({
    errors: checkCount,
    fast: checkPositive,
    slow: checkPositive,
    steady: checkPositive,
    worst: checkPositive,
    stretch: checkFinite,
    recent: list(checkFinite),
    sorted: list(checkFinite),
  }),
  'two lists of one length',
  ({ recent, sorted }) => recent.length === sorted.length,
);

const WINDOW = 200;
/** Before any error is known, the 90 % range is about a third to three times the estimate. */
const FIRST_SCALE = 0.45;
/** Timers and schedulers jitter, so no range shrinks to a point. */
const LEAST_SCALE = 0.001;
/** Quantiles at `LEVELS` of a long-tailed error whose mean size is 1. They count as `PRIOR_RUNS` errors. */
export const LONG_TAILED = [-4, -2.3, -1.6, -0.75, 0, 0.75, 1.7, 2.5, 5];
const PRIOR_RUNS = 8;
/** No quantile lies further than a factor of about 1,000 from the estimate. */
const WIDEST = 7;
/** The running mean errors: the weight of the latest error in each, and the share of each in the error to expect. */
const FAST = { rate: 0.15, share: 0.15 };
const SLOW = { rate: 0.03, share: 0.4 };
const STEADY = { rate: 0.008, share: 0.45 };
/** In those means, an error counts as at most this many times the usual one. */
const LARGEST_STEP = 5;
const FIRST_WORST = 2;
const WORST_DECAY = 0.995;
const OUTSIDE_SHARE = 0.1;
const STRETCH_RATE = 0.05;
const MOST_STRETCH = 0.5;
const LARGEST_STANDARD = 50;
/** Quantiles go at most this many times as far as the worst error, or else `FREE_REACH` scales for each level. */
const BEYOND_WORST = 1.25;
const FREE_REACH = 0.7;
/** The least distance between two quantiles, in scales. */
const LEAST_GAP = 0.01;
/** How many times as far out as the 5 % quantile the 1 % one lies, at the least. */
const TAIL = { usual: 1.5, least: 1.15 };

export function newCalibration(): Calibration {
  return {
    errors: 0,
    fast: FIRST_SCALE,
    slow: FIRST_SCALE,
    steady: FIRST_SCALE,
    worst: FIRST_WORST,
    stretch: 0,
    recent: [],
    sorted: [],
  };
}

/** The mean absolute error to expect next. */
export function errorScale({ fast, slow, steady }: Calibration): number {
  return FAST.share * fast + SLOW.share * slow + STEADY.share * Math.min(steady, 2 * slow);
}

function standardQuantile({ sorted }: Calibration, index: number): number {
  const prior = LONG_TAILED[index]!;
  const known = sorted.length;
  if (known === 0) return prior;
  // The conformal rank: the next error falls below the k-th of n with probability k / (n + 1).
  const level = LEVELS[index]!;
  const place = clamp((level * (known + 1) - 1) / Math.max(known - 1, 1), 0, 1);
  const trust = known / (known + PRIOR_RUNS * (1 - known / WINDOW));
  return prior + trust * (quantileOfSorted(sorted, place) - prior);
}

/**
 * `scale` is the error that was expected of this run: `errorScale` unless the learner knows better. `lasting` is
 * the share of it that later runs are expected to have too.
 */
export function addError(
  calibration: Calibration,
  error: number,
  scale = errorScale(calibration),
  lasting = 1,
): void {
  const standard = error / scale;
  const stretched = standard / Math.exp(calibration.stretch);
  const inside =
    stretched >= Math.min(0, standardQuantile(calibration, 1)) &&
    stretched <= Math.max(0, standardQuantile(calibration, LEVELS.length - 2));
  calibration.stretch = clamp(
    calibration.stretch + STRETCH_RATE * (Number(!inside) - OUTSIDE_SHARE),
    -MOST_STRETCH,
    MOST_STRETCH,
  );
  remember(calibration, Math.round(clamp(standard, -LARGEST_STANDARD, LARGEST_STANDARD) * 1e4) / 1e4 + 0);

  const errors = ++calibration.errors;
  // One outlier says little about the next, so it widens the range by a bounded step.
  const size = clamp(
    Math.abs(error) * lasting,
    LEAST_SCALE,
    LARGEST_STEP * Math.max(calibration.fast, calibration.slow),
  );
  calibration.fast += (size - calibration.fast) * Math.max(FAST.rate, 1 / (errors + 2));
  calibration.slow += (size - calibration.slow) * Math.max(SLOW.rate, 2 / (errors + 5));
  calibration.steady += (size - calibration.steady) * Math.max(STEADY.rate, 3 / (errors + 7));
  calibration.worst = Math.max(calibration.worst * WORST_DECAY, Math.abs(error), LEAST_SCALE);
}

function remember({ recent, sorted }: Calibration, value: number): void {
  recent.push(value);
  let place = recent.length > WINDOW ? Math.max(0, sorted.indexOf(recent.shift()!)) : sorted.length;
  for (; place > 0 && sorted[place - 1]! > value; place--) sorted[place] = sorted[place - 1]!;
  for (; place < sorted.length - 1 && sorted[place + 1]! < value; place++) sorted[place] = sorted[place + 1]!;
  sorted[place] = value;
}

/** How far the median lies from the estimate; 0 until it is clear that the errors lean one way. */
function lean(calibration: Calibration): number {
  const middle = standardQuantile(calibration, MIDDLE);
  const chance = 2.5 / Math.sqrt(calibration.sorted.length + 1);
  return Math.abs(middle) > chance ? middle : 0;
}

/** Log time at each of `LEVELS`, round an estimate of it that is expected to be off by `scale`. */
export function logQuantilesAround(calibration: Calibration, centre: number, scale: number): number[] {
  const stretch = Math.exp(calibration.stretch);
  const middle = lean(calibration);
  const worst = (BEYOND_WORST * calibration.worst) / scale;
  const logAt = (standard: number): number => centre + clamp(standard * scale, -WIDEST, WIDEST);
  const quantiles = LEVELS.map(() => logAt(middle));
  for (let side = -1; side <= 1; side += 2) {
    let reach = 0;
    for (let step = 1; step <= MIDDLE; step++) {
      const index = MIDDLE + side * step;
      const inner = reach;
      reach = Math.max(inner + LEAST_GAP, side * (stretch * standardQuantile(calibration, index) - middle));
      // Scale and rank can both be high at once, but one run in twenty does not outdo the worst seen.
      reach = Math.min(
        reach,
        Math.max(step === MIDDLE ? Infinity : worst, FREE_REACH * step, inner + LEAST_GAP),
      );
      // The range always holds the estimate.
      if (step === MIDDLE - 1) reach = Math.max(reach, LEAST_GAP - side * middle);
      // Two hundred errors hold too few extremes to trust a 1 % tail that looks short. A long one is held near
      // the worst error seen, or a jump out of a quiet spell would be multiplied by the scale of a rough one.
      if (step === MIDDLE)
        reach = Math.min(Math.max(reach, TAIL.usual * inner), Math.max(worst, TAIL.least * inner));
      quantiles[index] = logAt(middle + side * reach);
    }
  }
  return quantiles;
}

/** The distribution round an estimate of log seconds. */
export function predictionAround(calibration: Calibration, logSeconds: number, runs: number): Prediction {
  const knots = logQuantilesAround(calibration, logSeconds, errorScale(calibration)).map(secondsOf);
  return Prediction.fromKnots(knots, runs, secondsOf(logSeconds));
}

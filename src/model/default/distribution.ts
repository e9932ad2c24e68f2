import { clamp, quantileOfSorted, selectInPlace } from '../../core/statistics.js';
import { logQuantilesAround, LONG_TAILED } from '../calibration.js';
import { LEVELS, MIDDLE, Prediction, type Swings } from '../prediction.js';
import { secondsOf } from '../quantile-curve.js';
import { alternativesTo, includeAlternative } from './alternatives.js';
import { sortInPlace } from './buckets.js';
import { addErrors } from './ensemble.js';
import type { RunEstimate } from './estimate.js';
import { type PastRun, runsAtLevel, type RunWindow, WINDOW_LENGTH } from './run-window.js';
import type { BlendState } from './state.js';

/** A coming run's log time without size, at each of `LEVELS`. */
export interface RunDistribution {
  quantiles: number[];
  /** The median plus the ensemble's past errors, scaled. */
  calibrated: number[];
  /** The quantiles and log mean of the past runs themselves, where they differ widely, and the weight they have. */
  empirical: { quantiles: number[]; mean: number; weight: number } | undefined;
}

/** Running quantile losses of the two distributions, on the runs that had both. */
export interface QuantileLosses {
  calibrated: number;
  empirical: number;
}

const LOW = 1;
const HIGH = LEVELS.length - 2;
/** The empirical distribution is tried once this many runs span this ratio, as those of a job with a cache do. */
const FEWEST_EMPIRICAL_RUNS = 8;
const LEAST_SPAN = Math.log(2);
/** A host with fewer runs than this has its empirical distribution filled up with the runs of all hosts. */
const TOPPED_UP_RUNS = 64;
/** The runs of this many hosts already show how hosts differ. */
const MANY_HOSTS = 8;
/** In log time: how far the 1 % and 99 % empirical quantiles lie beyond the runs, at the least. */
const TAIL_GAP = 0.05;
/** It takes over as its loss falls from the calibrated one's to this share below. */
const CLEAR_LEAD = 0.08;
const LOSS_FORGETTING = 0.985;
/** The 90 % range ends at most this many small errors beyond the most extreme run, and the 98 % range twice as far. */
const MARGIN_ERRORS = 9;
const MARGIN_RUNS = 40;
/** The 95 % quantile of an error, in units of its mean size. */
const ERROR_REACH = 2.5;

const scratch = { levels: new Float64Array(WINDOW_LENGTH), errors: new Float64Array(MARGIN_RUNS) };

/** `extraError` is the error expected from an unfamiliar size, signal or host. */
export function distributionOf(
  state: BlendState,
  estimate: RunEstimate,
  extraError: number,
): RunDistribution {
  const { best, window } = estimate;
  const { calibration, quantileLosses } = best.ensemble;
  const scale = addErrors(best.scale, extraError);

  const { batchRuns } = estimate.query;
  const windows = state.hosts.length > 1 && window !== state.pooled ? [window, state.pooled] : [window];
  const levels = levelsOf(batchRuns > 0 ? [window] : windows, estimate);
  if (batchRuns > 0 && levels.length >= FEWEST_EMPIRICAL_RUNS)
    return afterBatch(sortInPlace(levels), best.median, extraError);

  const calibrated = logQuantilesAround(calibration, best.median, scale);
  const alternatives = alternativesTo(state, estimate);
  const { least, most } = extremesOf(windows, estimate);
  const unseenError =
    state.hosts.length < MANY_HOSTS
      ? extraError
      : Math.sqrt(Math.max(0, extraError ** 2 - estimate.hostError ** 2));
  // After a jump, a large past error meets a large scale, and their product lies far beyond anything seen.
  const { pastRuns } = windows.find((each) => each.pastRuns.length >= MARGIN_RUNS) ?? windows.at(-1)!;
  const margin = noiseMargin(pastRuns, best.scale) + ERROR_REACH * unseenError + 1 / pastRuns.length;
  holdWithin(calibrated, least, most, margin);

  const quantiles = [...calibrated];
  let empirical: RunDistribution['empirical'];
  if (levels.length >= FEWEST_EMPIRICAL_RUNS && most - least > LEAST_SPAN) {
    const lead = 1 - (quantileLosses.empirical + 1) / (quantileLosses.calibrated + 1);
    // Past runs say nothing of the error from unfamiliar conditions.
    const weight = clamp(lead / CLEAR_LEAD, 0, 1) * (best.scale / addErrors(best.scale, unseenError)) ** 4;
    empirical = { ...empiricalOf(sortInPlace(levels), weight > 0), weight };
    empirical.quantiles.forEach((quantile, at) => (quantiles[at]! += weight * (quantile - quantiles[at]!)));
  }
  for (const alternative of alternatives)
    includeAlternative(quantiles, alternative, Math.min(best.scale, margin / ERROR_REACH));
  return { quantiles, calibrated, empirical };
}

/** The runs at the present level, moved to the present readings. A host with few is topped up with the latest of all. */
function levelsOf(windows: RunWindow[], { best, query }: RunEstimate): Float64Array {
  const { levels } = scratch;
  let count = 0;
  for (const window of windows) {
    const { pastRuns } = window;
    const taken = Math.min(
      runsAtLevel(window, query.batchRuns),
      count === 0 ? Infinity : TOPPED_UP_RUNS - count,
    );
    for (let back = 1; back <= taken; back++) {
      const { work, effect } = pastRuns[pastRuns.length - back]!;
      levels[count++] = work - effect + best.summary.effect;
    }
  }
  return levels.subarray(0, count);
}

/** Over all `windows`, since a rare slow run on any host can happen on this one too. */
function extremesOf(windows: RunWindow[], { best, query }: RunEstimate): { least: number; most: number } {
  let least = best.median;
  let most = best.median;
  for (const window of windows) {
    const { pastRuns } = window;
    for (
      let index = pastRuns.length - runsAtLevel(window, query.batchRuns);
      index < pastRuns.length;
      index++
    ) {
      const { work, effect } = pastRuns[index]!;
      const change = best.summary.effect - effect;
      least = Math.min(least, work, work + change);
      most = Math.max(most, work, work + change);
    }
  }
  return { least, most };
}

function holdWithin(quantiles: number[], least: number, most: number, margin: number): void {
  quantiles.forEach((quantile, at) => {
    const reach = margin * (at < LOW || at > HIGH ? 2 : Math.abs(at - MIDDLE) / (MIDDLE - 1));
    quantiles[at] = clamp(quantile, least - reach, most + reach);
  });
}

/** A task of the next batch may be like any of the last ones, and the batch as a whole may be off by `extraError`. */
function afterBatch(sorted: Float64Array, centre: number, extraError: number): RunDistribution {
  const past = empiricalOf(sorted, false).quantiles;
  const quantiles = past.map(
    (quantile, at) =>
      centre + Math.sign(at - MIDDLE) * addErrors(quantile - past[MIDDLE]!, LONG_TAILED[at]! * extraError),
  );
  return { quantiles, calibrated: quantiles, empirical: undefined };
}

/** From the lower quartile of recent errors, which stays small where half of them come from missing a run's mode. */
function noiseMargin(pastRuns: PastRun[], scale: number): number {
  const { errors } = scratch;
  const count = Math.min(pastRuns.length, MARGIN_RUNS);
  if (count < FEWEST_EMPIRICAL_RUNS) return ERROR_REACH * scale;
  for (let index = 0; index < count; index++) errors[index] = pastRuns[pastRuns.length - 1 - index]!.error;
  return MARGIN_ERRORS * selectInPlace(errors, count, count >> 2);
}

function empiricalOf(sorted: Float64Array, withMean: boolean): { quantiles: number[]; mean: number } {
  const count = sorted.length;
  // The conformal rank: the next run falls below the k-th of n with probability k / (n + 1).
  const quantiles = LEVELS.map((level) =>
    quantileOfSorted(sorted, clamp((level * (count + 1) - 1) / (count - 1), 0, 1)),
  );
  // The next run may be the most extreme yet, so the outer quantiles keep a distance that shrinks with the runs.
  quantiles.forEach(
    (_, at) =>
      (quantiles[at]! +=
        (at - MIDDLE) / (MIDDLE * count) + (at < LOW ? -TAIL_GAP : at > HIGH ? TAIL_GAP : 0)),
  );
  const largest = sorted[count - 1]!;
  let total = 0;
  if (withMean) for (const level of sorted) total += Math.exp(level - largest);
  return { quantiles, mean: withMean ? largest + Math.log(total / count) : largest };
}

/** Scores both distributions on a run, by the pinball loss in units of the error that was expected. */
export function scoreDistribution(
  { calibrated, empirical }: RunDistribution,
  { best }: RunEstimate,
  work: number,
): void {
  if (!empirical) return;
  const pinball = (quantiles: number[]): number =>
    quantiles.reduce(
      (total, quantile, at) => total + (work - quantile) * (LEVELS[at]! - Number(work < quantile)),
      0,
    );
  const losses = best.ensemble.quantileLosses;
  losses.calibrated = LOSS_FORGETTING * losses.calibrated + pinball(calibrated);
  losses.empirical = LOSS_FORGETTING * losses.empirical + pinball(empirical.quantiles);
}

/** `typical` is log time without size, and `ofSize` the log time that the run's size adds. */
export function toPrediction(
  { quantiles, empirical }: Pick<RunDistribution, 'quantiles' | 'empirical'>,
  typical: number,
  ofSize: number,
  runs: number,
  swings?: Swings,
): Prediction {
  const seconds = secondsOf(typical + ofSize);
  // The range always holds the typical time.
  const knots = quantiles.map((quantile, at) => {
    const held =
      at <= LOW ? Math.min(quantile, typical) : at >= HIGH ? Math.max(quantile, typical) : quantile;
    return secondsOf(held + ofSize);
  });
  // Rounding can put two equal quantiles out of order.
  for (let at = 1; at < knots.length; at++) knots[at] = Math.max(knots[at]!, knots[at - 1]!);
  const prediction = Prediction.fromKnots(knots, runs, seconds, swings);
  if (!empirical?.weight) return prediction;
  // Nine quantiles cannot tell the share of each of two modes closely enough for a mean.
  const mean = prediction.mean + empirical.weight * (secondsOf(empirical.mean + ofSize) - prediction.mean);
  return Prediction.fromKnots(knots, runs, seconds, swings, clamp(mean, knots[0]!, knots[HIGH + 1]!));
}

import { clamp, quantileOfSorted, selectInPlace } from '../../core/statistics.js';
import { logQuantilesAround, LONG_TAILED } from '../calibration.js';
import { LEVELS, MIDDLE, Prediction, type Swings } from '../prediction.js';
import { secondsOf } from '../quantile-curve.js';
import { alternativesTo, includeAlternative } from './alternatives.js';
import { addErrors } from './ensemble.js';
import type { RunEstimate } from './estimate.js';
import { runsAtLevel, WINDOW_LENGTH } from './run-window.js';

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
  const count = runsAtLevel(window, batchRuns);
  const levels = scratch.levels.subarray(0, count);
  for (let index = 0; index < count; index++) {
    const run = window.pastRuns[window.pastRuns.length - 1 - index]!;
    levels[index] = run.work - run.effect + best.summary.effect;
  }
  if (batchRuns > 0 && count >= FEWEST_EMPIRICAL_RUNS)
    return afterBatch(levels.sort(), best.median, extraError);

  const calibrated = logQuantilesAround(calibration, best.median, scale);
  let least = best.median;
  let most = best.median;
  // A rare slow run on any host can happen on this one too.
  for (const each of state.hosts.length > 1 ? [window, state.pooled] : [window]) {
    for (
      let index = each.pastRuns.length - runsAtLevel(each, batchRuns);
      index < each.pastRuns.length;
      index++
    ) {
      const { work, effect } = each.pastRuns[index]!;
      const change = best.summary.effect - effect;
      least = Math.min(least, work, work + change);
      most = Math.max(most, work, work + change);
    }
  }
  // After a jump, a large past error meets a large scale, and their product lies far beyond anything seen.
  const margin = noiseMargin(estimate) + ERROR_REACH * extraError + 1 / window.pastRuns.length;
  calibrated.forEach((quantile, at) => {
    const reach =
      (margin * (at < LOW || at > HIGH ? 2 * (MIDDLE - 1) : Math.abs(at - MIDDLE))) / (MIDDLE - 1);
    calibrated[at] = clamp(quantile, least - reach, most + reach);
  });

  const quantiles = [...calibrated];
  let empirical: RunDistribution['empirical'];
  if (count >= FEWEST_EMPIRICAL_RUNS && most - least > LEAST_SPAN) {
    const lead = 1 - (quantileLosses.empirical + 1) / (quantileLosses.calibrated + 1);
    // Past runs say nothing of the error from unfamiliar conditions.
    const weight = clamp(lead / CLEAR_LEAD, 0, 1) * (best.scale / scale) ** 4;
    empirical = { ...empiricalOf(levels.sort(), weight > 0), weight };
    empirical.quantiles.forEach((quantile, at) => (quantiles[at]! += weight * (quantile - quantiles[at]!)));
  }
  for (const alternative of alternativesTo(state, estimate))
    includeAlternative(quantiles, alternative, best.scale);
  return { quantiles, calibrated, empirical };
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
function noiseMargin({ window: { pastRuns }, best }: RunEstimate): number {
  const { errors } = scratch;
  const count = Math.min(pastRuns.length, MARGIN_RUNS);
  if (count < FEWEST_EMPIRICAL_RUNS) return ERROR_REACH * best.scale;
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
      (quantiles[at]! += (at - MIDDLE) / (MIDDLE * count) + (at < LOW ? -0.05 : at > HIGH ? 0.05 : 0)),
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

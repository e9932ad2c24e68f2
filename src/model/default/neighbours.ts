import { clamp } from '../../core/statistics.js';
import { weightedMedians } from './buckets.js';
import { type RunWindow, WINDOW_LENGTH } from './run-window.js';
import { medianInPlace } from './select.js';

/** A window's runs set against the run to be predicted, oldest first. */
export interface RunComparison {
  /** Log time without size. */
  works: Float64Array;
  /** The same, moved to the present readings. */
  adjusted: Float64Array;
  /** Squared distance from the present readings. */
  distances: Float64Array;
}

/** The run to be predicted. The fields are as in `WindowSummary`, `RunWindow` and `Ensemble`. */
export interface NeighbourQuery {
  /** Undefined where pauses mean nothing, as between parallel tasks. */
  gap: number | undefined;
  recency: number;
  base: number;
  runsSinceStep: number;
  scatter: number;
}

/** Squared distance in readings at which a run counts as unlike the present one. */
const BANDWIDTH = 0.03;
/** What the two runs before a neighbour, and the pause before it, add to its squared distance. */
const LAG_WEIGHT = 0.1;
const FIRST_LAG_SHARE = 0.7;
const SECOND_LAG_SHARE = 0.3;
const PAUSE_WEIGHT = 0.3;
/** The extra weight of the last run, and the factor by which it shrinks with each run further back. */
const RECENT_BONUS = 2;
const BONUS_DECAY = 0.8;
/** A run that is 1 / this many runs old has half the weight. */
const AGE_RATE = 0.01;
/**
 * What the weight of a run from before a step is divided by, if the old level tends to return and if not. After a
 * long pause the last runs lose their bonus, so the latter then grows with the runs that the new level has held.
 */
const BEFORE_PASSING_STEP = 2;
const BEFORE_LASTING_STEP = 15;
/** The linear adjustment to the present readings is only roughly right, so only this share is applied. */
const ADJUSTED_SHARE = 0.7;
/** Imagined runs of the usual error, which keep a few neighbours from setting the error ratio alone. */
const PRIOR_RUNS = 2;
const LEAST_ERROR = 1e-6;
/** How far from a whole number of periods ago a run may have started and still count as the same season. */
const SEASON_TOLERANCE = 0.02;
const SEASONS = 3;

const scratch = {
  values: new Float64Array(WINDOW_LENGTH),
  weights: new Float64Array(WINDOW_LENGTH),
  votes: new Float64Array(WINDOW_LENGTH),
};

/**
 * Kernel-weighted nearest neighbours. A run's weight grows with how recent it is, and with how much its readings,
 * its pause and the two runs before it resemble the present ones.
 */
export function nearestNeighbours(
  window: RunWindow,
  { works, adjusted, distances }: RunComparison,
  query: NeighbourQuery,
): { neighbours: number; medianNeighbours: number; errorRatio: number } {
  const { values, votes, weights } = scratch;
  const { gap, recency, base, runsSinceStep, scatter } = query;
  const { pastRuns } = window;
  const outdated =
    window.lastingStep === 0
      ? BEFORE_PASSING_STEP
      : BEFORE_LASTING_STEP * (1 + ((1 - recency) * runsSinceStep) ** 2);
  const known = pastRuns.length;
  const last = works[known - 1]!;
  const before = works[Math.max(0, known - 2)]!;
  const lagWeight = (LAG_WEIGHT * recency) / (scatter * scatter);
  let bonus = RECENT_BONUS * recency;
  let total = 0;
  let nearErrors = 0;
  let allErrors = 0;
  for (let index = known - 1; index >= 0; index--) {
    const run = pastRuns[index]!;
    const first = works[index > 0 ? index - 1 : 0]! - last;
    const second = works[index > 1 ? index - 2 : 0]! - before;
    const pause = gap === undefined ? 0 : run.gap - gap;
    const distance =
      distances[index]! / BANDWIDTH +
      lagWeight * (FIRST_LAG_SHARE * first * first + SECOND_LAG_SHARE * second * second) +
      PAUSE_WEIGHT * pause * pause;
    // The rational quadratic kernel, (1 + d / 3)⁻³.
    const far = 1 + distance / 3;
    const age = known - index;
    const weight =
      (1 + bonus) / (far * far * far * (age > runsSinceStep ? outdated : 1) * (1 + AGE_RATE * age));
    bonus *= BONUS_DECAY;
    const value = (values[index] = works[index]! + ADJUSTED_SHARE * (adjusted[index]! - works[index]!));
    // Relative error is least at the median weighted by 1 / time; (1 + x / 8)⁸ stands in for the exponential.
    let speed = 1 + clamp(base - value, -2, 2) / 8;
    speed *= speed;
    speed *= speed;
    votes[index] = weight * speed * speed;
    weights[index] = weight;
    total += weight;
    nearErrors += weight * (run.error + LEAST_ERROR);
    allErrors += run.error;
  }
  const usual = allErrors / known + LEAST_ERROR;
  const errorRatio = (nearErrors + PRIOR_RUNS * usual) / (total + PRIOR_RUNS) / usual;
  const [neighbours, medianNeighbours] = weightedMedians(values, votes, weights, known);
  return { neighbours, medianNeighbours, errorRatio };
}

/** Median of the last three adjusted runs that started a whole number of periods before `time`. */
export function seasonalMedian(
  { pastRuns, runsSinceStep }: RunWindow,
  { adjusted }: RunComparison,
  time: number | undefined,
  periodMs: number,
): number | undefined {
  const { values } = scratch;
  const first = pastRuns[0]!.time;
  if (time === undefined || first === null || time - first < (1 - SEASON_TOLERANCE) * periodMs)
    return undefined;
  const oldest = Math.max(0, pastRuns.length - runsSinceStep);
  let found = 0;
  let nextPeriods = 0.5;
  for (let index = pastRuns.length - 1; index >= oldest && found < SEASONS; index--) {
    const periods = (time - (pastRuns[index]!.time ?? time)) / periodMs;
    if (periods < nextPeriods || Math.abs(periods - Math.round(periods)) > SEASON_TOLERANCE) continue;
    values[found++] = adjusted[index]!;
    nextPeriods = periods + 0.5;
  }
  return found === 0 ? undefined : medianInPlace(values, found);
}

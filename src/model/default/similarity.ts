// The one notion of similarity. A past run's weight is a softmax over its distances from the coming one, and how much
// each kind of distance counts is learnt by gradient descent on the score of the resulting distribution.
import { type Check, checkFinite, checkPositive } from '../../core/checks.js';
import type { WeightedDistribution } from '../../core/distribution.js';
import { fields, list, where } from '../../core/shapes.js';
import { filled } from '../../core/statistics.js';

/** What has been learnt of each kind of distance, by a number that the caller gives it. */
export interface Metric {
  /** What has been added to its prior weight. */
  offsets: number[];
  /** Its sum of squared gradients, which sets its step (AdaGrad, with forgetting). */
  squares: number[];
}

export const METRIC: Check<Metric> = where(
  fields({ offsets: list(checkFinite), squares: list(checkPositive) }),
  'a step for each weight',
  ({ offsets, squares }) => offsets.length === squares.length,
);

/** One way in which the rows of a table differ from the coming run. */
export interface Distance {
  /** Its place in the metric, and its weight before anything is learnt. */
  id: number;
  prior: number;
  /** The least that its weight may become; 0 by default. */
  least?: number;
  /** Set if its weight is not learnt. */
  isFixed?: boolean;
  /** Each row's value. With a `target`, the distance is how far that lies from it; without, the value itself. */
  column: readonly number[];
  target: number | undefined;
}

/** Grows from 0 like the squared difference, and levels off at 1, so that no one input rules a run out. Two hashes are 1 apart. */
function distanceOf(difference: number): number {
  const square = difference * difference;
  return square / (square + HALF_WAY * HALF_WAY);
}

/** Candidates with less than e⁻⁵ of the greatest weight are left out. */
const NEGLIGIBLE = 5;
/** The difference in an input at which its distance is a half. */
const HALF_WAY = 0.25;
const FORGETTING = 0.998;
const FIRST_SQUARES = 0.3;
const LEAST_SQUARES = 0.01;

export function newMetric(): Metric {
  return { offsets: [], squares: [] };
}

export function forgetDistance({ offsets, squares }: Metric, id: number): void {
  if (id < offsets.length) [offsets[id], squares[id]] = [0, FIRST_SQUARES];
}

function subtractDistances(
  logWeights: number[],
  weight: number,
  column: readonly number[],
  places: readonly number[],
  target: number,
): void {
  for (let index = 0; index < places.length; index++)
    logWeights[index]! -= weight * distanceOf(column[places[index]!]! - target);
}

function sumOfDistances(
  weights: number[],
  column: readonly number[],
  places: readonly number[],
  target: number,
): number {
  let total = 0;
  for (let index = 0; index < places.length; index++)
    total += weights[index]! * distanceOf(column[places[index]!]! - target);
  return total;
}

/** The log weight of each of the rows at `places`. */
export function logWeightsOf(
  { offsets }: Metric,
  distances: readonly Distance[],
  places: readonly number[],
): number[] {
  const logWeights = filled(places.length);
  for (const { id, prior, column, target } of distances) {
    const weight = prior + (offsets[id] ?? 0);
    if (weight === 0) continue;
    if (target === undefined)
      for (let index = 0; index < places.length; index++)
        logWeights[index]! -= weight * column[places[index]!]!;
    else subtractDistances(logWeights, weight, column, places, target);
  }
  return logWeights;
}

/** Turns log weights, in place, into weights of which the greatest is 1. */
export function toWeights(logWeights: number[]): number[] {
  let best = -Infinity;
  for (const logWeight of logWeights) if (logWeight > best) best = logWeight;
  const least = best - NEGLIGIBLE;
  for (let index = 0; index < logWeights.length; index++)
    logWeights[index] = logWeights[index]! > least ? Math.exp(logWeights[index]! - best) : 0;
  return logWeights;
}

/**
 * One gradient step on the continuous ranked probability score that `neighbours` got for `truth`, in units of `scale`.
 * O(candidates × distances).
 */
export function trainMetric(
  { offsets, squares }: Metric,
  {
    distances,
    places,
    neighbours,
  }: { distances: readonly Distance[]; places: readonly number[]; neighbours: WeightedDistribution },
  truth: number,
  scale: number,
  rate: number,
): void {
  const { values, weights, mean } = neighbours;
  const rows = neighbours.places.slice();
  for (let index = 0; index < rows.length; index++) rows[index] = places[rows[index]!]!;
  const slopes = filled(values.length);
  let weightBelow = 0;
  let sumBelow = 0;
  let meanSlope = 0;
  for (let index = 0; index < values.length; index++) {
    const value = values[index]!;
    // The score's slope in a neighbour's weight: its distance from the truth, less its mean distance from the rest.
    slopes[index] = Math.abs(value - truth) - (value * (2 * weightBelow - 1) + mean - 2 * sumBelow);
    weightBelow += weights[index]!;
    sumBelow += weights[index]! * value;
    meanSlope += weights[index]! * slopes[index]!;
  }
  for (let index = 0; index < slopes.length; index++)
    slopes[index] = (weights[index]! * (slopes[index]! - meanSlope)) / scale;
  for (const { id, prior, least = 0, isFixed, column, target } of distances) {
    if (isFixed) continue;
    let gain = 0;
    if (target === undefined)
      for (let index = 0; index < rows.length; index++) gain += slopes[index]! * column[rows[index]!]!;
    else gain = sumOfDistances(slopes, column, rows, target);
    while (offsets.length <= id) {
      offsets.push(0);
      squares.push(FIRST_SQUARES);
    }
    squares[id] = Math.max(FORGETTING * squares[id]!, LEAST_SQUARES) + gain * gain;
    offsets[id] = Math.max(offsets[id]! + (rate * gain) / Math.sqrt(squares[id]), least - prior) + 0;
  }
}

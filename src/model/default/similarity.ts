// The one notion of similarity. A past run's weight is a softmax over its distances from the coming one, and how much
// each kind of distance counts is learnt by gradient descent on the score of the resulting distribution.
import { checkFinite, checkPositive } from '../../core/checks.js';
import type { WeightedDistribution } from '../../core/distribution.js';
import { fields, record } from '../../core/shapes.js';
import { dot, filled } from '../../core/statistics.js';
import { HOST, type Query, type Row, valueAt } from './table.js';

/** What has been learnt of each kind of distance, by its name. */
export const METRIC = record(
  fields({
    /** What has been added to its prior weight. */
    offset: checkFinite,
    /** Its sum of squared gradients, which sets its step (AdaGrad, with forgetting). */
    squares: checkPositive,
  }),
);
export type Metric = ReturnType<typeof METRIC>;

/** One way in which the rows that are compared differ from the coming run. */
export interface Distance {
  /** Its key in the metric. An input goes by its place. */
  name: string | number;
  /** What a unit of it takes off a row's log weight, before anything is learnt. */
  prior: number;
  /** The least that this may become; 0 by default. */
  least?: number;
  /** Set if it is not learnt. */
  isFixed?: boolean;
  /** One for each row. */
  values: number[];
}

const PRIORS = { label: 1.3, limit: 1.1, overLimit: 1, justEnded: 1 };
const LIMIT_SLACK = 0.05;
/** Added to ages, so that seconds of difference do not count. */
const SHORTEST_AGE_SECONDS = 60;
/** Rows with less than e⁻⁵ of the greatest weight are left out. */
const NEGLIGIBLE = 5;
const FORGETTING = 0.998;
const FIRST_SQUARES = 0.3;
const LEAST_SQUARES = 0.01;

/** A distance of 1 for the rows with another value than the query's at a place. There is none if all rows agree. */
export function mismatch(
  name: string,
  prior: number,
  rows: readonly Row[],
  query: Query,
  place: number,
): Distance[] {
  const first = valueAt(rows[0]!, place);
  if (rows.every((row) => valueAt(row, place) === first)) return [];
  const values = filled(rows.length);
  for (let index = 0; index < rows.length; index++)
    if (valueAt(rows[index]!, place) !== query.values[place]) values[index] = 1;
  return [{ name, prior, values }];
}

/** One for each label, and two for the limit. `strengthOf` gives a factor on the prior of the label at a place, or of the limit. */
export function kindDistances(
  rows: readonly Row[],
  query: Query,
  strengthOf: (place?: number) => number = () => 1,
): Distance[] {
  const distances: Distance[] = [];
  for (let place = HOST + 1; place < query.values.length; place++)
    distances.push(...mismatch(`label ${place}`, strengthOf(place) * PRIORS.label, rows, query, place));
  const { logLimit } = query;
  if (logLimit === undefined) return distances;
  const other = rows.map((row) => Number(row.logLimit !== logLimit));
  // A run that took longer than the coming one may take is a poor guide to it.
  const over = rows.map((row) => Number(row.logSeconds > logLimit + LIMIT_SLACK));
  distances.push({ name: 'limit', prior: strengthOf() * PRIORS.limit, values: other });
  distances.push({ name: 'over limit', prior: PRIORS.overLimit, values: over });
  return distances;
}

/**
 * How lately a run ended, for its length. Of the runs that started lately only the short ones have ended, so one that
 * has only just ended stands for more. For the same reason, learning this weight would favour short runs.
 */
export function endDistance(rows: readonly Row[], { time }: Query): Distance[] {
  if (time === undefined) return [];
  const ages = rows.map(({ time: start = time }) => Math.abs(time - start));
  // A batch that has started nothing for a while is draining, and its last runs stand only for themselves.
  const quiet = Math.min(...ages);
  const values = ages.map((age, index) => {
    const sinceEnd = Math.min(Math.abs(age - rows[index]!.seconds) + quiet, age);
    return Math.log((sinceEnd + SHORTEST_AGE_SECONDS) / (age + SHORTEST_AGE_SECONDS));
  });
  return [{ name: 'end', prior: PRIORS.justEnded, isFixed: true, values }];
}

export function weightOf(metric: Metric, name: Distance['name'], prior: number): number {
  return prior + (metric[name]?.offset ?? 0);
}

/** The log weight of each row. There is at least one distance. */
export function logWeightsOf(metric: Metric, distances: readonly Distance[]): number[] {
  const logWeights = filled(distances[0]!.values.length);
  for (const { name, prior, values } of distances) {
    const weight = weightOf(metric, name, prior);
    for (let index = 0; index < values.length; index++) logWeights[index]! -= weight * values[index]!;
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
  metric: Metric,
  { distances, neighbours }: { distances: readonly Distance[]; neighbours: WeightedDistribution },
  truth: number,
  scale: number,
  rate: number,
): void {
  const { values, weights, places, mean } = neighbours;
  const slopes = filled(values.length);
  let weightBelow = 0;
  let sumBelow = 0;
  for (let index = 0; index < values.length; index++) {
    const value = values[index]!;
    // The score's slope in a neighbour's weight: its distance from the truth, less its mean distance from the rest.
    slopes[index] = Math.abs(value - truth) - (value * (2 * weightBelow - 1) + mean - 2 * sumBelow);
    weightBelow += weights[index]!;
    sumBelow += weights[index]! * value;
  }
  const meanSlope = dot(weights, slopes);
  for (let index = 0; index < slopes.length; index++)
    slopes[index] = (weights[index]! * (slopes[index]! - meanSlope)) / scale;
  for (const { name, prior, least = 0, isFixed, values: distance } of distances) {
    if (isFixed) continue;
    let gain = 0;
    for (let index = 0; index < places.length; index++) gain += slopes[index]! * distance[places[index]!]!;
    const learnt = (metric[name] ??= { offset: 0, squares: FIRST_SQUARES });
    learnt.squares = Math.max(FORGETTING * learnt.squares, LEAST_SQUARES) + gain * gain;
    learnt.offset = Math.max(learnt.offset + (rate * gain) / Math.sqrt(learnt.squares), least - prior) + 0;
  }
}

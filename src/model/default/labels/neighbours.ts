// Weighted nearest neighbours. Past runs are weighted by a softmax over how alike they are to the coming one, and
// their times, so weighted, are its distribution. Unlike a regression, that copes with runs which either fail at
// once or take hours.
import { type Check, checkFinite, checkPositive } from '../../../core/checks.js';
import { fields, list, where } from '../../../core/shapes.js';
import { type Example, type Query, valueAt } from './examples.js';
import { orderOf } from './order.js';

/** The learnt weights of likeness: one for each of the features below, and then one for each label's column. */
export interface Metric {
  weights: number[];
  /** Each weight's sum of squared gradients, which sets its step (AdaGrad, with forgetting). */
  squares: number[];
}

/** The weights that are not learnt. Learning them from finished runs favours short ones, which finish first. */
export interface Priors {
  sameKind: number;
  otherValue: number;
  /** Per log of how many runs ago, and per log of how long ago. */
  rank: number;
  age: number;
  /** Only the latest this many runs count, and as many of the very same kind. */
  mostRuns: number;
  learningRate: number;
}

/** One past run's time, as it was or in proportion to the limit or the size. */
export interface Neighbour<Run extends Example = Example> {
  logSeconds: number;
  weight: number;
  example: Run;
  /** The feature that marks a time taken in proportion, or `AS_IT_WAS`. */
  scaling: number;
  sameKind: boolean;
}

const SAME_KIND = 0;
const SAME_LIMIT = 1;
const LIMIT_DISTANCE = 2;
const BY_LIMIT = 3;
const SIZE_DISTANCE = 4;
const BY_SIZE = 5;
const FIRST_COLUMN = 6;
const AS_IT_WAS = -1;
const FIRST_WEIGHTS = [0, 0.7, -1, -0.5, -1, -0.5];
/** Per log of how many runs of the very same kind ago. */
const KIND_RANK = -0.4;
/** A run that took longer than the coming one may take is a poor guide to it. */
const OVER_LIMIT = -2;
const LIMIT_SLACK = 0.05;
/** Of runs started lately only the short ones have ended, so one that only just ended stands for more. */
const TRUNCATION = 0.5;
/** Added to ages, so that seconds of difference do not count. */
const SHORTEST_AGE_SECONDS = 60;
/** Neighbours with less than e⁻⁶ of the greatest weight are left out. */
const NEGLIGIBLE = 6;
const FORGETTING = 0.998;

export const METRIC: Check<Metric> = where(
  fields({ weights: list(checkFinite), squares: list(checkPositive) }),
  'a step for each weight',
  ({ weights, squares }) => weights.length >= FIRST_COLUMN && weights.length === squares.length,
);

export function newMetric(): Metric {
  return { weights: [...FIRST_WEIGHTS], squares: FIRST_WEIGHTS.map(() => 1) };
}

export function forgetColumn({ weights, squares }: Metric, column: number): void {
  if (FIRST_COLUMN + column >= weights.length) return;
  weights[FIRST_COLUMN + column] = 0;
  squares[FIRST_COLUMN + column] = 1;
}

/** The columns in which some example has the query's value. The others cannot tell examples apart. */
export function sharedColumns(query: Query, examples: readonly Example[]): number[] {
  return [...query.values.keys()].filter((column) =>
    examples.some((example) => valueAt(example, column) === query.values[column]),
  );
}

const difference = (a: number | null, b: number | null): number => (a === null || b === null ? 0 : a - b);
const distance = (logRatio: number): number => (logRatio === 0 ? 0 : Math.log(1 + Math.abs(logRatio)));

/**
 * The neighbours, quickest first, with weights that add up to 1. `examples` is not empty and has the oldest
 * first. `bias` adds to an example's log weight, and is asked of the newest first. O(n log n).
 */
export function neighboursOf<Run extends Example>(
  query: Query,
  examples: readonly Run[],
  { weights }: Metric,
  priors: Priors,
  bias?: (example: Run) => number,
): Neighbour<Run>[] {
  const columns = sharedColumns(query, examples);
  const penalties = columns.map((column) => priors.otherValue + (weights[FIRST_COLUMN + column] ?? 0));
  const limit = query.logLimit ?? Infinity;
  const found: Neighbour<Run>[] = [];
  let best = -Infinity;
  const add = (example: Run, sameKind: boolean, score: number, shift: number, scaling: number): void => {
    const logSeconds = example.logSeconds + shift;
    const over = logSeconds > limit + LIMIT_SLACK ? OVER_LIMIT : 0;
    const weight = score + over + (scaling === AS_IT_WAS ? 0 : weights[scaling]!);
    if (weight < best - NEGLIGIBLE) return;
    best = Math.max(best, weight);
    found.push({ logSeconds: Math.min(logSeconds, limit), weight, example, scaling, sameKind });
  };
  let kindRank = 0;
  for (let index = examples.length - 1; index >= 0; index--) {
    const example = examples[index]!;
    let sameKind = example.logLimit === query.logLimit;
    let score = sameKind ? weights[SAME_LIMIT]! : 0;
    for (let at = 0; at < columns.length; at++) {
      if (valueAt(example, columns[at]!) === query.values[columns[at]!]) continue;
      score += penalties[at]!;
      sameKind = false;
    }
    const rank = examples.length - index;
    if (sameKind) score += priors.sameKind + weights[SAME_KIND]! + KIND_RANK * Math.log(++kindRank);
    if (sameKind ? kindRank > priors.mostRuns : rank > priors.mostRuns) continue;
    const byLimit = difference(query.logLimit, example.logLimit);
    const bySize = difference(query.logSize, example.logSize);
    score += priors.rank * Math.log(rank) + (bias ? bias(example) : 0);
    score += weights[LIMIT_DISTANCE]! * distance(byLimit) + weights[SIZE_DISTANCE]! * distance(bySize);
    score += timing(Math.abs(difference(query.start, example.start)), example, priors);
    add(example, sameKind, score, 0, AS_IT_WAS);
    if (byLimit !== 0) add(example, sameKind, score, byLimit, BY_LIMIT);
    if (bySize !== 0) add(example, sameKind, score, bySize, BY_SIZE);
  }
  const kept = found.filter(({ weight }) => weight >= best - NEGLIGIBLE);
  let total = 0;
  for (const neighbour of kept) total += neighbour.weight = Math.exp(neighbour.weight - best);
  for (const neighbour of kept) neighbour.weight /= total;
  return orderOf(kept.map(({ logSeconds }) => logSeconds)).map((index) => kept[index]!);
}

/** What an example's age adds to its log weight. */
function timing(sinceStart: number, { logSeconds }: Example, { age }: Priors): number {
  const logAge = Math.log(1 + sinceStart / SHORTEST_AGE_SECONDS);
  const sinceEnd = sinceStart && Math.abs(sinceStart - Math.exp(logSeconds));
  return (age + TRUNCATION) * logAge - TRUNCATION * Math.log(1 + sinceEnd / SHORTEST_AGE_SECONDS);
}

/** One gradient step on the continuous ranked probability score that `neighbours` got for a run of log time `truth`. O(n). */
export function trainMetric(
  { weights, squares }: Metric,
  priors: Priors,
  neighbours: readonly Neighbour[],
  run: Query,
  truth: number,
): void {
  let [centre, weightBelow, sumBelow, meanSlope] = [0, 0, 0, 0];
  for (const { logSeconds, weight } of neighbours) centre += weight * logSeconds;
  // The score's slope in a neighbour's weight: its distance from the truth, less its mean distance from the rest.
  const slopes = neighbours.map(({ logSeconds, weight }) => {
    const apart = logSeconds * (2 * weightBelow - 1) + centre - 2 * sumBelow;
    const slope = Math.abs(logSeconds - truth) - apart;
    weightBelow += weight;
    sumBelow += weight * logSeconds;
    meanSlope += weight * slope;
    return slope;
  });
  const gradient = new Array<number>(FIRST_COLUMN + run.values.length).fill(0);
  neighbours.forEach(({ example, weight, scaling, sameKind }, index) => {
    const slope = weight * (slopes[index]! - meanSlope);
    if (sameKind) gradient[SAME_KIND]! += slope;
    if (scaling !== AS_IT_WAS) gradient[scaling]! += slope;
    if (example.logLimit === run.logLimit) gradient[SAME_LIMIT]! += slope;
    else gradient[LIMIT_DISTANCE]! += slope * distance(difference(run.logLimit, example.logLimit));
    gradient[SIZE_DISTANCE]! += slope * distance(difference(run.logSize, example.logSize));
    for (let column = 0; column < run.values.length; column++)
      if (valueAt(example, column) !== run.values[column]) gradient[FIRST_COLUMN + column]! += slope;
  });
  gradient.forEach((slope, index) => {
    squares[index] = Math.max(FORGETTING * (squares[index] ?? 1), 0.01) + slope * slope;
    weights[index] = (weights[index] ?? 0) - (priors.learningRate * slope) / Math.sqrt(squares[index]);
  });
}

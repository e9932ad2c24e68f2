import { clamp } from './statistics.js';

/** The bounds within which an outcome is expected. They are its 5 % and 95 % quantiles unless a type says otherwise. */
export interface Range {
  /** The lower bound. */
  low: number;
  /** The upper bound. */
  high: number;
}

/** A duration that is not known yet: a best guess, and a range that holds it nine times in ten. */
export interface DurationRange extends Range {
  /** The best guess. */
  seconds: number;
}

/** The median and the 5 % and 95 % quantiles of a duration. */
export function durationRange(quantile: (q: number) => number): DurationRange {
  return { seconds: quantile(0.5), low: quantile(0.05), high: quantile(0.95) };
}

/** The 95 % quantile of the standard normal distribution. */
export const SCORE_OF_95 = 1.645;

/** The log odds of a probability. */
export function logit(probability: number): number {
  return Math.log(probability / (1 - probability));
}

/** The log odds of the normal distribution function, by Page's cubic, which is good to 0.0002 in probability. */
export function logOddsOf(score: number): number {
  return 1.5976 * score + 0.070566 * score ** 3;
}

/** The normal quantile, by Newton's method on {@link logOddsOf}. */
export function scoreOf(q: number): number {
  const logOdds = logit(q);
  let score = 0;
  for (let step = 0; step < 8; step++)
    score -= (logOddsOf(score) - logOdds) / (1.5976 + 0.211698 * score * score);
  return score;
}

/** The normal distribution function. */
export function probabilityOf(score: number): number {
  return 1 / (1 + Math.exp(-logOddsOf(score)));
}

/** Finite values with weights of 0 or more, at least one of them above 0. Making one costs O(n log n). */
export class WeightedDistribution {
  /** The values that have weight, in rising order. */
  readonly values: number[] = [];
  /** Their weights, which add up to 1. */
  readonly weights: number[] = [];
  /** Where each of them stood among the values given. */
  readonly places: number[] = [];
  /** How many values of equal weight would tell as much (Kish's effective sample size). */
  readonly effectiveCount: number;

  /** Without `weights`, all values weigh the same. Only the first `count` are used. */
  constructor(values: ArrayLike<number>, weights?: ArrayLike<number>, count = values.length) {
    let total = 0;
    let squares = 0;
    for (let place = 0; place < count; place++) {
      const weight = weights?.[place] ?? 1;
      if (weight > 0) this.places.push(place);
      total += weight;
    }
    this.places.sort((one, other) => values[one]! - values[other]!);
    for (const place of this.places) {
      const weight = (weights?.[place] ?? 1) / total;
      this.values.push(values[place]!);
      this.weights.push(weight);
      squares += weight * weight;
    }
    this.effectiveCount = 1 / squares;
  }

  get mean(): number {
    return this.values.reduce((total, value, index) => total + value * this.weights[index]!, 0);
  }

  /**
   * Each value stands at the middle of its weight, and quantiles between two are interpolated (Hazen's positions).
   * None lies beyond the values. O(n).
   */
  quantile(q: number): number {
    const { values, weights } = this;
    let position = weights[0]! / 2;
    for (let index = 1; index < values.length; index++) {
      const step = (weights[index - 1]! + weights[index]!) / 2;
      if (q < position + step) {
        const from = values[index - 1]!;
        return Math.min(from + clamp((q - position) / step, 0, 1) * (values[index]! - from), values[index]!);
      }
      position += step;
    }
    return values[values.length - 1]!;
  }

  /** The share of the weight that lies at or below `value`. O(n). */
  probabilityWithin(value: number): number {
    let share = 0;
    for (let index = 0; this.values[index]! <= value; index++) share += this.weights[index]!;
    return Math.min(share, 1);
  }
}

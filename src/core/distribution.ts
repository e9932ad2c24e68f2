import { filled } from './statistics.js';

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

/**
 * The quantiles at rising `levels` of rising values with weights above 0. From one value to the next they are interpolated
 * over the smaller of the two weights, which for equal weights gives Hazen's positions. None lies beyond the values. O(n).
 */
export function weightedQuantiles(
  values: readonly number[],
  weights: readonly number[],
  levels: readonly number[],
): number[] {
  const last = values.length - 1;
  let total = 0;
  for (let index = 0; index <= last; index++) total += weights[index]!;
  const found: number[] = [];
  let index = 0;
  let upToNext = weights[0]!;
  for (const level of levels) {
    let share = 0;
    for (; index < last; upToNext += weights[++index]!) {
      const width = weights[index]! < weights[index + 1]! ? weights[index]! : weights[index + 1]!;
      if (level * total >= upToNext + width / 2) continue;
      share = (level * total - upToNext) / width + 0.5;
      break;
    }
    const from = values[index]!;
    found.push(share > 0 ? Math.min(from + share * (values[index + 1]! - from), values[index + 1]!) : from);
  }
  return found;
}

/** Of the two halves of a double in memory, the one with the last bits of its fraction. */
const LOW_WORD = new Uint32Array(Float64Array.of(1).buffer)[0] === 0 ? 0 : 1;
const KEYS = new Float64Array(256);
const KEY_WORDS = new Uint32Array(KEYS.buffer);

/** The places of the values that have weight, in the rising order of the values. */
function orderOf(values: ArrayLike<number>, weights: ArrayLike<number> | undefined): number[] {
  const places: number[] = [];
  for (let place = 0; place < values.length; place++) if (!weights || weights[place]! > 0) places.push(place);
  if (values.length > KEYS.length) return places.sort((one, other) => values[one]! - values[other]!);
  // A typed array sorts several times as fast as a comparison function does, so each value carries its place in its
  // last eight bits.
  for (let index = 0; index < places.length; index++) {
    KEYS[index] = values[places[index]!]!;
    KEY_WORDS[2 * index + LOW_WORD] = (KEY_WORDS[2 * index + LOW_WORD]! & ~0xff) | places[index]!;
  }
  KEYS.subarray(0, places.length).sort();
  for (let index = 0; index < places.length; index++) places[index] = KEY_WORDS[2 * index + LOW_WORD]! & 0xff;
  return places;
}

/** Finite values with weights of 0 or more, at least one of them above 0. Making one costs O(n log n). */
export class WeightedDistribution {
  /** The values that have weight, in rising order. Those that agree in 13 digits may be given as equal. */
  readonly values: number[];
  /** Their weights, which add up to 1. */
  readonly weights: number[];
  /** Where each of them stood among the values given. */
  readonly places: number[];
  readonly mean: number;
  /** How many values of equal weight would tell as much (Kish's effective sample size). */
  readonly effectiveCount: number;

  /** Without `weights`, all values weigh the same. */
  constructor(values: ArrayLike<number>, weights?: ArrayLike<number>) {
    const places = orderOf(values, weights);
    const sorted = filled(places.length);
    const shares = filled(places.length);
    let total = 0;
    for (const place of places) total += weights ? weights[place]! : 1;
    let highest = -Infinity;
    let mean = 0;
    let squares = 0;
    for (let index = 0; index < places.length; index++) {
      const share = (shares[index] = (weights ? weights[places[index]!]! : 1) / total);
      sorted[index] = highest = Math.max(highest, values[places[index]!]!);
      mean += share * highest;
      squares += share * share;
    }
    this.values = sorted;
    this.weights = shares;
    this.places = places;
    this.mean = mean;
    this.effectiveCount = 1 / squares;
  }

  /** As {@link weightedQuantiles}. */
  quantile(q: number): number {
    return weightedQuantiles(this.values, this.weights, [q])[0]!;
  }
}

import { checkCount, checkNonNegative, checkPositive, invalid } from '../core/checks.js';
import { type DurationRange, logit } from '../core/distribution.js';
import { checkOptions } from '../core/options.js';
import { fields, list, optional, restore, where } from '../core/shapes.js';
import { clamp } from '../core/statistics.js';
import { quantileCurve } from './quantile-curve.js';

/** How a job's runs swing as neighbours come and go. It tells of runs that start well after the next one. */
export interface Swings {
  /** The mean seconds that they come back to. */
  mean: number;
  /** The standard deviation of the swings, in log time. */
  spread: number;
  /** About how many runs a swing has still to go. */
  runs: number;
}

/** The JSON form of a {@link Prediction}. */
export interface PredictionJSON extends DurationRange {
  format: 'forerun-prediction';
  version: 1;
  mean: number;
  runs: number;
  /** The 1, 10, 25, 50, 75, 90 and 99 % quantiles in seconds. */
  quantiles: number[];
  /** Absent where runs are not known to swing round a level. */
  swings?: Swings;
  /** The time limit, which no quantile exceeds. */
  limitSeconds?: number;
  /** As {@link Prediction.borrowed}. */
  borrowed?: { jobs: number; runs: number };
}

export const SWINGS = fields<Swings>({ mean: checkPositive, spread: checkNonNegative, runs: checkPositive });

const JSON_FIELDS = fields({
  seconds: checkPositive,
  mean: checkPositive,
  low: checkPositive,
  high: checkPositive,
  runs: checkCount,
  quantiles: list(checkPositive, 7),
  swings: optional(SWINGS),
  limitSeconds: optional(checkPositive),
  borrowed: optional(fields({ jobs: checkCount, runs: checkCount })),
});

const PREDICTION_JSON = where(
  JSON_FIELDS,
  'quantiles in rising order',
  (json) =>
    json.low <= json.seconds &&
    json.seconds <= json.high &&
    json.quantiles.at(-1)! <= (json.limitSeconds ?? Infinity) &&
    knotsOf(json).every((knot, index, knots) => index === 0 || knot >= knots[index - 1]!),
);

/** What a prediction is made of, beside its quantiles. */
type Parts = Omit<PredictionJSON, 'format' | 'version' | 'low' | 'high' | 'quantiles'>;

/** The probabilities at which a distribution is kept. */
export const LEVELS: readonly number[] = [0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99];
export const MIDDLE = 4;
const LAST = LEVELS.length - 1;

export const LOGITS: readonly number[] = LEVELS.map(logit);

/** Log time per unit of log odds in the tails. A Pareto tail of index 2 is the heaviest with a usable mean. */
const STEEPEST_TAIL = 0.5;
const FLATTEST_TAIL = 1e-4;

/** Trapezoid weights for the mean; each end knot also stands for the tail beyond it. */
const MEAN_WEIGHTS = [0.022, 0.053, 0.075, 0.22, 0.26, 0.22, 0.075, 0.053, 0.022];

/** All nine quantiles of a stored prediction, in rising order. */
function knotsOf(json: Pick<PredictionJSON, 'low' | 'high' | 'quantiles'>): number[] {
  const { low, high, quantiles: q } = json;
  return [q[0]!, low, q[1]!, q[2]!, q[3]!, q[4]!, q[5]!, high, q[6]!];
}

function meanOf(knots: readonly number[]): number {
  let excess = 0;
  for (let index = 0; index <= LAST; index++)
    excess += MEAN_WEIGHTS[index]! * (knots[index]! - knots[MIDDLE]!);
  return knots[MIDDLE]! + excess;
}

/**
 * How long a run will take, as a distribution. It never changes once made.
 *
 * Between nine kept quantiles, log time is linear in log odds. Beyond them the tails fall as a power law, as
 * those of run times on shared machines tend to.
 */
export class Prediction implements DurationRange {
  /**
   * The typical time: the estimate with the least relative error. For a steady job that is the median,
   * `quantile(0.5)`; for an erratic one it is lower, since too long an estimate can be off by any share.
   */
  readonly seconds: number;
  /** The expected time, which is the one to use in sums and costs. */
  readonly mean: number;
  /** The 5 % quantile. */
  readonly low: number;
  /** The 95 % quantile. */
  readonly high: number;
  /** How many of the job's runs were learnt from. Runs that timed out are not counted. */
  readonly runs: number;
  /** Set when the prediction rests partly or wholly on other jobs: how many jobs, and how many of their runs. */
  declare readonly borrowed?: { readonly jobs: number; readonly runs: number };
  readonly #knots: readonly number[];
  readonly #parts: Parts;

  // It is not frozen, since some serialisers mark the objects that they visit, as pg-boss's does with a job's result.
  private constructor(knots: readonly number[], parts: Parts) {
    this.seconds = parts.seconds;
    this.mean = parts.mean;
    this.low = knots[1]!;
    this.high = knots[LAST - 1]!;
    this.runs = parts.runs;
    if (parts.borrowed) this.borrowed = { ...parts.borrowed };
    this.#knots = knots;
    this.#parts = parts;
  }

  /**
   * From the seconds at each of `LEVELS`, in rising order.
   * @internal
   */
  static fromKnots(
    knots: readonly number[],
    runs: number,
    seconds = knots[MIDDLE]!,
    swings?: Swings,
    mean = meanOf(knots),
  ): Prediction {
    return new Prediction(knots, { seconds, mean, runs, swings });
  }

  /**
   * Builds a prediction, as a {@link Learner} of your own must: `fromQuantiles({ 0.05: 8, 0.5: 10, 0.95: 15 })`.
   *
   * @param quantiles - Seconds by probability, as an object, a `Map` or a list of pairs, in any order. One is
   * enough, and means a fixed time. The 1, 5, 10, 25, 50, 75, 90, 95 and 99 % quantiles are kept exactly, and those
   * of them that are not given are interpolated, or extrapolated from the nearest two.
   * @param options - `runs` is how many runs were learnt from, 0 by default. `seconds` is the typical time: the
   * median by default, and held between `low` and `high`.
   */
  static fromQuantiles(
    quantiles: Readonly<Record<number, number>> | Iterable<readonly [probability: number, seconds: number]>,
    options: { runs?: number | undefined; seconds?: number | undefined } = {},
  ): Prediction {
    const knots = LOGITS.map(quantileCurve(quantiles));
    const { runs = 0, seconds = knots[MIDDLE]! } = checkOptions('Prediction.fromQuantiles', options, [
      'runs',
      'seconds',
    ]);
    const typical = clamp(checkPositive('seconds', seconds), knots[1]!, knots[LAST - 1]!);
    return Prediction.fromKnots(knots, checkCount('runs', runs), typical);
  }

  /** Restores what {@link Prediction.toJSON} gave. */
  static fromJSON(json: unknown): Prediction {
    const read = restore(json, 'forerun-prediction', 1, PREDICTION_JSON);
    return new Prediction(knotsOf(read), read);
  }

  /** @internal */
  get swings(): Readonly<Swings> | undefined {
    return this.#parts.swings;
  }

  /**
   * Infinity unless it was capped.
   * @internal
   */
  get limitSeconds(): number {
    return this.#parts.limitSeconds ?? Infinity;
  }

  /**
   * The same, for a run that is ended at a time limit.
   * @internal
   */
  cappedAt(limitSeconds: number): Prediction {
    if (limitSeconds >= this.limitSeconds) return this;
    const cap = (seconds: number): number => Math.min(seconds, limitSeconds);
    const knots = this.#knots.map(cap);
    const mean = cap(Math.max(knots[0]!, this.mean * (meanOf(knots) / meanOf(this.#knots))));
    const swings = this.swings && { ...this.swings, mean: cap(this.swings.mean) };
    return new Prediction(knots, { ...this.#parts, seconds: cap(this.seconds), mean, swings, limitSeconds });
  }

  /** @internal */
  withBorrowed(borrowed: { jobs: number; runs: number }): Prediction {
    return new Prediction(this.#knots, { ...this.#parts, borrowed });
  }

  /** The seconds within which the run ends with probability `q`, which lies strictly between 0 and 1. */
  quantile(q: number): number {
    if (typeof q !== 'number' || !(q > 0 && q < 1)) throw invalid('q', 'a number above 0 and below 1', q);
    return this.secondsAtOdds(logit(q));
  }

  /** The probability that the run takes no longer than `seconds`. */
  probabilityWithin(seconds: number): number {
    if (typeof seconds !== 'number' || Number.isNaN(seconds)) throw invalid('seconds', 'a number', seconds);
    return seconds <= 0 ? 0 : 1 / (1 + Math.exp(-this.oddsAtSeconds(seconds)));
  }

  /**
   * The quantile at given log odds, which stay exact far out in the tails.
   * @internal
   */
  secondsAtOdds(logOdds: number): number {
    const from = LOGITS.findLastIndex((level) => level <= logOdds);
    const anchor = Math.max(from, 0);
    const seconds = this.#knots[anchor]! * Math.exp(this.#slope(from) * (logOdds - LOGITS[anchor]!));
    return Math.min(seconds, this.#knots[from + 1] ?? this.#parts.limitSeconds ?? Number.MAX_VALUE);
  }

  /**
   * The inverse of `secondsAtOdds`.
   * @internal
   */
  oddsAtSeconds(seconds: number): number {
    if (seconds >= this.limitSeconds) return Infinity;
    const from = this.#knots.findLastIndex((knot) => knot <= seconds);
    const anchor = Math.max(from, 0);
    return LOGITS[anchor]! + Math.log(seconds / this.#knots[anchor]!) / this.#slope(from);
  }

  /** A few hundred bytes from which {@link Prediction.fromJSON} restores every method. */
  toJSON(): PredictionJSON {
    const quantiles = [0, 2, 3, 4, 5, 6, 8].map((index) => this.#knots[index]!);
    const json = JSON_FIELDS('', { ...this.#parts, low: this.low, high: this.high, quantiles });
    return { format: 'forerun-prediction', version: 1, ...json };
  }

  /** Of the piece that starts at knot `from`; −1 and the last knot stand for the tails. */
  #slope(from: number): number {
    const start = clamp(from, 0, LAST - 1);
    const slope =
      Math.log(this.#knots[start + 1]! / this.#knots[start]!) / (LOGITS[start + 1]! - LOGITS[start]!);
    return start === from ? slope : clamp(slope, FLATTEST_TAIL, STEEPEST_TAIL);
  }
}

export function checkPrediction(name: string, value: unknown): Prediction {
  if (value instanceof Prediction) return value;
  throw invalid(name, 'a Prediction (Prediction.fromJSON restores a stored one)', value);
}

import { checkProbability, invalid } from '../core/checks.js';
import { type DurationRange, durationRange } from '../core/distribution.js';
import { Prediction } from '../model/prediction.js';

/** When a set of tasks will be done, in seconds from now. */
export interface EndForecast extends DurationRange {
  /** The median. */
  seconds: number;
  /** The seconds within which all is done with probability `q`. */
  quantile(q: number): number;
  /** The probability that all is done within `seconds`. */
  probabilityWithin(seconds: number): number;
}

/** Stands for no time at all, which a `Prediction` cannot hold. */
const MOMENT_SECONDS = 1e-9;

/** From the seconds at each of a prediction's `LEVELS`. */
export function endForecast(knots: number[]): EndForecast {
  const prediction = Prediction.fromKnots(
    knots.map((seconds) => Math.max(seconds, MOMENT_SECONDS)),
    0,
  );
  const isOver = knots.at(-1) === 0;
  const quantile = (q: number): number => (checkProbability('q', q) && isOver ? 0 : prediction.quantile(q));
  const probabilityWithin = (seconds: number): number => {
    if (typeof seconds !== 'number' || Number.isNaN(seconds)) throw invalid('seconds', 'a number', seconds);
    return isOver ? Number(seconds >= 0) : prediction.probabilityWithin(seconds);
  };
  return { ...durationRange(quantile), quantile, probabilityWithin };
}

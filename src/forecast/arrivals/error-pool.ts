import { calibratedScore, newCalibration } from '../../core/calibrator.js';
import { clamp, quantileOfSorted, sum } from '../../core/statistics.js';

/** How far a past forecast was off. */
export interface PastError {
  /** The count less the forecast. */
  error: number;
  /** The size of error that was expected. */
  scale: number;
}

/** An error of more than this many scales is a surprise, whose size has nothing to do with the scale of the moment. */
const SURPRISE_SCALES = 2;

/** The distribution of some past errors: in multiples of their scale, and for surprises as they were. */
export interface ErrorPool {
  /** In scales: the mean distance from the median, with surprises cut short. */
  spread: number;
  mean(scale: number): number;
  /** `dilution` is the part of a surprise's size that counts, where it is spread over more steps than it was. */
  quantile(q: number, scale: number, dilution: number): number;
}

/** `widening` makes up for errors that were measured on the examples that the forecast was fitted to. */
export function poolOf(past: PastError[], widening: number): ErrorPool {
  const all = past.length > 0 ? past : [{ error: 0, scale: 1 }];
  const errors = new Float64Array(all.map(({ error }) => error)).sort();
  const scaled = new Float64Array(all.map(({ error, scale }) => error / scale)).sort();
  const median = quantileOfSorted(scaled, 0.5);
  // One imagined error of the expected size keeps a small pool from seeming sure.
  const distances = 1 + sum(scaled.map((value) => Math.min(Math.abs(value - median), SURPRISE_SCALES)));
  const spread = distances / (past.length + 1);
  const calibration = newCalibration(scaled.map((value) => (value - median) / spread));
  const surprises = all.filter(({ error, scale }) => error > SURPRISE_SCALES * scale);
  const surpriseTotal = sum(surprises.map(({ error }) => error));
  const ordinaryMean = (sum(errors) - surpriseTotal) / sum(all.map(({ scale }) => scale));
  const { length } = errors;
  return {
    spread,
    mean: (scale) => scale * ordinaryMean + surpriseTotal / length,
    quantile(q, scale, dilution) {
      const usual = median + widening * spread * calibratedScore(calibration, q);
      if (q <= 1 - surprises.length / length && usual <= SURPRISE_SCALES) return scale * usual;
      const surprise = quantileOfSorted(errors, clamp((q * (length + 1) - 1) / (length - 1) || 0, 0, 1));
      const ordinary = surprises.length > 0 ? Math.min(usual, SURPRISE_SCALES) : usual;
      return Math.max(scale * ordinary, dilution * surprise);
    },
  };
}

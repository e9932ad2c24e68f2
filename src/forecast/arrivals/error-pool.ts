import { calibratedScore, type Calibration, newCalibration } from '../../core/calibrator.js';
import { clamp, quantileOfSorted } from '../../core/statistics.js';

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
export class ErrorPool {
  /** In scales: the mean distance from the median, with surprises cut short. */
  readonly spread: number;
  readonly #median: number;
  /** Of the distances from the median, in spreads. */
  readonly #calibration: Calibration;
  readonly #errors: Float64Array;
  readonly #widening: number;
  readonly #surpriseShare: number;
  /** The mean error, as a part in scales and a part that surprises add. */
  readonly #ordinaryMean: number;
  readonly #surpriseMean: number;

  /** `widening` makes up for errors that were measured on the examples that the forecast was fitted to. */
  constructor(past: PastError[], widening: number) {
    const count = Math.max(1, past.length);
    const scaled = new Float64Array(count);
    this.#errors = new Float64Array(count);
    let [ordinary, scales, surprising, surprises] = [0, 0, 0, 0];
    past.forEach(({ error, scale }, index) => {
      scaled[index] = error / scale;
      this.#errors[index] = error;
      scales += scale;
      if (error <= SURPRISE_SCALES * scale) return void (ordinary += error);
      surprising += error;
      surprises++;
    });
    this.#errors.sort();
    const median = (this.#median = quantileOfSorted(scaled.sort(), 0.5));
    this.#widening = widening;
    this.#surpriseShare = surprises / count;
    this.#ordinaryMean = ordinary / scales || 0;
    this.#surpriseMean = surprising / count;
    // One imagined error of the expected size keeps a small pool from seeming sure.
    let distances = 1;
    for (const value of scaled) distances += Math.min(Math.abs(value - median), SURPRISE_SCALES);
    this.spread = distances / (past.length + 1);
    this.#calibration = newCalibration(scaled.map((value) => (value - median) / this.spread));
  }

  mean(scale: number): number {
    return scale * this.#ordinaryMean + this.#surpriseMean;
  }

  /** `dilution` is the part of a surprise's size that counts, where it is spread over more steps than it was. */
  quantile(q: number, scale: number, dilution: number): number {
    const scaled = this.#median + this.#widening * this.spread * calibratedScore(this.#calibration, q);
    if (q <= 1 - this.#surpriseShare && scaled <= SURPRISE_SCALES) return scale * scaled;
    const { length } = this.#errors;
    const surprise =
      dilution * quantileOfSorted(this.#errors, clamp((q * (length + 1) - 1) / (length - 1) || 0, 0, 1));
    return Math.max(scale * (this.#surpriseShare > 0 ? Math.min(scaled, SURPRISE_SCALES) : scaled), surprise);
  }
}

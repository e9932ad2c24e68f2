// The published learners give one number. Their ranges come from their own recent out-of-sample errors, in log time.
import {
  addScore,
  calibratedScore,
  CALIBRATION,
  type Calibration,
  newCalibration,
} from '../../core/calibrator.js';
import { type Check, checkCount, checkPositive } from '../../core/checks.js';
import { fields } from '../../core/shapes.js';
import { clamp } from '../../core/statistics.js';
import { predictionOf } from '../log-quantiles.js';
import { LEVELS, MIDDLE, type Prediction } from '../prediction.js';

/** How many errors are known, and the mean absolute one over the last few runs and over the last few dozen. */
const MEANS = fields({ errors: checkCount, fast: checkPositive, slow: checkPositive });
type ErrorRecord = Calibration & ReturnType<typeof MEANS>;

export const ERROR_RECORD: Check<ErrorRecord> = (name, value) => ({
  ...CALIBRATION(name, value),
  ...MEANS(name, value),
});

/** Before any error is known, the 90 % range is about a third to three times the estimate. */
const FIRST_ERROR = 0.45;
/** In the running means, an error counts as at least this much, and as at most this many times the usual one. */
const LEAST_ERROR = 0.001;
const LARGEST_STEP = 5;
/** The weight of the latest error in each running mean, and the share of the fast one in the error to expect. */
const FAST_RATE = 0.15;
const SLOW_RATE = 0.03;
const FAST_SHARE = 0.2;
/** No quantile lies further than a factor of about 1,000 from the estimate. */
const WIDEST = 7;

export function newErrorRecord(): ErrorRecord {
  return { ...newCalibration(), errors: 0, fast: FIRST_ERROR, slow: FIRST_ERROR };
}

function expectedError({ fast, slow }: ErrorRecord): number {
  return slow + FAST_SHARE * (fast - slow);
}

export function addError(record: ErrorRecord, error: number): void {
  addScore(record, error / expectedError(record));
  const errors = ++record.errors;
  const size = clamp(Math.abs(error), LEAST_ERROR, LARGEST_STEP * Math.max(record.fast, record.slow));
  record.fast += (size - record.fast) * Math.max(FAST_RATE, 1 / (errors + 2));
  record.slow += (size - record.slow) * Math.max(SLOW_RATE, 2 / (errors + 5));
}

/** The distribution round an estimate of log seconds, whose range always holds that estimate. */
export function predictionAround(record: ErrorRecord, logSeconds: number, runs: number): Prediction {
  const scores = LEVELS.map((level) => calibratedScore(record, level));
  // The median leaves the estimate only once it is clear that the errors lean one way.
  const lean = Math.abs(scores[MIDDLE]!) > 2.5 / Math.sqrt(record.recent.length + 1) ? scores[MIDDLE]! : 0;
  const logs = LEVELS.map((level, index) => {
    const isOuter = level <= 0.05 || level >= 0.95;
    const bounds = isOuter ? [scores[index]!, lean, 0] : [scores[index]!, lean];
    const score = index === MIDDLE ? lean : index < MIDDLE ? Math.min(...bounds) : Math.max(...bounds);
    return logSeconds + clamp(score * expectedError(record), -WIDEST, WIDEST);
  });
  return predictionOf(logs, runs, { typical: logSeconds });
}

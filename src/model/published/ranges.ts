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
import { FIRST_ERROR, meanErrorAfter, predictionOf } from '../log-quantiles.js';
import { LEVELS, MIDDLE, type Prediction } from '../prediction.js';

/** How many errors are known, and the mean absolute one over the last few dozen. */
const MEANS = fields({ errors: checkCount, slow: checkPositive });
type ErrorRecord = Calibration & ReturnType<typeof MEANS>;

export const ERROR_RECORD: Check<ErrorRecord> = (name, value) => ({
  ...CALIBRATION(name, value),
  ...MEANS(name, value),
});

/** No quantile lies further than a factor of about 1,000 from the estimate. */
const WIDEST = 7;

export function newErrorRecord(): ErrorRecord {
  return { ...newCalibration(), errors: 0, slow: FIRST_ERROR };
}

export function addError(record: ErrorRecord, error: number): void {
  addScore(record, error / record.slow);
  record.slow = meanErrorAfter(record.slow, ++record.errors, Math.abs(error));
}

/** The distribution round an estimate of log seconds, whose range always holds that estimate. */
export function predictionAround(record: ErrorRecord, logSeconds: number, runs: number): Prediction {
  const scores = LEVELS.map((level) => calibratedScore(record, level));
  // The median leaves the estimate only once it is clear that the errors lean one way.
  const lean = Math.abs(scores[MIDDLE]!) > 2.5 / Math.sqrt(record.recent.length + 1) ? scores[MIDDLE]! : 0;
  const logs = LEVELS.map((level, index) => {
    const outermost = index < MIDDLE ? Math.min : Math.max;
    const isOuter = level <= 0.05 || level >= 0.95;
    const score = index === MIDDLE ? lean : outermost(scores[index]!, lean, isOuter ? 0 : lean);
    return logSeconds + clamp(score * record.slow, -WIDEST, WIDEST);
  });
  return predictionOf(logs, runs, { typical: logSeconds });
}

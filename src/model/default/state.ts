import { CALIBRATION, type Calibration, newCalibration } from '../../core/calibrator.js';
import { type Check, checkCount, checkFinite, checkNonNegative, checkPositive } from '../../core/checks.js';
import { fields, nullable, where } from '../../core/shapes.js';
import { beliefOf, type Fit, FIT, FIRST_SIGNAL_INPUT, NEAR_SLOPES } from './inputs.js';
import { type Regression, REGRESSION, resetWeight } from './regression.js';
import { LAST_CHANGE, type LastChange } from './last-change.js';
import { type Metric, METRIC, newMetric } from './similarity.js';
import { newTable, TABLE, type Table } from './table.js';
import { TIMEOUT_STREAK, type TimeoutStreak } from './timeouts.js';

/** What is learnt from the errors of predictions. */
export interface Tuning {
  metric: Metric;
  /** The slopes by which a past run is moved to present conditions: `NEAR_SLOPES`, and then one for each input. */
  regression: Regression;
  calibration: Calibration;
  /** The running mean of the absolute error in log time, and how many errors are in it. */
  error: number;
  errors: number;
}

/** All that a model knows, as plain data that JSON keeps exactly. */
export interface State {
  table: Table;
  /** Null before the first run. */
  fit: Fit | null;
  /** For a run that starts when all those learnt have ended. */
  tuning: Tuning;
  /** For one that starts beside runs whose time is already known, as in a replay of parallel tasks. */
  overlapTuning: Tuning | null;
  /** How many of the runs learnt timed out, and those since the last that finished. */
  timeouts: number;
  streak: TimeoutStreak | null;
  change: LastChange | null;
  /**
   * By how much the error on runs after a pause has exceeded the usual one, the share of that which is not yet known, and
   * the largest such excess on any run.
   */
  afterPause: { excess: number; unknown: number; worst: number };
  /** Running errors with and without timed probes, on the same runs. */
  probeLosses: { runs: number; probed: number; unprobed: number };
}

/** Within its noise, the CPU probe starts with a quarter of its slope. */
const NEAR_PRIORS = [
  { slope: -0.75, variance: 0.25 },
  { slope: 0, variance: 0.125 },
  { slope: 0, variance: 0.05 },
];
/** Before any error is known, the 90 % range is about a third to three times the estimate. */
const FIRST_ERROR = 0.45;

const TUNING = fields<Tuning>({
  metric: METRIC,
  regression: REGRESSION,
  calibration: CALIBRATION,
  error: checkPositive,
  errors: checkCount,
});

export const STATE: Check<State> = where(
  fields<State>({
    table: TABLE,
    fit: nullable(FIT),
    tuning: TUNING,
    overlapTuning: nullable(TUNING),
    timeouts: checkCount,
    streak: nullable(TIMEOUT_STREAK),
    change: nullable(LAST_CHANGE),
    afterPause: fields({ excess: checkFinite, unknown: checkNonNegative, worst: checkNonNegative }),
    probeLosses: fields({ runs: checkCount, probed: checkNonNegative, unprobed: checkNonNegative }),
  }),
  'runs, fits and slopes that belong together',
  ({ table, fit, tuning, overlapTuning, timeouts }) =>
    (fit === null) === (table.rows.length === 0) &&
    timeouts <= table.learnt &&
    [tuning, overlapTuning ?? tuning].every(
      ({ regression }) =>
        regression.weights.length === NEAR_SLOPES + FIRST_SIGNAL_INPUT + table.signals.length,
    ),
);

export function newState(): State {
  const table = newTable();
  const regression = { weights: [], covariance: [] };
  for (let slope = 0; slope < NEAR_SLOPES + FIRST_SIGNAL_INPUT; slope++) resetSlope(table, regression, slope);
  return {
    table,
    fit: null,
    tuning: { metric: newMetric(), regression, calibration: newCalibration(), error: FIRST_ERROR, errors: 0 },
    overlapTuning: null,
    timeouts: 0,
    streak: null,
    change: null,
    afterPause: { excess: 0, unknown: 1, worst: 0 },
    probeLosses: { runs: 0, probed: 0, unprobed: 0 },
  };
}

export function slopePrior(table: Table, slope: number): { slope: number; variance: number } {
  return slope < NEAR_SLOPES ? NEAR_PRIORS[slope]! : beliefOf(table, slope - NEAR_SLOPES);
}

export function resetSlope(table: Table, regression: Regression, slope: number): void {
  const prior = slopePrior(table, slope);
  resetWeight(regression, slope, prior.slope, prior.variance);
}

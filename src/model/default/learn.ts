// Learning one run: tune the model on the error that it made, add the run to the table, and watch for a change.
import { addScore } from '../../core/calibrator.js';
import { type Conditions, succeeded, type Tuple } from '../../core/run.js';
import { clamp } from '../../core/statistics.js';
import { MIDDLE } from '../prediction.js';
import { errorOfSize, FEW_SIZES } from '../size-effect.js';
import { FIRST_INPUT_DISTANCE, FIRST_VALUE_DISTANCE } from './distances.js';
import { learnAfterPause } from './doubts.js';
import { type Estimate, estimate } from './estimate.js';
import type { Knowledge } from './knowledge.js';
import { FIRST_READING, levelOf, NEAR_SLOPES, storedPrecedent } from './inputs.js';
import type { Shift } from '../shift.js';
import { predictionFrom } from './predict.js';
import { scoreIn } from '../log-quantiles.js';
import { usualTimes } from './readings.js';
import { isFitDue, refit } from './refit.js';
import { update } from './regression.js';
import { watchForShift } from './shifts.js';
import { forgetDistance, trainMetric } from './similarity.js';
import { resetSlope, slopePrior, type State, type Tuning } from './state.js';
import { addColumns, overlaps, type Query, rounded, type Row, rowOf, RARE } from './table.js';
import { extendStreak, imputeSeconds, suggestsStep } from './timeouts.js';

/** In the running mean error, one counts as at least this much log time, and as at most this many times the mean. */
const LEAST_ERROR = 0.001;
const LARGEST_STEP = 4;
const ERROR_RATE = 0.03;
const METRIC_RATE = 0.35;
/** For the slopes, a run's variance is this times the usual error times its own, or this share of the usual one if that is more. */
const NOISE_FACTOR = 0.7;
const SMALL_ERROR = 0.7;
/** The share of its prior variance that a slope regains with each run. */
const SLOPE_DRIFT = 0.001;
/** The probes' gain is measured on every run at first, and then on one in so many. */
const GAIN = { everyRunUntil: 16, interval: 17, forgetting: 0.97, largestLoss: 2 };
/** A run is a surprise if it is off by so many usual errors, or if unfamiliar conditions added this variance. */
const SURPRISING_ERRORS = 2;
const SURPRISING_NOVELTY = 0.01;
/** A size is new to the fit if its effect has this standard error, or if it is one of the first few. */
const NEW_SIZE_ERROR = 0.03;

export function isLearnable({ table }: State, run: Tuple): boolean {
  return succeeded(run) || (run.outcome === 'timeout' && run.seconds > 0 && table.learnt > 0);
}

/** Makes room for a run's labels and signals. Returns whether any was new. */
export function prepare(knowledge: Knowledge, conditions: Conditions): boolean {
  const { state } = knowledge;
  const { values, readings } = addColumns(state.table, conditions);
  if (values.length + readings.length === 0) return false;
  for (const { metric, regression } of state.overlapTuning
    ? [state.tuning, state.overlapTuning]
    : [state.tuning]) {
    for (const place of values) forgetDistance(metric, FIRST_VALUE_DISTANCE + place);
    for (const place of readings) {
      forgetDistance(metric, FIRST_INPUT_DISTANCE + FIRST_READING + place);
      resetSlope(state.table, regression, NEAR_SLOPES + FIRST_READING + place);
    }
  }
  // What was fitted may be about the label or signal that had the column before.
  if (state.fit)
    state.fit.work.terms = state.fit.work.terms.filter(
      ({ factors }) => !factors.some((factor) => values.includes(factor)),
    );
  knowledge.rebuild();
  return true;
}

/** The estimate from all runs learnt. */
export function estimateNow(knowledge: Knowledge, query: Query): Estimate {
  const { table, tuning, overlapTuning } = knowledge.state;
  return estimate(
    knowledge,
    query,
    overlaps(table.rows.at(-1)!, query) ? (overlapTuning ?? tuning) : tuning,
    knowledge.places,
  );
}

/** `expected` is `estimateNow` of the query, unless this is the first run. */
export function learnRun(
  knowledge: Knowledge,
  run: Tuple,
  query: Query,
  expected: Estimate | undefined,
): Shift | undefined {
  const { state } = knowledge;
  const { table } = state;
  const row = rowOf(query, table.learnt, run.seconds);
  const cpuSeconds = run.usage?.cpuSeconds;
  if (succeeded(run)) {
    endStreak(knowledge, row);
    if (cpuSeconds) {
      row.logCpuSeconds = rounded(Math.log(cpuSeconds));
      row.busyCores = rounded(Math.min(cpuSeconds / run.seconds, 1e6));
    }
  } else if (!imputeTimeout(state, row, expected!)) return undefined;

  let isUrgent = false;
  if (expected) {
    const fit = state.fit!;
    const error = Math.abs(row.logSeconds - expected.logs[MIDDLE]!);
    learnAfterPause(state, expected.precedent.freshness, error - state.tuning.error);
    tune(knowledge, row, expected);
    row.precedent = storedPrecedent(expected.precedent, levelOf(fit, row)).map(rounded);
    isUrgent = isNewToFit(
      knowledge,
      row,
      error > SURPRISING_ERRORS * expected.tuning.error || expected.novelty > SURPRISING_NOVELTY,
    );
  }
  table.rows.push(row);
  table.learnt++;
  if (isFitDue(state, isUrgent)) refit(knowledge);
  else knowledge.add(row);
  return watchForShift(knowledge, run.host);
}

/** Whether a run has something that the fit has not met, or was a surprise that a rare value may account for. */
function isNewToFit({ state, values }: Knowledge, row: Row, isSurprise: boolean): boolean {
  const { work, speed } = state.fit!;
  const isRare = (value: number, place: number): boolean =>
    !work.identifiers.includes(place) && values[place]!.filter((other) => other === value).length < 2 * RARE;
  return (
    (row.size !== undefined &&
      (!work.size || state.table.learnt < FEW_SIZES || errorOfSize(work.size, row.size) > NEW_SIZE_ERROR)) ||
    (row.method !== undefined && !usualTimes(speed, row)) ||
    state.table.signals.length > speed.signals.length ||
    (isSurprise && row.values.some(isRare))
  );
}

/** Learns from the error on a run. */
function tune(knowledge: Knowledge, row: Row, expected: Estimate): void {
  const { state } = knowledge;
  const { rows } = state.table;
  measureProbeGain(knowledge, row, expected);
  if (!overlaps(rows.at(-1)!, row)) return train(state, expected, row.logSeconds);
  // A run is predicted before it starts, so it is tuned on without the runs that ended while it ran.
  state.overlapTuning ??= structuredClone(state.tuning);
  const ended = knowledge.places.filter((place) => !overlaps(rows[place]!, row));
  train(state, { ...expected, tuning: state.overlapTuning }, row.logSeconds);
  if (ended.length > 0) train(state, estimate(knowledge, row, state.tuning, ended), row.logSeconds);
  else addError(state.tuning, Math.abs(levelOf(state.fit!, row) - state.fit!.level));
}

function train({ table }: State, made: Estimate, truth: number): void {
  const { tuning, logs, novelty } = made;
  const error = truth - logs[MIDDLE]!;
  const usual = tuning.error;
  addScore(tuning.calibration, scoreIn(logs, truth));
  trainMetric(tuning.metric, made, truth, usual, METRIC_RATE);
  // Noise that grows with the error makes least squares act like least absolute error. Gross errors count for less still.
  const size = Math.max(SMALL_ERROR * usual, Math.abs(error), (error * error) / (LARGEST_STEP * usual));
  const ceilingOf = (slope: number): number => slopePrior(table, slope).variance;
  update(
    tuning.regression,
    made.differences,
    error,
    NOISE_FACTOR * usual * size + novelty,
    SLOPE_DRIFT,
    ceilingOf,
  );
  addError(tuning, Math.abs(error) * Math.sqrt(usual ** 2 / (usual ** 2 + novelty)));
}

function addError(tuning: Tuning, size: number): void {
  const rate = Math.max(ERROR_RATE, 2 / (++tuning.errors + 4));
  tuning.error += rate * (clamp(size, LEAST_ERROR, LARGEST_STEP * tuning.error) - tuning.error);
}

function measureProbeGain(knowledge: Knowledge, row: Row, expected: Estimate): void {
  const losses = knowledge.state.probeLosses;
  if (row.method === undefined || row.timedOut) return;
  if (++losses.runs > GAIN.everyRunUntil && losses.runs % GAIN.interval !== 0) return;
  const unprobed = estimateNow(knowledge, { ...row, method: undefined });
  const loss = ({ logs }: Estimate): number =>
    Math.min(Math.abs(row.logSeconds - logs[MIDDLE]!), GAIN.largestLoss);
  losses.probed = GAIN.forgetting * losses.probed + loss(expected);
  losses.unprobed = GAIN.forgetting * losses.unprobed + loss(unprobed);
}

/** Gives a run that timed out a likely time. False if it tells nothing. */
function imputeTimeout(state: State, row: Row, expected: Estimate): boolean {
  const predicted = predictionFrom(state, expected, null);
  const seconds = imputeSeconds(predicted, row.seconds, state.streak, state.timeouts);
  if (seconds === undefined) return false;
  const bound = levelOf(state.fit!, row);
  state.streak = extendStreak(state.streak, bound, predicted.probabilityWithin(row.seconds));
  state.timeouts++;
  row.logSeconds = rounded(Math.log(seconds));
  row.timedOut = 1;
  return true;
}

/** The first run to finish after a streak of timeouts shows how long those would have taken. */
function endStreak(knowledge: Knowledge, finished: Row): void {
  const { state } = knowledge;
  const { streak, fit, table } = state;
  state.streak = null;
  if (!suggestsStep(streak)) return;
  for (const row of table.rows.slice(-streak.runs)) {
    const likely = row.logSeconds + levelOf(fit!, finished) - levelOf(fit!, row);
    if (likely > Math.log(row.seconds)) row.logSeconds = rounded(likely);
  }
  refit(knowledge);
}

// Learning one run: tune the model on the error that it made, add the run to the table, and watch for a change.
import { addScore } from '../../core/calibrator.js';
import { type Conditions, succeeded, type Tuple } from '../../core/run.js';
import { GROSS_ERROR, meanErrorAfter, scoreIn } from '../log-quantiles.js';
import { MIDDLE } from '../prediction.js';
import type { Shift } from '../shift.js';
import { errorOfSize, FEW_SIZES } from '../size-effect.js';
import { update } from '../speed/kalman.js';
import { learnAfterPause } from './doubts.js';
import { type Estimate, estimate, predictionFrom } from './estimate.js';
import { FIRST_READING, levelOf, NEAR_SLOPES, slopePrior } from './inputs.js';
import { addToColumns, type Knowledge, lastWith, layOut, resetSlope, type Tuning } from './knowledge.js';
import { usualTimes, withoutProbes } from './readings.js';
import { isFitDue, refit } from './refit.js';
import { watchForShift } from './shifts.js';
import { trainMetric } from './similarity.js';
import { addColumns, overlaps, type Query, RARE, rounded, type Row, rowOf, type Table } from './table.js';
import { extendStreak, imputeSeconds, suggestsStep } from './timeouts.js';

const METRIC_RATE = 0.35;
/** For the slopes, a run's variance is this times the usual error times its own, or this share of the usual one if that is more. */
const NOISE_FACTOR = 0.7;
const SMALL_ERROR = 0.7;
/** The share of its prior variance that a slope regains with each run. */
const SLOPE_DRIFT = 0.001;
/** The probes' gain is measured on every run at first, and then on one in so many. */
const GAIN = { everyRunUntil: 32, interval: 17, forgetting: 0.97, largestLoss: 2 };
/** A run is a surprise if it is off by so many usual errors. */
const SURPRISING_ERRORS = 2;
/** A size is new to the fit if its effect has this standard error, or if it is one of the first few. */
const NEW_SIZE_ERROR = 0.03;

/** Makes room for a run's labels and signals. Returns whether any was new. */
export function prepare(knowledge: Knowledge, conditions: Conditions): boolean {
  const { table, fit, tuning, overlapTuning } = knowledge;
  const { values, readings } = addColumns(table, conditions);
  if (values.length + readings.length === 0) return false;
  // What was learnt may be about the label or signal that had the column before.
  for (const { metric, slopes } of overlapTuning ? [tuning, overlapTuning] : [tuning]) {
    for (const place of values) delete metric[`label ${place}`];
    for (const place of readings) {
      delete metric[FIRST_READING + place];
      resetSlope(table, slopes, NEAR_SLOPES + FIRST_READING + place);
    }
  }
  if (fit)
    fit.work.terms = fit.work.terms.filter(
      ({ factors }) => !factors.some((factor) => values.includes(factor)),
    );
  layOut(knowledge);
  return true;
}

/** `expected` is the estimate for the query, unless this is the first run, which must have succeeded. */
export function learnRun(
  knowledge: Knowledge,
  run: Tuple,
  query: Query,
  expected?: Estimate,
): Shift | undefined {
  const { table } = knowledge;
  const row = rowOf(query, table.learnt, run.seconds);
  if (succeeded(run)) {
    endStreak(knowledge, row);
    row.cpuSeconds = run.usage?.cpuSeconds || undefined;
    knowledge.finished++;
  } else if (!imputeTimeout(knowledge, row, expected!)) return undefined;

  let isUrgent = false;
  if (expected) {
    const { tuning, precedent } = expected.situation;
    const error = row.logSeconds - expected.logs[MIDDLE]!;
    learnAfterPause(knowledge, row, precedent.freshness, error);
    tune(knowledge, row, expected);
    isUrgent =
      isNewToFit(knowledge, row) ||
      (Math.abs(error) > SURPRISING_ERRORS * tuning.error && isLikeRare(knowledge, row));
  }
  table.rows.push(row);
  table.learnt++;
  if (isFitDue(knowledge, isUrgent)) refit(knowledge);
  else addToColumns(knowledge, row);
  return watchForShift(knowledge, run.host);
}

/** Whether a run has a size or a probe that the fit has not met. */
function isNewToFit({ table, fit }: Knowledge, row: Row): boolean {
  const { work, speed } = fit!;
  return (
    (row.size !== undefined &&
      (!work.size || table.learnt < FEW_SIZES || errorOfSize(work.size, row.size) > NEW_SIZE_ERROR)) ||
    (row.method !== undefined && !usualTimes(speed, row))
  );
}

/** Whether a rare value may account for a surprising run: the last run that had it was nearer to this one than to the rest. */
function isLikeRare({ fit, values, places, levels }: Knowledge, row: Row): boolean {
  const level = levelOf(fit!, row);
  return row.values.some((value, place) => {
    const same = fit!.work.identifiers.includes(place)
      ? []
      : lastWith(values[place]!, value, places, 2 * RARE);
    return same.length < 2 * RARE && Math.abs(levels[same[0]!]! - level) < Math.abs(fit!.level - level) / 2;
  });
}

/** Learns from the error on a run. */
function tune(knowledge: Knowledge, row: Row, expected: Estimate): void {
  const { table, fit, tuning } = knowledge;
  measureProbeGain(knowledge, row, expected);
  if (!overlaps(table.rows.at(-1)!, row)) return train(table, tuning, expected, row.logSeconds);
  // A run is predicted before it starts, so it is tuned on without the runs that ended while it ran.
  knowledge.overlapTuning ??= structuredClone(tuning);
  train(table, knowledge.overlapTuning, expected, row.logSeconds);
  const ended = knowledge.places.filter((place) => !overlaps(table.rows[place]!, row));
  if (ended.length > 0) train(table, tuning, estimate(knowledge, row, ended), row.logSeconds);
  else addError(tuning, Math.abs(levelOf(fit!, row) - fit!.level));
}

function train(table: Table, tuning: Tuning, made: Estimate, truth: number): void {
  const { logs, novelty, differences, ofSlopes } = made;
  const { slopes, error: usual } = tuning;
  const error = truth - logs[MIDDLE]!;
  addScore(tuning.calibration, scoreIn(logs, truth));
  trainMetric(tuning.metric, made, truth, usual, METRIC_RATE);
  // Noise that grows with the error makes least squares act like least absolute error. Gross errors count for less still.
  const size = Math.max(SMALL_ERROR * usual, Math.abs(error), (error * error) / (GROSS_ERROR * usual));
  update([slopes, differences], error, NOISE_FACTOR * usual * size + novelty + ofSlopes);
  // No slope regains more than its prior variance, so an input that stays constant cannot wind the filter up.
  for (let slope = 0; slope < differences.length; slope++) {
    const { variance } = slopePrior(table, slope);
    const diagonal = slope * (differences.length + 1);
    if (slopes.covariance[diagonal]! < variance) slopes.covariance[diagonal]! += SLOPE_DRIFT * variance;
  }
  addError(tuning, Math.abs(error) * Math.sqrt(usual ** 2 / (usual ** 2 + novelty)));
}

function addError(tuning: Tuning, size: number): void {
  tuning.error = meanErrorAfter(tuning.error, ++tuning.errors, size);
}

function measureProbeGain(knowledge: Knowledge, row: Row, expected: Estimate): void {
  const losses = knowledge.probeLosses;
  if (row.method === undefined || row.timedOut) return;
  losses.runs++;
  if (losses.runs > GAIN.everyRunUntil && losses.runs % GAIN.interval !== 0) return;
  const unprobed = estimate(knowledge, withoutProbes(knowledge.table, row));
  const loss = ({ logs }: Estimate): number =>
    Math.min(Math.abs(row.logSeconds - logs[MIDDLE]!), GAIN.largestLoss);
  losses.probed = GAIN.forgetting * losses.probed + loss(expected);
  losses.unprobed = GAIN.forgetting * losses.unprobed + loss(unprobed);
}

/** Gives a run that timed out a likely time. False if it tells nothing. */
function imputeTimeout(knowledge: Knowledge, row: Row, expected: Estimate): boolean {
  const predicted = predictionFrom(knowledge, expected, null);
  const seconds = imputeSeconds(predicted, row.seconds, knowledge.streak, knowledge.timeouts);
  if (seconds === undefined) return false;
  const bound = levelOf(knowledge.fit!, row);
  knowledge.streak = extendStreak(knowledge.streak, bound, predicted.probabilityWithin(row.seconds));
  knowledge.timeouts++;
  row.logSeconds = rounded(Math.log(seconds));
  row.timedOut = true;
  return true;
}

/** The first run to finish after a streak of timeouts shows how long those would have taken. */
function endStreak(knowledge: Knowledge, finished: Row): void {
  const { streak, fit, table } = knowledge;
  knowledge.streak = null;
  if (!suggestsStep(streak)) return;
  for (const row of table.rows.slice(-streak.runs)) {
    const likely = row.logSeconds + levelOf(fit!, finished) - levelOf(fit!, row);
    if (likely > Math.log(row.seconds)) row.logSeconds = rounded(likely);
  }
  refit(knowledge);
}

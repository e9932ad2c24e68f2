import { mean } from '../../core/statistics.js';
import type { EnsembleEstimate } from './ensemble.js';
import type { RunWindow } from './run-window.js';

/** The fewest and the most runs over which a step is confirmed. */
const FEWEST_STEP_RUNS = 3;
const MOST_STEP_RUNS = 8;
/** The cumulative sum's slack, its cap on one run's evidence, and its threshold, in units of scatter. */
const SLACK = 1.5;
const MOST_EVIDENCE = 2.5;
const THRESHOLD = 6;
/** However steady the job, a step is measured against at least this scatter. */
const LEAST_SCATTER = 0.03;
/** An error of this many times the usual one is an outlier, and so is one of five times however erratic the job. */
const OUTLIER_ERRORS = 6;
const ALWAYS_OUTLIER = Math.log(5);
/** A run repeats an outlier if it goes at least this share as far, and undoes a step if it goes this far back. */
const REPEATS = 0.5;
const UNDOES = 0.6;
const PERSISTENCE_RATE = 0.25;
/** After this many runs an outlier is too old to sway the experts, and needs no special care. */
const OUTLIER_MEMORY = 24;
/** A level has been seen before if this share of past runs lay within `SAME_LEVEL` steps of it. */
const SEEN_SHARE = 0.03;
const SAME_LEVEL = 0.3;

/** Whether this job's outliers have tended to last. */
export interface OutlierHistory {
  /** Running share of outliers that the next run repeated. */
  persistence: number;
  /** The error of the last run if it was an outlier, else 0. */
  lastError: number;
}

/**
 * Tells outliers from step changes, before the run joins `window`. Returns the part of `work` that the experts
 * should not learn: all of its error for a lone outlier, unless this job's outliers usually last.
 */
export function outlierExcessOf(
  window: RunWindow,
  outliers: OutlierHistory,
  made: EnsembleEstimate,
  work: number,
  extraError: number,
): number {
  const { ensemble, summary } = made;
  const error = work - made.work;
  const deviation = work - summary.base;
  if (window.lastingStep !== 0 && deviation / window.lastingStep < -UNDOES) window.lastingStep = 0;
  const stepped = isStep(window, deviation, ensemble.scatter, extraError);
  if (stepped) restartLevel(window, work - summary.effect);

  const { lastError } = outliers;
  outliers.lastError = 0;
  if (lastError !== 0)
    outliers.persistence +=
      PERSISTENCE_RATE * (Number(deviation / lastError > REPEATS) - outliers.persistence);
  if (window.outlierExcess !== 0) {
    const repeated = window.runsSinceOutlier++ === 0 && deviation / window.outlierExcess > REPEATS;
    if (repeated || window.runsSinceOutlier > OUTLIER_MEMORY)
      window.outlierExcess = window.runsSinceOutlier = 0;
    if (repeated) return 0;
  }

  const usualReach = Math.min(ALWAYS_OUTLIER, OUTLIER_ERRORS * ensemble.calibration.slow) + 3 * extraError;
  if (Math.abs(error) <= usualReach || stepped || lastError * error > 0 || window.pastRuns.length < 2)
    return 0;
  outliers.lastError = error;
  // An error larger than any seen so far is treated as an outlier, even if smaller shifts have persisted.
  const unprecedented = Math.abs(error) > ALWAYS_OUTLIER && (work > summary.most || work < summary.least);
  if (outliers.persistence >= 0.5 && !unprecedented) return 0;
  window.outlierExcess = error;
  window.runsSinceOutlier = 0;
  return error;
}

/** Page's cumulative sum test. Each run's evidence is capped, so that no one or two outliers make a step. */
function isStep(window: RunWindow, deviation: number, scatter: number, extraError: number): boolean {
  const evidence = (): number => {
    const unit = Math.max(window.scatterBeforeStep, LEAST_SCATTER) + extraError;
    const side = Math.sign(window.deviations[0]!);
    return window.deviations.reduce(
      (total, each) => total + Math.min((side * each) / unit - SLACK, MOST_EVIDENCE),
      0,
    );
  };
  if (
    window.deviations.push(deviation) > MOST_STEP_RUNS ||
    deviation * window.deviations[0]! < 0 ||
    evidence() <= 0
  )
    window.deviations = [deviation];
  // The scatter grows during a step, and would hide it.
  if (window.deviations.length === 1) window.scatterBeforeStep = scatter;
  const total = evidence();
  if (total <= 0) window.deviations = [];
  return window.deviations.length >= FEWEST_STEP_RUNS && total >= THRESHOLD;
}

/** The level starts afresh, while the older runs stay on as neighbours in case the step is undone. */
function restartLevel(window: RunWindow, level: number): void {
  const { pastRuns, deviations } = window;
  const levels = pastRuns.map(({ work, effect }) => work - effect);
  const reached = mean([...levels.splice(1 - deviations.length), level]);
  const step = mean(deviations);
  const alike = levels.filter((each) => Math.abs((each - reached) / step) < SAME_LEVEL);
  window.lastingStep = alike.length >= Math.max(2, SEEN_SHARE * levels.length) ? 0 : step;
  window.runsSinceStep = deviations.length - 1;
  window.deviations = [];
}

import type { EnsembleEstimate } from './ensemble.js';
import type { RunWindow } from './run-window.js';

/** An error of this many times the usual one is an outlier, and so is one of five times however erratic the job. */
const OUTLIER_ERRORS = 6;
export const ALWAYS_OUTLIER = Math.log(5);
/** A run repeats an outlier if it goes at least this share as far. */
const REPEATS = 0.5;
const PERSISTENCE_RATE = 0.25;
/** Outliers are believed at once if at least this share of them have lasted. */
const USUALLY_LAST = 0.5;
/** Under unfamiliar conditions, an outlier must lie further out by this many times the error that they add. */
const UNFAMILIAR_ERRORS = 3;
/** After this many runs an outlier is too old to sway the experts, and needs no special care. */
const OUTLIER_MEMORY = 24;

/** Whether this job's outliers have tended to last. */
export interface OutlierHistory {
  /** Running share of outliers that the next run repeated. */
  persistence: number;
  /** The error of the last run if it was an outlier, else 0. */
  lastError: number;
}

/**
 * Judges a run before it joins `window`. Returns the part of `work` that the experts should not learn: all of its
 * error for a lone outlier, unless this job's outliers usually last or the run has confirmed a step.
 */
export function outlierExcessOf(
  window: RunWindow,
  outliers: OutlierHistory,
  made: EnsembleEstimate,
  run: { work: number; extraError: number; stepped: boolean },
): number {
  const { ensemble, summary } = made;
  const { work, extraError, stepped } = run;
  const error = work - made.work;
  const deviation = work - summary.base;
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

  const usualReach =
    Math.min(ALWAYS_OUTLIER, OUTLIER_ERRORS * ensemble.calibration.slow) + UNFAMILIAR_ERRORS * extraError;
  if (Math.abs(error) <= usualReach || stepped || lastError * error > 0 || window.pastRuns.length < 2)
    return 0;
  outliers.lastError = error;
  // An error larger than any seen so far is treated as an outlier, even if smaller shifts have persisted.
  const unprecedented = Math.abs(error) > ALWAYS_OUTLIER && (work > summary.most || work < summary.least);
  if (outliers.persistence >= USUALLY_LAST && !unprecedented) return 0;
  window.outlierExcess = error;
  window.runsSinceOutlier = 0;
  return error;
}

import type { Track } from './track.js';
import type { Forecast } from './view.js';

/** Runs in a row far from the level that make a step. */
const STEP_RUNS = 3;
/** An error of five times is an outlier however erratic the job. */
const ALWAYS_WILD = Math.log(5);

/** Whether this job's outliers have tended to last. */
export interface Temper {
  /** Running share of outliers that the next run bore out. */
  persistence: number;
  /** The error of the last run if it was an outlier, else 0. */
  lastWild: number;
}

/**
 * Tells outliers from steps, before the run joins `track`. Returns the part of `work` not to be believed: all of
 * its error for a lone outlier, unless this job's outliers usually last.
 */
export function judge(track: Track, temper: Temper, made: Forecast, work: number, doubt: number): number {
  const error = work - made.work;
  const away = work - made.survey.base;
  const side = Math.abs(away) > Math.max(0.1, 3 * made.view.scatter) + 2 * doubt ? Math.sign(away) : 0;
  track.streak = side * track.streak > 0 ? track.streak + side : side;

  const { lastWild } = temper;
  temper.lastWild = 0;
  if (lastWild !== 0) temper.persistence += 0.25 * (Number(away / lastWild > 0.5) - temper.persistence);
  if (track.excess !== 0) {
    const borneOut = track.excessAge++ === 0 && away / track.excess > 0.5;
    if (borneOut || track.excessAge > 8) track.excess = track.excessAge = 0;
    if (borneOut) return 0;
  }
  if (Math.abs(track.streak) >= STEP_RUNS) {
    // The level starts afresh, while the older runs stay on as analogs in case the step is undone.
    track.settled = STEP_RUNS - 1;
    track.streak = 0;
    return 0;
  }
  const wild = Math.abs(error) > Math.min(ALWAYS_WILD, 6 * made.view.calibration.slow) + 3 * doubt;
  if (!wild || Math.abs(track.streak) !== 1 || track.entries.length < 2) return 0;
  temper.lastWild = error;
  if (temper.persistence >= 0.5) return 0;
  track.excess = error;
  track.excessAge = 0;
  return error;
}

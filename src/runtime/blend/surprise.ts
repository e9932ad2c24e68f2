import { mean } from '../../core/statistics.js';
import type { Track } from './track.js';
import type { Forecast } from './view.js';

/** Runs far from the level that make a step, at the least. */
const STEP_RUNS = 3;
/** In units of scatter: only what lies beyond the usual reach counts, up to a cap, until it makes a step. */
const USUAL_REACH = 1.5;
const MOST_EVIDENCE = 2.5;
const STEP_EVIDENCE = 6;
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
  if (track.departure !== 0 && away / track.departure < -0.6) track.departure = 0;
  const stepped = isStep(track, away, made.view.scatter, doubt);
  if (stepped) restartLevel(track, work - made.survey.effect);

  const { lastWild } = temper;
  temper.lastWild = 0;
  if (lastWild !== 0) temper.persistence += 0.25 * (Number(away / lastWild > 0.5) - temper.persistence);
  if (track.excess !== 0) {
    const borneOut = track.excessAge++ === 0 && away / track.excess > 0.5;
    if (borneOut || track.excessAge > 24) track.excess = track.excessAge = 0;
    if (borneOut) return 0;
  }

  const wild = Math.abs(error) > Math.min(ALWAYS_WILD, 6 * made.view.calibration.slow) + 3 * doubt;
  if (!wild || stepped || lastWild * error > 0 || track.entries.length < 2) return 0;
  temper.lastWild = error;
  // That smaller surprises have lasted says nothing of one beyond every run remembered.
  const unheardOf = Math.abs(error) > ALWAYS_WILD && (work > made.survey.most || work < made.survey.least);
  if (temper.persistence >= 0.5 && !unheardOf) return 0;
  track.excess = error;
  track.excessAge = 0;
  return error;
}

/** Page's cumulative sum test. Each run's evidence is capped, so that no one or two outliers make a step. */
function isStep(track: Track, away: number, scatter: number, doubt: number): boolean {
  const evidence = (aways: number[]): number => {
    const unit = Math.max(track.calm, 0.03) + doubt;
    const side = Math.sign(aways[0]!);
    return aways.reduce(
      (total, each) => total + Math.min((side * each) / unit - USUAL_REACH, MOST_EVIDENCE),
      0,
    );
  };
  track.streak.push(away);
  if (track.streak.length > 8 || away * track.streak[0]! < 0 || evidence(track.streak) <= 0)
    track.streak = [away];
  // The scatter grows during a step, and would hide it.
  if (track.streak.length === 1) track.calm = scatter;
  const total = evidence(track.streak);
  if (total <= 0) track.streak = [];
  return track.streak.length >= STEP_RUNS && total >= STEP_EVIDENCE;
}

/** The level starts afresh, while the older runs stay on as analogs in case the step is undone. */
function restartLevel(track: Track, level: number): void {
  const { entries, streak } = track;
  const levels = entries.map(({ work, effect }) => work - effect);
  const reached = mean([...levels.splice(1 - streak.length), level]);
  const step = mean(streak);
  const alike = levels.filter((each) => Math.abs((each - reached) / step) < 0.3);
  track.departure = alike.length >= Math.max(2, 0.03 * levels.length) ? 0 : step;
  track.settled = streak.length - 1;
  track.streak = [];
}

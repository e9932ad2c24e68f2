import { checkFinite, checkFraction, checkNonNegative, checkProbability } from '../core/checks.js';
import { formatDuration, formatPercent } from '../core/format.js';
import { orDefault, readOptions } from '../core/options.js';
import { optional } from '../core/shapes.js';
import { checkPrediction, type Prediction } from '../model/prediction.js';

/** A job that could start now or after a wait. */
export interface StartQuestion {
  /** The prediction under present conditions, as from a probe. */
  now: Prediction | undefined;
  /** The prediction for a start after the wait, as from history alone. */
  later: Prediction | undefined;
  waitSeconds: number;
  /** Seconds from now by which it must be done. */
  deadlineSeconds: number;
  /** The chance with which the deadline is to be met. Default 0.9. */
  confidence?: number;
  /** The share of its mean run time that waiting must save. Default 0.1. */
  minSaving?: number;
}

/** Whether to start a job, and why. */
export interface StartAdvice {
  action: 'run' | 'wait';
  reason: string;
  /** The chance of meeting the deadline if it starts now. Figures are absent when a prediction is. */
  probabilityNow?: number;
  probabilityLater?: number;
  /** How much shorter the run is expected to be after the wait. */
  savingSeconds?: number;
}

/**
 * Waits when that shortens the run and still meets the deadline with the confidence asked for, or when starting
 * now would not and waiting gives the better chance. Without both predictions it runs.
 */
export function runOrWait(question: StartQuestion): StartAdvice {
  const checked = readOptions('runOrWait', question, {
    now: optional(checkPrediction),
    later: optional(checkPrediction),
    waitSeconds: checkNonNegative,
    deadlineSeconds: checkFinite,
    confidence: orDefault(checkProbability, 0.9),
    minSaving: orDefault(checkFraction, 0.1),
  });
  const { now, later, waitSeconds, deadlineSeconds, confidence, minSaving } = checked;
  if (!now || !later) return { action: 'run', reason: 'there is no prediction to wait for' };

  const probabilityNow = now.probabilityWithin(deadlineSeconds);
  const probabilityLater = later.probabilityWithin(deadlineSeconds - waitSeconds);
  const savingSeconds = now.mean - later.mean;
  const advise = (action: StartAdvice['action'], why: string): StartAdvice => ({
    action,
    reason:
      `${why}: ${formatDuration(now.mean)} now (${formatPercent(probabilityNow, 0)} in time), ` +
      `${formatDuration(later.mean)} after the wait (${formatPercent(probabilityLater, 0)})`,
    probabilityNow,
    probabilityLater,
    savingSeconds,
  });
  if (probabilityNow < confidence && probabilityLater > probabilityNow)
    return advise('wait', 'waiting gives the better chance');
  if (probabilityLater < confidence) return advise('run', 'waiting would risk the deadline');
  if (savingSeconds > minSaving * now.mean) return advise('wait', 'there is time to wait for a shorter run');
  return advise('run', 'waiting would save too little');
}

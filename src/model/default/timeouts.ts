import { checkCount, checkFinite, checkNonNegative } from '../../core/checks.js';
import { fields } from '../../core/shapes.js';
import { LEVELS, type Prediction } from '../prediction.js';

/** The timeouts since the last run that finished. */
export const TIMEOUT_STREAK = fields({
  runs: checkCount,
  /** Minus the log of how likely the streak is if the job has not changed. */
  surprise: checkNonNegative,
  /** The longest that any of them ran, as log time at the usual size and of the usual kind. */
  bound: checkFinite,
});
export type TimeoutStreak = ReturnType<typeof TIMEOUT_STREAK>;

/** A timeout at the 95 % quantile. None counts for more, since a run that hangs outlasts any limit. */
const FULL_SURPRISE = Math.log(20);
/** A run that was ended before this quantile tells nothing that was not known. */
const UNINFORMATIVE = 0.05;
/** Until timeouts repeat, a longer one is learnt as if it had been ended at this quantile: it may have hung. */
const HANG_QUANTILE = 0.98;
/** Imputed times keep to the middle of the tail, whose far end is a guess that must not confirm itself. */
const TAIL_MARGIN = 0.15;
const GOLDEN_RATIO = 0.618034;

/**
 * What a streak implies, from the longest to the shortest that implies anything: after so many full surprises, the
 * next run outlasts the bound with this probability, by a Pareto law of this index. The 95 % quantile is then 3, 2
 * and 1.15 times the bound.
 */
const BACKOFF = [
  { timeouts: 3.5, probability: 1, index: 2.7 },
  { timeouts: 2.5, probability: 1, index: 4.3 },
  { timeouts: 1.5, probability: 0.5, index: 16 },
];

function backoffOf(streak: TimeoutStreak | null): (typeof BACKOFF)[number] | undefined {
  return streak ? BACKOFF.find(({ timeouts }) => streak.surprise >= timeouts * FULL_SURPRISE) : undefined;
}

/** Whether chance and the odd hang are no longer a likely cause of a streak. */
export function suggestsStep(streak: TimeoutStreak | null): streak is TimeoutStreak {
  return backoffOf(streak) !== undefined;
}

/**
 * Raises log quantiles to what a streak implies, so that a limit set from them backs off geometrically. `ofWork` is the
 * log time that the coming run's size and kind add.
 */
export function applyBackoff(quantiles: number[], streak: TimeoutStreak, ofWork: number): void {
  const backoff = backoffOf(streak);
  if (!backoff) return;
  LEVELS.forEach((level, at) => {
    const beyond = Math.log(backoff.probability / (1 - level)) / backoff.index;
    if (beyond > 0) quantiles[at] = Math.max(quantiles[at]!, streak.bound + ofWork + beyond);
  });
}

/** The streak with one more timeout, which had a chance of `1 − within` to last as long as `bound`. */
export function extendStreak(streak: TimeoutStreak | null, bound: number, within: number): TimeoutStreak {
  const surprise = Math.min(-Math.log1p(-within), FULL_SURPRISE);
  if (!streak) return { runs: 1, surprise, bound };
  // The model has moved towards the earlier timeouts, so it understates how surprising one more is.
  const asBefore = streak.surprise / streak.runs;
  return {
    runs: streak.runs + 1,
    surprise: streak.surprise + Math.max(surprise, asBefore),
    bound: Math.max(streak.bound, bound),
  };
}

/**
 * The seconds to learn for a run that timed out, as in stochastic EM for censored data: a draw from the predicted
 * distribution beyond the time at which it was ended. The draws follow a low-discrepancy sequence in `count`, so
 * every process makes the same ones. Undefined if the timeout tells nothing.
 */
export function imputeSeconds(
  predicted: Prediction,
  endedAt: number,
  streak: TimeoutStreak | null,
  count: number,
): number | undefined {
  const within = predicted.probabilityWithin(endedAt);
  if (!(within >= UNINFORMATIVE)) return undefined;
  const place = TAIL_MARGIN + (1 - 2 * TAIL_MARGIN) * ((0.5 + count * GOLDEN_RATIO) % 1);
  const from = Math.min(within, HANG_QUANTILE);
  const drawn = predicted.quantile(from + (1 - from) * place);
  return suggestsStep(streak) ? Math.max(drawn, endedAt) : drawn;
}

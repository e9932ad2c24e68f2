// Turns an estimate into a prediction.
import type { WeightedDistribution } from '../../core/distribution.js';
import { clamp } from '../../core/statistics.js';
import { calibrated, centreOf, predictionOf, widened } from '../log-quantiles.js';
import { MIDDLE, type Prediction } from '../prediction.js';
import { secondsOf } from '../quantile-curve.js';
import type { Estimate } from './estimate.js';
import { KIND, SIZE } from './inputs.js';
import type { State } from './state.js';
import { applyBackoff, type TimeoutStreak } from './timeouts.js';

/**
 * For the typical time, a run counts as at most this many times quicker or slower than the median. No one run gains more
 * than this share of the weight by it, or an outlier would decide.
 */
const FURTHEST_VOTE = Math.log(7);
const LARGEST_VOTE = 0.22;

export function predictionFrom(
  { table, fit, timeouts }: State,
  made: Estimate,
  streak: TimeoutStreak | null,
): Prediction {
  const logs = [...calibrated(made.logs, made.tuning.calibration)];
  const [least, middle, most] = [logs[0]!, logs[MIDDLE]!, logs[logs.length - 1]!];
  const { values, weights } = made.outcomes;
  let meanRatio = 0;
  for (let index = 0; index < values.length; index++)
    meanRatio += weights[index]! * Math.exp(clamp(values[index]!, least, most) - middle);
  const ofWork = (made.inputs[SIZE]! || 0) + (made.inputs[KIND]! || 0);
  if (streak) applyBackoff(logs, streak, ofWork);
  const raised = logs[MIDDLE]! - middle;
  const { swings } = fit!;
  return predictionOf(made.doubt > 0 ? widened(logs, made.doubt) : logs, table.learnt - timeouts, {
    typical: logs[MIDDLE]! + typicalOffset(made.neighbours),
    mean: middle + raised + Math.log(meanRatio) + made.novelty / 2,
    swings: swings
      ? { mean: secondsOf(Math.log(swings.mean) + ofWork), spread: swings.spread, runs: swings.runs }
      : undefined,
  });
}

/** How far the time with the least relative error lies from the median. It is the median weighted by 1 / time. */
function typicalOffset({ values, weights }: WeightedDistribution): number {
  const middle = centreOf(values, weights);
  const votes = weights.slice();
  for (let index = 0; index < votes.length; index++) {
    const vote = votes[index]! * Math.exp(clamp(middle - values[index]!, -FURTHEST_VOTE, FURTHEST_VOTE));
    votes[index] = Math.min(vote, Math.max(votes[index]!, LARGEST_VOTE));
  }
  return centreOf(values, votes) - middle;
}

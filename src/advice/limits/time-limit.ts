import { formatDuration } from '../../core/format.js';
import type { Conditions } from '../../core/run.js';
import type { Prediction } from '../../model/prediction.js';
import { countOf, describeConfidence, lastRuns, type Limit, RAISE } from './reasons.js';
import { streaksOf, type Timeouts } from './timeouts.js';

/** Jitter that a steady job's history may not show, in log. It adds to the predicted spread in quadrature. */
const JITTER = Math.log(1.1);
/** One timeout may be a hang, so the next run gets only this much more than it had. */
const FIRST_RAISE = 1.25;
/** Slurm rounds a limit up to a minute, and looks for overruns twice a minute. */
const SCHEDULER_SLACK_SECONDS = 120;

/** Seconds that a run stays within with probability `confidence`. From the second timeout in a row it doubles. */
export function timeLimit(
  predict: (conditions: Conditions) => Prediction | undefined,
  timeouts: Timeouts,
  conditions: Conditions,
  confidence: number,
): Limit | undefined {
  const prediction = predict(conditions);
  const usual = prediction ? withJitter(prediction, confidence) : 0;
  const basis = prediction?.runs ? countOf(prediction.runs, 'run') : 'other jobs with these labels';
  let limit = prediction && { amount: usual, reason: `${describeConfidence(confidence)}, going by ${basis}` };
  for (const { label, count, last } of streaksOf(timeouts, conditions).reverse()) {
    const then = predict({ ...conditions, size: last.size, labels: last.labels });
    const cut = last.seconds * (prediction && then ? prediction.quantile(0.5) / then.quantile(0.5) : 1);
    // A lone run that outlasted a far longer limit than ours has hung, and more time would not have helped it.
    const hung = cut > RAISE * usual + SCHEDULER_SLACK_SECONDS;
    const amount = cut * (count > 1 || !prediction?.runs ? RAISE : hung ? 0 : FIRST_RAISE);
    if (amount <= (limit?.amount ?? 0)) continue;
    const runs = `${lastRuns(count)}${label ? ` with this ${label[0]}` : ''}`;
    limit = { amount, reason: `raised, as the last ${runs} timed out at ${formatDuration(last.seconds)}` };
  }
  return limit;
}

function withJitter(prediction: Prediction, confidence: number): number {
  const seconds = prediction.quantile(confidence);
  const spread = Math.abs(Math.log(seconds / prediction.quantile(0.5)));
  return seconds * Math.exp(Math.hypot(spread, JITTER) - spread);
}

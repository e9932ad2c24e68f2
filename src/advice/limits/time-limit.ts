import { formatDuration } from '../../core/format.js';
import { type Conditions, succeeded, type Tuple } from '../../core/run.js';
import type { Prediction } from '../../runtime/prediction.js';
import { countOf, describeConfidence, lastRuns, type Limit, RAISE } from './reasons.js';

/** The timeouts since a job last succeeded. It is plain JSON. */
export interface Timeouts {
  inARow: number;
  /** The latest of them. */
  last?: Pick<Tuple, 'seconds' | 'size' | 'labels'>;
}

/** On top of the predicted quantile, so that a very steady job is not killed by a few percent of jitter. */
const MARGIN = 1.05;
/** One timeout may be a hang, so the next run gets only this much more than it had. */
const FIRST_RAISE = 1.25;
/** Slurm rounds a limit up to a minute, and looks for overruns twice a minute. */
const SCHEDULER_SLACK_SECONDS = 120;

export function addOutcome(timeouts: Timeouts, run: Tuple): void {
  if (succeeded(run)) Object.assign(timeouts, { inARow: 0, last: undefined });
  if (run.outcome !== 'timeout') return;
  timeouts.inARow++;
  timeouts.last = { seconds: run.seconds, size: run.size, labels: run.labels };
}

/** Seconds that a run stays within with probability `confidence`. From the second timeout in a row it doubles. */
export function timeLimit(
  predict: (conditions: Conditions) => Prediction | undefined,
  { inARow, last }: Timeouts,
  conditions: Conditions,
  confidence: number,
): Limit | undefined {
  const prediction = predict(conditions);
  const usual = prediction ? MARGIN * prediction.quantile(confidence) : 0;
  const timedOut = last && `the last ${lastRuns(inARow)} timed out at ${formatDuration(last.seconds)}`;
  if (last?.seconds) {
    const then = predict({ ...conditions, size: last.size, labels: last.labels });
    const cut = last.seconds * (prediction && then ? prediction.quantile(0.5) / then.quantile(0.5) : 1);
    // A lone run that outlasted a far longer limit than ours has hung, and more time would not have helped it.
    const hung = cut > RAISE * usual + SCHEDULER_SLACK_SECONDS;
    const raise = inARow > 1 || !prediction ? RAISE : hung ? 0 : FIRST_RAISE;
    if (raise * cut > usual) return { amount: raise * cut, reason: `raised, as ${timedOut}` };
  }
  if (!prediction) return undefined;
  const basis = prediction.runs === 0 ? 'other jobs with these labels' : countOf(prediction.runs, 'run');
  const reason = `${describeConfidence(confidence)}, going by ${basis}${last ? `; ${timedOut}` : ''}`;
  return { amount: usual, reason };
}

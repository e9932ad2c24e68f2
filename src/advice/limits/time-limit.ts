import { formatDuration } from '../../core/format.js';
import { type Conditions, succeeded, type Tuple } from '../../core/run.js';
import type { Prediction } from '../../runtime/prediction.js';
import { RAISE } from './memory-limit.js';
import { countOf, describeConfidence, type Limit } from './reasons.js';

/** The timeouts since a job last succeeded. It is plain JSON. */
export interface Timeouts {
  inARow: number;
  /** The latest of them. */
  last?: Pick<Tuple, 'seconds' | 'size' | 'labels'>;
}

/** On top of the predicted quantile, so that a very steady job is not killed by a few percent of jitter. */
const MARGIN = 1.05;

export function addOutcome(timeouts: Timeouts, run: Tuple): void {
  if (succeeded(run)) Object.assign(timeouts, { inARow: 0, last: undefined });
  if (run.outcome !== 'timeout') return;
  timeouts.inARow++;
  timeouts.last = { seconds: run.seconds, size: run.size, labels: run.labels };
}

/**
 * Seconds that a run stays within with probability `confidence`. One timeout may be a hang, and is left to the
 * model. From the second in a row the limit doubles, which reaches any new level in a few runs and wastes at most
 * twice the time that is finally needed.
 */
export function timeLimit(
  predict: (conditions: Conditions) => Prediction | undefined,
  { inARow, last }: Timeouts,
  conditions: Conditions,
  confidence: number,
): Limit | undefined {
  const prediction = predict(conditions);
  const usual = prediction ? MARGIN * prediction.quantile(confidence) : 0;
  const timedOut = last && `the last ${countOf(inARow, 'run')} timed out at ${formatDuration(last.seconds)}`;
  if (last?.seconds && (inARow > 1 || !prediction)) {
    const then = predict({ ...conditions, size: last.size, labels: last.labels });
    const scale = prediction && then ? prediction.quantile(0.5) / then.quantile(0.5) : 1;
    return { amount: Math.max(usual, RAISE * scale * last.seconds), reason: `raised, as ${timedOut}` };
  }
  if (!prediction) return undefined;
  const basis = prediction.runs === 0 ? 'other jobs with these labels' : countOf(prediction.runs, 'run');
  const reason = `${describeConfidence(confidence)}, going by ${basis}${last ? `; ${timedOut}` : ''}`;
  return { amount: usual, reason };
}

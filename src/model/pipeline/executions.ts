import { SCORE_OF_95 } from '../../core/distribution.js';
import { Random } from '../../core/random.js';
import { succeeded, type Tuple } from '../../core/run.js';
import type { Prediction } from '../prediction.js';

/** One run that stands for others of its execution. */
export type SampledRun = Pick<Tuple, 'seconds' | 'size' | 'labels'>;

/** A job's successful runs within one execution of a pipeline. It is plain JSON. */
export interface Execution {
  id: string;
  runs: number;
  totalSeconds: number;
  /** The sum of the runs' errors as standard normal scores, over those `predictedRuns` that had a prediction. */
  totalScore: number;
  predictedRuns: number;
  /** A uniform sample of the runs (Vitter's reservoir). */
  sample: SampledRun[];
}

const KEPT_EXECUTIONS = 16;
const SAMPLED_RUNS = 32;
/** One run that is further out than this says no more of the others. */
const WIDEST_SCORE = 4;

/** How many standard deviations a duration lies from its prediction, in log time. */
function errorScore(
  seconds: number,
  { seconds: typical, low, high }: Pick<Prediction, 'seconds' | 'low' | 'high'>,
): number {
  const error = Math.log(seconds / typical);
  const score = (2 * SCORE_OF_95 * error) / Math.log(high / low) || 0;
  return Math.sign(score) * Math.min(Math.abs(score), WIDEST_SCORE);
}

/** `executions` are a job's latest, oldest first. */
export function addRun(
  executions: Execution[],
  run: Tuple,
  predicted: Pick<Prediction, 'seconds' | 'low' | 'high'> | undefined,
): void {
  const { execution: id, seconds, size, labels } = run;
  if (id === undefined || !succeeded(run)) return;
  let execution = executions.findLast((each) => each.id === id);
  if (!execution) {
    execution = { id, runs: 0, totalSeconds: 0, totalScore: 0, predictedRuns: 0, sample: [] };
    if (executions.push(execution) > KEPT_EXECUTIONS) executions.shift();
  }
  const seen = ++execution.runs;
  execution.totalSeconds += seconds;
  if (predicted) {
    execution.totalScore += errorScore(seconds, predicted);
    execution.predictedRuns++;
  }
  const place = seen <= SAMPLED_RUNS ? seen - 1 : new Random(seen).below(seen);
  if (place < SAMPLED_RUNS) execution.sample[place] = { seconds, size, labels };
}

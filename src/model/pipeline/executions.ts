import { type DurationRange, SCORE_OF_95 } from '../../core/distribution.js';
import { Random } from '../../core/random.js';
import { succeeded, type Tuple } from '../../core/run.js';
import { clamp, dot, groupBy, mean, sum } from '../../core/statistics.js';

/** A job's successful runs within one execution of a pipeline. It is plain JSON. */
export interface Execution {
  id: string;
  runs: number;
  totalSeconds: number;
  /** The sum of the runs' errors as standard normal scores, over those `predictedRuns` that had a prediction. */
  totalScore: number;
  predictedRuns: number;
  /** A uniform sample of the runs (Vitter's reservoir). */
  sample: Pick<Tuple, 'seconds' | 'size' | 'labels'>[];
}

const KEPT_EXECUTIONS = 16;
const SAMPLED_RUNS = 32;
/** One run that is further out than this says no more of the others. */
const WIDEST_SCORE = 4;
/** The correlation before any execution tells, and the number of executions that it counts as. */
const PRIOR = { correlation: 0.5, executions: 2 };
const CORRELATION_RANGE = [0.1, 0.95] as const;

/** How many standard deviations a duration lies from its prediction, in log time. */
function errorScore(seconds: number, { seconds: typical, low, high }: DurationRange): number {
  const error = Math.log(seconds / typical);
  const score = (2 * SCORE_OF_95 * error) / Math.log(high / low) || 0;
  return clamp(score, -WIDEST_SCORE, WIDEST_SCORE);
}

/** `executions` are a job's latest, oldest first. */
export function addRun(executions: Execution[], run: Tuple, predicted: DurationRange | undefined): void {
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

/** The mean correlation between two jobs' errors in the same execution. */
export function correlationOf(jobs: Execution[][]): number {
  const scored = jobs.flatMap((executions) => {
    const predicted = executions.filter(({ predictedRuns }) => predictedRuns > 0);
    const errors = predicted.map(({ totalScore, predictedRuns }) => totalScore / predictedRuns);
    const centre = mean(errors);
    const deviation = Math.sqrt(mean(errors.map((error) => (error - centre) ** 2)));
    if (!(deviation > 1e-9)) return [];
    return predicted.map(({ id }, index) => ({ id, score: (errors[index]! - centre) / deviation }));
  });
  const products = [...groupBy(scored, ({ id }) => id).values()]
    .map((together) => together.map(({ score }) => score))
    .filter(({ length }) => length > 1)
    .map((scores) => (sum(scores) ** 2 - dot(scores, scores)) / (scores.length * (scores.length - 1)));
  const estimate =
    (sum(products) + PRIOR.correlation * PRIOR.executions) / (products.length + PRIOR.executions);
  return clamp(estimate, ...CORRELATION_RANGE);
}

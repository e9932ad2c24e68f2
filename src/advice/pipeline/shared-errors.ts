// The jobs of one execution err together. Each job's score z is √ρ times a score that all share, plus a part of its
// own. This estimates ρ from earlier executions, and what the steps so far say of every score.
import { clamp, mean, sum } from '../../core/statistics.js';
import { probabilityOf } from '../duration-curve.js';
import type { Evidence, JobModel } from './job-model.js';

/** The correlation before any execution tells, and the number of executions that it counts as. */
const PRIOR = { correlation: 0.5, executions: 2 };
const CORRELATION_RANGE = [0.1, 0.95] as const;
const LEAST_VARIANCE = 1e-4;

/** A job's score given the shared one, `s`, is `offset + slope × s + deviation × e`, with `e` standard normal. */
export interface JobScore {
  offset: number;
  slope: number;
  deviation: number;
}

/** The mean correlation between two jobs' errors in the same execution. */
export function correlationOf(models: JobModel[]): number {
  const byExecution = new Map<string, number[]>();
  for (const { pastErrors } of models) {
    const errors = [...pastErrors.values()];
    const centre = mean(errors);
    const deviation = Math.sqrt(mean(errors.map((error) => (error - centre) ** 2)));
    if (!(deviation > 1e-9)) continue;
    for (const [id, error] of pastErrors) {
      const score = (error - centre) / deviation;
      if (!byExecution.get(id)?.push(score)) byExecution.set(id, [score]);
    }
  }
  const products = [...byExecution.values()]
    .filter(({ length }) => length > 1)
    .map(
      (scores) =>
        (sum(scores) ** 2 - sum(scores.map((score) => score ** 2))) / (scores.length * (scores.length - 1)),
    );
  const estimate =
    (sum(products) + PRIOR.correlation * PRIOR.executions) / (products.length + PRIOR.executions);
  return clamp(estimate, ...CORRELATION_RANGE);
}

/**
 * Adds what running steps say to what finished ones do. Without it the first steps to finish, which are the short
 * ones, would stand for all. A running step counts as the score that it is expected to reach, weighted by how
 * surprising it is that it has not ended yet.
 */
export function withRunning(finished: Evidence | undefined, running: Evidence[]): Evidence | undefined {
  const finishedPrecision = finished ? 1 / Math.max(finished.variance, LEAST_VARIANCE) : 0;
  let [precision, total] = [finishedPrecision, finishedPrecision * (finished?.score ?? 0)];
  for (const { score, variance } of running.toSorted((one, other) => other.score - one.score)) {
    const [expected, spread] = [total / (1 + precision), Math.sqrt(variance + 1 / (1 + precision))];
    const reached = (score - expected) / spread;
    // The mean of a standard normal beyond `reached`, by Birnbaum's bound on Mills' ratio.
    const beyond = Math.max(0, (3 * reached + Math.sqrt(reached ** 2 + 8)) / 4);
    const weight = probabilityOf(reached) / Math.max(variance, 1 - probabilityOf(reached), LEAST_VARIANCE);
    precision += weight;
    total += weight * (expected + spread * beyond);
  }
  return precision > 1e-6 ? { score: total / precision, variance: 1 / precision } : undefined;
}

/** The posterior of the shared score and of each job's, given each job's evidence. */
export function scoresGiven(
  evidence: (Evidence | undefined)[],
  correlation: number,
): { shared: { mean: number; deviation: number }; jobs: JobScore[] } {
  const [loading, own] = [Math.sqrt(correlation), 1 - correlation];
  let [precision, total] = [1, 0];
  const jobs = evidence.map((seen) => {
    const { score = 0, variance = Infinity } = seen ?? {};
    precision += correlation / (own + variance);
    total += (loading * score) / (own + variance);
    const gain = own / (own + variance);
    return { offset: gain * score, slope: (1 - gain) * loading, deviation: Math.sqrt((1 - gain) * own) };
  });
  return { shared: { mean: total / precision, deviation: Math.sqrt(1 / precision) }, jobs };
}

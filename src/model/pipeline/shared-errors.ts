// The jobs of one execution err together. Each job's score z is √ρ times a score that all share, plus a part of its
// own. This estimates ρ from earlier executions, and what the steps so far say of every score.
import { clamp, mean, sum } from '../../core/statistics.js';
import type { JobModel } from './job-model.js';

/** The correlation before any execution tells, and the number of executions that it counts as. */
const PRIOR = { correlation: 0.5, executions: 2 };
const CORRELATION_RANGE = [0.1, 0.95] as const;
const GRID_STEP = 0.05;
const WIDEST_SCORE = 15;
const GRID = Array.from(
  { length: (2 * WIDEST_SCORE) / GRID_STEP + 1 },
  (_, index) => index * GRID_STEP - WIDEST_SCORE,
);

/** An observation of a standard normal score, with the variance of its error. */
interface Evidence {
  score: number;
  variance: number;
}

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

/** The normal observation that moves a standard normal score as this log likelihood does, by matching moments. */
export function evidenceOf(likelihood: (score: number) => number): Evidence | undefined {
  const logWeights = GRID.map((score) => likelihood(score) - score ** 2 / 2);
  const best = Math.max(...logWeights);
  const weights = logWeights.map((logWeight) => Math.exp(logWeight - best));
  const expected = (of: (score: number) => number): number =>
    sum(GRID.map((score, index) => of(score) * weights[index]!)) / sum(weights);
  const centre = expected((score) => score);
  const variance = expected((score) => (score - centre) ** 2) + GRID_STEP ** 2 / 12;
  return variance < 1 ? { score: centre / (1 - variance), variance: variance / (1 - variance) } : undefined;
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

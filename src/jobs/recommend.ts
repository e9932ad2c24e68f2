import { Needs } from '../advice/limits/needs.js';
import { type Recommendation, recommendLimits, timeLimit } from '../advice/limits/recommend-limits.js';
import { checkFlag, checkNonNegative, checkProbability, ifGiven } from '../core/checks.js';
import { type Tuple, TUPLE_FIELDS } from '../core/run.js';
import { fields, optional } from '../core/shapes.js';
import type { Situation } from './history/first-runs/predictor.js';
import type { PredictOptions } from './types.js';

/** Options of {@link Forerun.recommend}. With `limitSeconds`, no longer time is recommended. */
export interface RecommendOptions extends PredictOptions {
  /**
   * The share of runs for which the time, and likewise the memory, should be enough. Without it they cover the largest
   * like run of the last 100 days, with a margin.
   */
  confidence?: number;
  /** Whether to give `memoryPerCore` too. By default it is given if the job's last run asked for its memory so. */
  memoryPerCore?: boolean;
  /**
   * The attempt that just failed, as given to `record` or returned by `runCommand`. Time is raised if its `outcome`
   * is `timeout`, and memory if its `usage` says `outOfMemory`. It is not stored.
   */
  after?: Partial<Tuple>;
}

export const RUNS_FOR_AUTO_TIMEOUT = 5;
const checkAttempt = optional(
  fields<Partial<Tuple>>({ ...TUPLE_FIELDS, seconds: optional(checkNonNegative) }),
);

export async function recommend(
  options: RecommendOptions,
  situationOf: (options: PredictOptions) => Promise<Situation>,
): Promise<Recommendation> {
  const confidence = ifGiven(options.confidence, (given) => checkProbability('confidence', given));
  const memoryPerCore = optional(checkFlag)('memoryPerCore', options.memoryPerCore);
  const after = checkAttempt('after', options.after);
  const { size = after?.size, labels = after?.labels } = options;
  const { state, predictor, conditions } = await situationOf({ ...options, size, labels });
  const prediction = predictor.predict({ ...conditions, limitSeconds: undefined });
  return recommendLimits({ log: state.usage, prediction, others: predictor.othersRuns }, conditions, {
    confidence,
    after,
    memoryPerCore,
  });
}

/** The time limit of `run --timeout auto`. Undefined until enough runs have finished to show how they vary. */
export function autoTimeout({ state, predictor, conditions }: Situation): number | undefined {
  const prediction = predictor.predict({ ...conditions, limitSeconds: undefined });
  if ((prediction?.runs ?? 0) < RUNS_FOR_AUTO_TIMEOUT) return undefined;
  return Math.ceil(timeLimit(new Needs(state.usage), prediction, conditions)!.amount);
}

import { Needs } from '../advice/limits/needs.js';
import {
  type LimitOptions,
  type Recommendation,
  recommendLimits,
  timeLimit,
} from '../advice/limits/recommend-limits.js';
import { checkFlag, checkNonNegative, checkProbability } from '../core/checks.js';
import { type Tuple, TUPLE_FIELDS } from '../core/run.js';
import { fields, optional } from '../core/shapes.js';
import type { Situation } from './history/first-runs/predictor.js';
import type { PredictOptions } from './types.js';

/** Options of {@link Forerun.recommend}. With `limitSeconds`, no longer time is recommended. */
export interface RecommendOptions extends PredictOptions, LimitOptions {}

export const RUNS_FOR_AUTO_TIMEOUT = 5;
const checkLimitOptions = fields<LimitOptions>({
  confidence: optional(checkProbability),
  memoryPerCore: optional(checkFlag),
  after: optional(fields<Partial<Tuple>>({ ...TUPLE_FIELDS, seconds: optional(checkNonNegative) })),
});

export async function recommend(
  options: RecommendOptions,
  situationOf: (options: PredictOptions) => Promise<Situation>,
): Promise<Recommendation> {
  const asked = checkLimitOptions('', options);
  const { size = asked.after?.size, labels = asked.after?.labels } = options;
  const { state, predictor, conditions } = await situationOf({ ...options, size, labels });
  const prediction = predictor.predict({ ...conditions, limitSeconds: undefined });
  return recommendLimits({ log: state.usage, prediction, others: predictor.othersRuns }, conditions, asked);
}

/** The time limit of `run --timeout auto`. Undefined until enough runs have finished to show how they vary. */
export function autoTimeout({ state, predictor, conditions }: Situation): number | undefined {
  const prediction = predictor.predict({ ...conditions, limitSeconds: undefined });
  if ((prediction?.runs ?? 0) < RUNS_FOR_AUTO_TIMEOUT) return undefined;
  return Math.ceil(timeLimit(new Needs(state.usage), prediction, conditions)!.amount);
}

import { type JobRecord, type Recommendation, recommendLimits } from '../advice/limits/recommend-limits.js';
import { checkNonNegative, checkObject, checkProbability } from '../core/checks.js';
import { type Tuple, TUPLE_FIELDS } from '../core/run.js';
import { fields, optional } from '../core/shapes.js';
import { TIMEOUTS } from './history/parts/timeouts.js';
import { USAGE } from './history/parts/usage.js';
import type { Situation } from './situation.js';
import type { PredictOptions } from './types.js';

/** Options of {@link Forerun.recommend}. With `limitSeconds`, no longer time is recommended. */
export interface RecommendOptions extends PredictOptions {
  /** The share of runs for which the time, and likewise the memory, should be enough. Default 0.99. */
  confidence?: number;
  /**
   * The attempt that just failed, as given to `record` or returned by `runCommand`. Time is raised if its `outcome`
   * is `timeout`, and memory if its `usage` says `outOfMemory`. It is not stored.
   */
  after?: Partial<Tuple>;
}

export const RUNS_FOR_AUTO_TIMEOUT = 5;
const DEFAULT_CONFIDENCE = 0.99;
const checkAttempt = optional(
  fields<Partial<Tuple>>({ ...TUPLE_FIELDS, seconds: optional(checkNonNegative) }),
);

export async function recommend(
  options: RecommendOptions,
  situationOf: (options: PredictOptions) => Promise<Situation>,
): Promise<Recommendation> {
  const confidence = checkProbability(
    'confidence',
    checkObject('options', options).confidence ?? DEFAULT_CONFIDENCE,
  );
  const after = checkAttempt('after', options.after);
  const { size = after?.size, labels = after?.labels } = options;
  return recommendFor(await situationOf({ ...options, size, labels }), confidence, after);
}

/** The time limit of `run --timeout auto`. Undefined until enough runs have finished to show how they vary. */
export function autoTimeout(situation: Situation): number | undefined {
  const runs = situation.predictor.predict(situation.conditions)?.runs ?? 0;
  return runs < RUNS_FOR_AUTO_TIMEOUT ? undefined : recommendFor(situation, DEFAULT_CONFIDENCE).seconds;
}

function recommendFor(
  { state, predictor, conditions }: Situation,
  confidence: number,
  after?: Partial<Tuple>,
): Recommendation {
  const record: JobRecord = {
    predict: (given) => predictor.predict(given),
    timeouts: state.get(TIMEOUTS),
    usage: state.get(USAGE),
  };
  return recommendLimits(record, conditions, confidence, after);
}

// Turns neighbours into a distribution, and keeps score of it against the blend's.
import { type Check, checkFinite, checkNonNegative } from '../../../core/checks.js';
import { fields } from '../../../core/shapes.js';
import { clamp } from '../../../core/statistics.js';
import { MIDDLE } from '../../prediction.js';
import { HIGH, type LogQuantiles, logQuantilesAmong, LOW, widened } from './distribution.js';
import type { Effects } from './effects.js';
import { type Metric, METRIC, type Neighbour, newMetric, type Priors } from './neighbours.js';

export interface SimilarRuns {
  metric: Metric;
  /** Discounted: the number of runs scored, and the absolute errors in log time of the neighbours and the blend. */
  runs: number;
  error: number;
  blendError: number;
  /** Log of a factor on the added spread, which is steered so that the range holds nine runs in ten. */
  stretch: number;
}

export const SIMILAR_RUNS: Check<SimilarRuns> = fields({
  metric: METRIC,
  runs: checkNonNegative,
  error: checkNonNegative,
  blendError: checkNonNegative,
  stretch: checkFinite,
});

export const OWN_PRIORS: Priors = {
  sameKind: 0.7,
  otherValue: -0.8,
  rank: -0.7,
  age: -0.14,
  mostRuns: 64,
  learningRate: 0.1,
};

const DISCOUNT = 0.985;
/** Both start as if they had missed one run by this much. */
const FIRST_ERROR = 0.5;
const LARGEST_ERROR = 4;
/** The neighbours are favoured for a job whose blend is off by more than this on average. */
const ERRATIC_ERROR = 0.4;
const ODDS_PER_ERROR = 10;
const MOST_PRIOR_ODDS = 3;
/** Runs are not independent, so each counts for less than one. */
const EVIDENCE_PER_RUN = 0.4;
/** A smaller share is dropped, which leaves the blend's prediction exactly as it is. */
const LEAST_SHARE = 0.1;
/** Below the range's one in ten, because runs are scored when more is known than when they were predicted. */
const MISS_RATE = 0.07;
const STRETCH_STEP = 0.2;

export function newSimilarRuns(): SimilarRuns {
  return { metric: newMetric(), runs: 1, error: FIRST_ERROR, blendError: FIRST_ERROR, stretch: 0 };
}

/** The neighbours' share in the prediction: the posterior probability that their errors are the smaller. */
export function shareOf({ runs, error, blendError }: SimilarRuns, { noise }: Effects): number {
  // The blend's errors include those made before it knew the labels' effects. The noise that these leave does not.
  const usualError = Math.min(blendError / runs, noise);
  const prior = Math.min(ODDS_PER_ERROR * (usualError - ERRATIC_ERROR), MOST_PRIOR_ODDS);
  const evidence = EVIDENCE_PER_RUN * runs * Math.log((blendError + 1e-3) / (error + 1e-3));
  const share = 1 / (1 + Math.exp(-prior - evidence));
  return share < LEAST_SHARE ? 0 : share;
}

/** The fewer neighbours carry the weight, the more spread is added to theirs. */
export function distributionOf(similar: SimilarRuns, neighbours: readonly Neighbour[]): LogQuantiles {
  let concentration = 0;
  for (const { weight } of neighbours) concentration += weight * weight;
  const deviation = (similar.error / similar.runs) * Math.sqrt(concentration) * Math.exp(similar.stretch);
  return widened(logQuantilesAmong(neighbours), deviation);
}

/** Scores what `distributionOf` gave for a run, beside the blend's absolute error on it. */
export function score(
  similar: SimilarRuns,
  logs: LogQuantiles,
  logSeconds: number,
  blendError: number,
): void {
  const missed = logSeconds < logs[LOW]! || logSeconds > logs[HIGH]!;
  similar.stretch = clamp(similar.stretch + STRETCH_STEP * (Number(missed) - MISS_RATE), -1, 2);
  addErrors(similar, Math.abs(logSeconds - logs[MIDDLE]!), blendError);
}

/** A run that the neighbours did not predict favours neither side, but tells how erratic the job is. */
export function scoreTie(similar: SimilarRuns, blendError: number): void {
  addErrors(similar, blendError, blendError);
}

function addErrors(similar: SimilarRuns, error: number, blendError: number): void {
  similar.runs = DISCOUNT * similar.runs + 1;
  similar.error = DISCOUNT * similar.error + Math.min(error, LARGEST_ERROR);
  similar.blendError = DISCOUNT * similar.blendError + Math.min(blendError, LARGEST_ERROR);
}

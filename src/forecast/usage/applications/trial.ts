import type { Sample } from '../../../core/sample.js';
import { sum } from '../../../core/statistics.js';
import type { HorizonClassifier } from '../classifier.js';
import { countSamples, firstSamples } from '../history.js';
import { type Method, scoreMethod, type UsageCaseScore } from '../scores.js';

/** Scored forecasts at the longest horizon that the first trial can count on. */
const LEAST_SCORED = 50;
/** A challenger's loss must be below this share of the incumbent's, so that chance alone seldom promotes it. */
const MARGIN = 0.97;

/** How many samples the first trial needs. */
export function samplesForTrial(longestHorizon: number): number {
  return 3 * (longestHorizon + LEAST_SCORED);
}

/**
 * Trains `challenger` on the first two thirds of the runs, and says whether it then forecasts the last third
 * better than the incumbent: by level error where both give levels, and by macro-F1 where not.
 */
export async function provesBetter(
  challenger: HorizonClassifier,
  incumbent: Method,
  runs: Sample[][],
  signal: AbortSignal | undefined,
): Promise<boolean> {
  const starts = firstSamples(runs, Math.floor((2 * countSamples(runs)) / 3));
  await challenger.fit(starts, { signal });
  const ours = await scoreMethod('challenger', (start) => challenger.track(start), runs, starts, signal);
  const theirs = await scoreMethod('incumbent', incumbent, runs, starts, signal);
  const shares = ours.map((score) =>
    lossShare(
      score,
      theirs.find(({ resource, horizon }) => resource === score.resource && horizon === score.horizon),
    ),
  );
  // The shares of two losses in their sum are bounded, so that no one case decides.
  return sum(shares) < MARGIN * (shares.length - sum(shares));
}

function lossShare(ours: UsageCaseScore, theirs: UsageCaseScore | undefined): number {
  if (!theirs) return 0.5;
  const [our, their] =
    ours.levelError !== undefined && theirs.levelError !== undefined
      ? [ours.levelError, theirs.levelError]
      : [1 - ours.macroF1, 1 - theirs.macroF1];
  return our === their ? 0.5 : our / (our + their);
}

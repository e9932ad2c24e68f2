// One estimate: every comparable past run is moved to the coming run's size, kind and speed, and weighted by how alike
// the two are. Those times, so weighted, are the coming run's distribution.
import { WeightedDistribution } from '../../core/distribution.js';
import { clamp, filled } from '../../core/statistics.js';
import {
  calibrated,
  centreOf,
  type LogQuantiles,
  logQuantilesAmong,
  predictionOf,
  widened,
} from '../log-quantiles.js';
import { MIDDLE, type Prediction } from '../prediction.js';
import { secondsOf } from '../quantile-curve.js';
import { varianceOf } from '../speed/kalman.js';
import { doubtedEffect, newBatchDeviation, noveltyVariance, sideBySideDeviation } from './doubts.js';
import { FIRST_READING, inputsOf, KIND, LAST_RUN, NEAR_SLOPES, nearPart, PAUSE, SIZE } from './inputs.js';
import { type Knowledge, precedentOf } from './knowledge.js';
import type { Distance } from './similarity.js';
import { overlaps, type Query } from './table.js';
import { applyBackoff } from './timeouts.js';
import { type Situation, weighRuns } from './weigh.js';
import { termEffect } from './work.js';

/** A coming run's distribution before calibration, with what is needed to learn from that run. */
export interface Estimate {
  situation: Situation;
  /** How the rows that were compared differ from it. */
  distances: Distance[];
  /** Their log times, moved to the coming run; and the same with the chance that a slowdown has passed. */
  neighbours: WeightedDistribution;
  outcomes: WeightedDistribution;
  /** For each slope, how far the coming run lies from its neighbours. */
  differences: number[];
  /** The variance that the slopes' uncertainty adds over those. */
  ofSlopes: number;
  /** The variance that comes from unfamiliar conditions, which the neighbours do not show. */
  novelty: number;
  logs: LogQuantiles;
}

/** A job is run in batches if more than this share of its runs overlap. */
const BATCH_OVERLAP = 0.1;
/** The standard deviation that is added for having one run to go by, in units of the usual error. */
const ONE_RUN_DEVIATION = 1.2;
/**
 * For the typical time, a run counts as at most this many times quicker or slower than the median. No one run gains more
 * than this share of the weight by it, or an outlier would decide.
 */
const FURTHEST_VOTE = Math.log(7);
const LARGEST_VOTE = 0.22;

/** From all the runs learnt, of which there is at least one, or from the rows at `ended` for a run that overlapped the rest. */
export function estimate(knowledge: Knowledge, query: Query, ended?: readonly number[]): Estimate {
  const { table, least, most, overlapTuning } = knowledge;
  const known = ended ?? knowledge.places;
  const tuning = (!ended && overlaps(table.rows.at(-1)!, query) && overlapTuning) || knowledge.tuning;
  const fit = knowledge.fit!;
  const precedent = precedentOf(knowledge, known, query);
  const inputs = inputsOf(table, fit, query, precedent);
  // Runs that go on side by side end in the order of their length, so the last to end says little of the next to start.
  const isBatch = fit.overlapShare > BATCH_OVERLAP && tuning === knowledge.tuning;
  if (isBatch) inputs.fill(NaN, LAST_RUN, PAUSE + 1);
  const telling: number[] = [];
  for (let place = 0; place < inputs.length; place++)
    if (inputs[place]! > least[place]! || inputs[place]! < most[place]!) telling.push(place);
  const unseen = fit.work.terms.filter((term) => termEffect(term, query) === undefined);
  const situation = { query, tuning, precedent, inputs, telling, unseen, isBatch };

  const { places, distances, weights } = weighRuns(knowledge, situation, known);
  const { values, differences } = moveRuns(knowledge, situation, places, weights);
  const neighbours = new WeightedDistribution(values, weights);
  const doubted = doubtedEffect(knowledge, query);
  const outcomes = doubted
    ? new WeightedDistribution(
        [...values, ...values.map((value) => value - doubted.effect)],
        [
          ...weights.map((weight) => weight * doubted.trust),
          ...weights.map((weight) => weight * (1 - doubted.trust)),
        ],
      )
    : neighbours;

  const novelty = noveltyVariance(knowledge, query, inputs);
  // The fewer runs carry the weight, the more of the usual error is added to their spread.
  const ofFew = (ONE_RUN_DEVIATION * tuning.error) ** 2 / outcomes.effectiveCount;
  const ofSlopes = varianceOf([tuning.slopes, differences]);
  const logs = widened(logQuantilesAmong(outcomes), Math.sqrt(novelty + ofSlopes + ofFew));
  return { situation, distances, neighbours, outcomes, differences, ofSlopes, novelty, logs };
}

/** What each weighted run would have taken with the coming run's inputs, and how far those lie from theirs on average. */
function moveRuns(
  knowledge: Knowledge,
  { query, tuning, inputs, telling, unseen }: Situation,
  places: readonly number[],
  weights: readonly number[],
): { values: number[]; differences: number[] } {
  const { rows } = knowledge.table;
  const slopes = tuning.slopes.mean;
  const values = filled(places.length);
  const differences = filled(slopes.length);
  const kept: number[] = [];
  let total = 0;
  for (let index = 0; index < places.length; index++) {
    values[index] = rows[places[index]!]!.logSeconds;
    total += weights[index]!;
    if (weights[index]! > 0) kept.push(index);
  }
  for (const place of telling) {
    const column = knowledge.inputs[place]!;
    const input = inputs[place]!;
    const slope = slopes[NEAR_SLOPES + place]!;
    const probe = place - FIRST_READING;
    const isProbe = probe >= 0 && probe < NEAR_SLOPES;
    const nearSlope = isProbe ? slopes[probe]! : 0;
    const width = isProbe ? knowledge.fit!.speed.noise[probe]! : 1;
    let far = 0;
    let near = 0;
    for (const index of kept) {
      const difference = input - column[places[index]!]!;
      // A run without this reading may have been under the same load, so it is not moved.
      if (Number.isNaN(difference)) continue;
      const part = isProbe ? nearPart(difference, width) : 0;
      values[index]! += slope * difference + nearSlope * part;
      far += weights[index]! * difference;
      near += weights[index]! * part;
    }
    differences[NEAR_SLOPES + place] = far / total;
    if (isProbe) differences[probe] = near / total;
  }
  // A value that a term has not seen may be like any that it has, so the runs keep their own effects of that term.
  for (const term of unseen)
    for (const index of kept) values[index]! += termEffect(term, rows[places[index]!]!) ?? 0;
  if (query.logLimit !== undefined)
    for (const index of kept) values[index] = Math.min(values[index]!, query.logLimit);
  return { values, differences };
}

/** Calibrates an estimate, and raises it to what a `streak` of timeouts implies. */
export function predictionFrom(knowledge: Knowledge, made: Estimate, streak = knowledge.streak): Prediction {
  const { query, tuning, inputs, precedent, isBatch } = made.situation;
  const logs = calibrated(made.logs, tuning.calibration);
  const [least, middle, most] = [logs[0]!, logs[MIDDLE]!, logs[logs.length - 1]!];
  const { values, weights } = made.outcomes;
  let meanRatio = 0;
  for (let index = 0; index < values.length; index++)
    meanRatio += weights[index]! * Math.exp(clamp(values[index]!, least, most) - middle);
  const ofWork = (inputs[SIZE]! || 0) + (inputs[KIND]! || 0);
  if (streak) applyBackoff(logs, streak, ofWork);
  // This is added after calibration, which would otherwise take it out again.
  const doubt = Math.hypot(
    newBatchDeviation(knowledge, precedent.freshness, (query.logLimit ?? middle) - middle),
    isBatch ? sideBySideDeviation(knowledge) : 0,
  );
  const { swings } = knowledge.fit!;
  return predictionOf(doubt > 0 ? widened(logs, doubt) : logs, knowledge.finished, {
    typical: logs[MIDDLE]! + typicalOffset(made.neighbours),
    mean: logs[MIDDLE]! + Math.log(meanRatio) + made.novelty / 2,
    swings: swings ? { ...swings, mean: secondsOf(Math.log(swings.mean) + ofWork) } : undefined,
  });
}

/** How far the time with the least relative error lies from the median. It is the median weighted by 1 / time. */
function typicalOffset({ values, weights }: WeightedDistribution): number {
  const middle = centreOf(values, weights);
  const votes = weights.slice();
  for (let index = 0; index < votes.length; index++) {
    const vote = votes[index]! * Math.exp(clamp(middle - values[index]!, -FURTHEST_VOTE, FURTHEST_VOTE));
    votes[index] = Math.min(vote, Math.max(votes[index]!, LARGEST_VOTE));
  }
  return centreOf(values, votes) - middle;
}

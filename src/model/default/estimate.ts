// One estimate: every comparable past run is moved to the coming run's size, kind and speed, and weighted by how alike
// the two are. Those times, so weighted, are the coming run's distribution.
import { WeightedDistribution } from '../../core/distribution.js';
import { clamp, filled } from '../../core/statistics.js';
import { type LogQuantiles, logQuantilesAmong, widened } from '../log-quantiles.js';
import { MIDDLE } from '../prediction.js';
import { doubtedEffect, newBatchDeviation, noveltyVariance } from './doubts.js';
import { FIRST_READING, inputsOf, LAST_RUN, NEAR_SLOPES, nearPart, PAUSE, type Precedent } from './inputs.js';
import type { Knowledge } from './knowledge.js';
import { precedentOf } from './precedent.js';
import { varianceOf } from './regression.js';
import type { Distance } from './similarity.js';
import type { Tuning } from './state.js';
import type { Query } from './table.js';
import { type Situation, weighRuns } from './weigh.js';
import { termEffect } from './work.js';

/** A coming run's distribution before calibration, with what is needed to learn from that run. */
export interface Estimate {
  tuning: Tuning;
  precedent: Precedent;
  inputs: number[];
  /** The rows that were compared with it, and how. */
  places: number[];
  distances: Distance[];
  /** Their log times, moved to the coming run; and the same with the chance that a slowdown has passed. */
  neighbours: WeightedDistribution;
  outcomes: WeightedDistribution;
  /** For each slope, how far the coming run lies from its neighbours. */
  differences: number[];
  /** The variance that comes from unfamiliar conditions, which the neighbours do not show. */
  novelty: number;
  logs: LogQuantiles;
  /** The standard deviation to add after calibration, which would otherwise take it out again. */
  doubt: number;
}

/** A job is run in batches if more than this share of its runs overlap. */
const BATCH_OVERLAP = 0.1;
/** The runs of a batch go wrong together, so its range widens by this many times the error beyond a steady job's. */
const BATCH_WIDENING = { factor: 4, steadyError: 0.2 };
/** Standard deviations added for having one run to go by, in units of the usual error: among the runs, and beyond them. */
const FEW_RUNS = { among: 1.2, beyond: 2 };

/** From the rows at `known`: oldest first, and at least one. */
export function estimate(
  knowledge: Knowledge,
  query: Query,
  tuning: Tuning,
  known: readonly number[],
): Estimate {
  const { table } = knowledge.state;
  const fit = knowledge.state.fit!;
  const precedent = precedentOf(knowledge, known, query);
  const inputs = inputsOf(table, fit, query, precedent);
  // Runs that go on side by side end in the order of their length, so the last to end says little of the next to start.
  const isBatch = fit.overlapShare > BATCH_OVERLAP && tuning === knowledge.state.tuning;
  if (isBatch) inputs.fill(NaN, LAST_RUN, PAUSE + 1);
  const telling: number[] = [];
  for (let place = 0; place < inputs.length; place++)
    if (inputs[place]! > knowledge.least[place]! || inputs[place]! < knowledge.most[place]!)
      telling.push(place);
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
  const ofBatch = isBatch
    ? BATCH_WIDENING.factor * Math.max(0, tuning.error - BATCH_WIDENING.steadyError)
    : 0;
  const variance = novelty + varianceOf(tuning.regression, differences) + fit.overlapShare * ofBatch ** 2;
  const logs = logQuantilesOfFew(outcomes, variance, tuning.error, places.length);
  const room = query.logLimit === undefined ? 0 : query.logLimit - logs[MIDDLE]!;
  const doubt = newBatchDeviation(knowledge.state, precedent.freshness, room);
  return {
    tuning,
    precedent,
    inputs,
    places,
    distances,
    neighbours,
    outcomes,
    differences,
    novelty,
    logs,
    doubt,
  };
}

/**
 * The fewer runs carry the weight, the more of the usual `error` is added to their spread. Beyond the extremes little is
 * added if many were `compared`, since most of the error of a job with two modes lies between them.
 */
function logQuantilesOfFew(
  outcomes: WeightedDistribution,
  variance: number,
  error: number,
  compared: number,
): LogQuantiles {
  const { values, effectiveCount } = outcomes;
  const logs = widened(
    logQuantilesAmong(outcomes),
    Math.sqrt(variance + (FEW_RUNS.among * error) ** 2 / effectiveCount),
  );
  const margins = widened(
    filled(logs.length),
    Math.sqrt(variance + (FEW_RUNS.beyond * error) ** 2 / compared ** 1.5),
  );
  return logs.map((log, index) =>
    clamp(
      log,
      values[0]! + Math.min(margins[index]!, 0),
      values[values.length - 1]! + Math.max(margins[index]!, 0),
    ),
  );
}

/** What each weighted run would have taken with the coming run's inputs, and how far those lie from theirs on average. */
function moveRuns(
  knowledge: Knowledge,
  { query, tuning, inputs, telling, unseen }: Situation,
  places: readonly number[],
  weights: readonly number[],
): { values: number[]; differences: number[] } {
  const slopes = tuning.regression.weights;
  const values = filled(places.length);
  const differences = filled(slopes.length);
  const kept: number[] = [];
  let total = 0;
  for (let index = 0; index < places.length; index++) {
    values[index] = knowledge.logSeconds[places[index]!]!;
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
    const width = isProbe ? knowledge.state.fit!.speed.noise[probe]! : 1;
    let far = 0;
    let near = 0;
    for (const index of kept) {
      const difference = input - column[places[index]!]!;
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
    for (const index of kept)
      values[index]! += termEffect(term, knowledge.state.table.rows[places[index]!]!) ?? 0;
  if (query.logLimit !== undefined)
    for (const index of kept) values[index] = Math.min(values[index]!, query.logLimit);
  return { values, differences };
}

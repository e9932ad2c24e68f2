import type { Conditions } from '../../../core/run.js';
import type { Blend } from '../blend.js';
import { MIDDLE, type Prediction } from '../../prediction.js';
import {
  between,
  type LogQuantiles,
  logQuantilesOf,
  predictionOf,
  shifted,
  widened,
} from './distribution.js';
import { columnsOf, keyOf, tellsOnlyTime, totalEffect } from './effects.js';
import { hasLabels, isSameQuery, type Query, queryOf, ROUNDING } from './examples.js';
import { LEAST_NOISE } from './groups.js';
import { sightings } from './memory.js';
import { type Neighbour, neighboursOf } from './neighbours.js';
import { outlasts } from './overlap.js';
import { distributionOf, OWN_PRIORS, shareOf } from './similar-runs.js';
import type { LabelState } from './state.js';

/** What the two blends make of a coming run, before its limit. */
export interface BlendEstimates {
  query: Query;
  plain: Prediction;
  /** With the labels' effects, if any bear on the time. */
  adjusted: Prediction | undefined;
  /** Whichever of the two has done better, widened for values that are new or rare. */
  best: Prediction;
  isAdjusted: boolean;
}

/** The standard deviation in log time that is allowed for a label which the job never had. */
export const NEW_LABEL_DEVIATION = 0.3;
/** How much of the error on a value's only run is expected again. */
const REPEATED_ERROR = 0.6;
const MOST_DEVIATION = 2;
/** The log likelihood by which the adjusted blend must lead, so that it seldom does by chance. Less for few runs. */
const LEAST_LEAD = 3;
const LEAD_PER_RUN = 0.15;
/** The typical time of an erratic job lies this far below its median at most, in log time. */
const MOST_TYPICAL_SHIFT = 0.1;

export function estimateByBlends(
  state: LabelState,
  plain: Prediction,
  conditions: Conditions,
): BlendEstimates {
  const { effects } = state;
  const query = queryOf(state.columns, conditions);
  const rest = adjustedBlendFor(state, conditions, query)?.predict(conditions);
  const { effect, error } = totalEffect(effects, query);
  const adjusted =
    rest && shifted(rest, effect - state.adjusted.anchor, Math.min(error, MOST_DEVIATION), plain.runs);
  const isAdjusted =
    adjusted !== undefined &&
    leadOfAdjusted(state) > Math.min(LEAST_LEAD, LEAD_PER_RUN * state.memory.length);
  const deviation = Math.min(unfamiliarity(state, conditions, query, isAdjusted), MOST_DEVIATION);
  return { query, plain, adjusted, best: shifted(isAdjusted ? adjusted : plain, 0, deviation), isAdjusted };
}

/** A question without labels is about the job as a whole, unless having none is a kind of run too. */
function adjustedBlendFor(state: LabelState, conditions: Conditions, query: Query): Blend | null {
  // The plain blend follows a change over time sooner than effects that are fitted now and then.
  if (state.effects.terms.every((term) => tellsOnlyTime(term, query))) return null;
  const isKnown = state.effects.terms.every(({ columns, keys }) => keys.includes(keyOf(query, columns)));
  return isKnown || hasLabels(conditions) ? state.adjusted.blend : null;
}

/** The log likelihood ratio of the two blends over the remembered runs, with Laplace errors. */
function leadOfAdjusted({ memory }: LabelState): number {
  let [plain, adjusted] = [0, 0];
  for (const { plainError, adjustedError } of memory) {
    plain += plainError + LEAST_NOISE;
    adjusted += (adjustedError ?? plainError) + LEAST_NOISE;
  }
  return memory.length * Math.log(plain / adjusted);
}

/** The standard deviation in log time to add for labels and values that the job has seen once or never. */
function unfamiliarity(state: LabelState, conditions: Conditions, query: Query, isAdjusted: boolean): number {
  const fitted = isAdjusted ? columnsOf(state.effects.terms) : [];
  const known = query.values.filter((value) => value !== 0).length;
  let variance = Object.keys(conditions.labels ?? {}).length > known ? NEW_LABEL_DEVIATION ** 2 : 0;
  state.novelty.forEach((novelty, column) => {
    if (novelty === 0 || !query.values[column]) return;
    const [latest, earlier] = sightings(state.memory, query, column);
    if (!latest) variance += novelty ** 2;
    else if (!earlier && !fitted.includes(column))
      variance += (REPEATED_ERROR * (latest.adjustedError ?? latest.plainError)) ** 2;
  });
  return Math.sqrt(variance);
}

interface NeighbourEstimate {
  neighbours: Neighbour[];
  logs: LogQuantiles;
}

/** A run is usually learnt right after it was predicted, and then the search need not be made twice. */
const latestSearch = new WeakMap<LabelState, { runs: number; query: Query; estimate: NeighbourEstimate }>();

/** The job's similar runs and their distribution. Undefined where neither labels nor limits can tell runs apart. */
export function estimateByNeighbours(state: LabelState, query: Query): NeighbourEstimate | undefined {
  const { runs, memory, effects, similar } = state;
  const labelled = isLabelled(query);
  const useful =
    query.logLimit === null
      ? labelled && effects.terms.length > 0
      : labelled || memory.some(({ logLimit }) => logLimit !== query.logLimit);
  if (!useful || memory.length === 0) return undefined;
  const latest = latestSearch.get(state);
  if (latest?.runs === runs && isSameQuery(latest.query, query)) return latest.estimate;
  const neighbours = neighboursOf(query, memory, similar.metric, OWN_PRIORS);
  const estimate = { neighbours, logs: distributionOf(similar, neighbours) };
  latestSearch.set(state, { runs, query, estimate });
  return estimate;
}

/** The prediction before the limit caps it. */
export function combined(state: LabelState, { query, best, isAdjusted }: BlendEstimates): Prediction {
  // Without a limit the neighbours have only labels to go by, so those must first prove to matter.
  const share = isAdjusted || query.logLimit !== null ? shareOf(state.similar, state.effects) : 0;
  const similar = share > 0 ? estimateByNeighbours(state, query) : undefined;
  const own = logQuantilesOf(best);
  const capped = own.map((log) => Math.min(log, (query.logLimit ?? Infinity) + ROUNDING));
  const mixed = similar && between(capped, similar.logs, share);
  const deviation = isBatchRun(state, query) ? state.overlapDeviation : 0;
  if (!mixed && deviation === 0) return best;
  const logs = widened(mixed ?? own, deviation);
  // For log-normal times, the least relative error lies about a squared error below the median.
  const furthest = Math.min((state.similar.error / state.similar.runs) ** 2, MOST_TYPICAL_SHIFT);
  return predictionOf(logs, best.runs, Math.max(Math.log(best.seconds) - own[MIDDLE]!, -furthest));
}

/** If the last run seems not to have ended yet, the times were not those of the starts, and tell nothing of overlap. */
function isBatchRun({ memory }: LabelState, query: Query): boolean {
  return query.logLimit !== null && isLabelled(query) && !outlasts(memory.at(-1)!, query.start);
}

function isLabelled({ values }: Query): boolean {
  return values.some((value) => value !== 0);
}

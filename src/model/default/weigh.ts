// Which past runs are compared with the coming one, and how much each of them counts.
import { clamp, filled } from '../../core/statistics.js';
import {
  ageDistance,
  type Candidates,
  clockDistances,
  FIRST_INPUT_DISTANCE,
  hostDistances,
  kindDistances,
  NOT_REPEATED,
  NOT_TENTATIVE,
  rareMatches,
} from './distances.js';
import { hostTrust } from './doubts.js';
import { beliefOf, KIND } from './inputs.js';
import type { Knowledge } from './knowledge.js';
import type { precedentOf } from './precedent.js';
import { type Distance, logWeightsOf, toWeights } from './similarity.js';
import type { Tuning } from './state.js';
import { type Query, RARE, RECENT_ROWS } from './table.js';
import type { Term } from './work.js';

/** The coming run, as the steps of an estimate need it. */
export interface Situation {
  query: Query;
  tuning: Tuning;
  precedent: ReturnType<typeof precedentOf>;
  inputs: number[];
  /** The places of the inputs that it has and in which some row differs from it. */
  telling: number[];
  /** The terms that have not seen its value. */
  unseen: Term[];
  isBatch: boolean;
}

/** With probes and without labels, so many of the latest runs do as well as all the recent ones, and are quicker to compare. */
const PLAIN_ROWS = 104;
/** At most this many runs from before the recent ones are compared. */
const MOST_OLDER_ROWS = 32;
/** A pause of this many times the usual one ages the runs before it as much as one more run does. */
const PAUSES_PER_RUN = 10;
/** With this error in log time, labels are as likely to matter as they ever are. With less, they are less so. */
const ERRATIC_ERROR = 0.5;
/**
 * The log odds of the weight of rare matches. Repeated runs set the estimate of an erratic job. Tentative ones weigh about a fifth: enough
 * to be in the range, and too little to move its middle.
 */
const LOG_ODDS = { repeated: 1.5, perLogError: 2.5, tentative: -1.5, least: -4, mostLift: 30 };

/** The rows of `known` that are compared with the coming run, their distances from it and their weights. */
export function weighRuns(
  knowledge: Knowledge,
  { query, tuning, precedent, inputs, telling, unseen, isBatch }: Situation,
  known: readonly number[],
): { places: number[]; distances: Distance[]; weights: number[] } {
  const { table, fit } = knowledge.state;
  const { rows } = table;
  const { identifiers } = fit!.work;
  const all = { rows, values: knowledge.values, places: known };
  const places = placesToCompare(all, query);
  const candidates = { rows, values: knowledge.values, places };
  const pauses = Math.exp(precedent.logPause - fit!.logPause);
  const unexplained = Math.min(tuning.error / ERRATIC_ERROR, 1);
  const distances = [
    ageDistance(candidates, pauses / PAUSES_PER_RUN, isBatch),
    ...hostDistances(candidates, query, () => hostTrust(rows, query)),
    ...kindDistances(candidates, query, identifiers, unexplained),
    ...(isBatch ? clockDistances(candidates, query) : []),
  ];
  for (const place of telling) {
    if (place === KIND && unseen.length > 0) continue;
    const prior = beliefOf(table, place).distance;
    distances.push({
      id: FIRST_INPUT_DISTANCE + place,
      prior,
      column: knowledge.inputs[place]!,
      target: inputs[place],
    });
  }
  const logWeights = logWeightsOf(tuning.metric, distances, places);
  const { repeated, tentative, distinctShare } = rareMatches(all, query, identifiers);
  tentative.push(...precedent.suspected);
  // Where no value has come back before, as after a batch's first time, the job's error says nothing about the label.
  const doubt = distinctShare > 0.95 ? 0 : LOG_ODDS.perLogError * Math.log(unexplained);
  if (repeated.length > 0)
    distances.push(
      favour(
        repeated,
        { id: NOT_REPEATED, prior: LOG_ODDS.repeated + doubt },
        candidates,
        logWeights,
        tuning,
      ),
    );
  if (tentative.length > 0)
    distances.push(
      favour(tentative, { id: NOT_TENTATIVE, prior: LOG_ODDS.tentative }, candidates, logWeights, tuning),
    );
  return { places, distances, weights: toWeights(logWeights) };
}

/** The latest runs, and older ones that share a value with the query which few of the latest have. */
function placesToCompare({ values, places }: Candidates, query: Query): number[] {
  const isPlain = query.values.length === 1 && query.method !== undefined;
  const recent = places.slice(-(isPlain ? PLAIN_ROWS : RECENT_ROWS));
  if (recent.length === places.length) return recent;
  const older = new Set<number>();
  query.values.forEach((value, label) => {
    const column = values[label]!;
    for (let index = places.length - 1, found = 0; index >= 0 && found < 2 * RARE; index--) {
      if (column[places[index]!] !== value) continue;
      found++;
      if (index < places.length - recent.length && older.size < MOST_OLDER_ROWS) older.add(places[index]!);
    }
  });
  return older.size === 0 ? recent : [...[...older].sort((one, other) => one - other), ...recent];
}

/** Raises some rows, if need be, until the log odds of their weight are what has been learnt for such rows. */
function favour(
  favoured: readonly number[],
  { id, prior }: Pick<Distance, 'id' | 'prior'>,
  { rows, places }: Candidates,
  logWeights: number[],
  { metric }: Tuning,
): Distance {
  const column = filled(rows.length).fill(1);
  for (const place of favoured) column[place] = 0;
  const distance = { id, prior, least: LOG_ODDS.least, column, target: undefined };
  const best = Math.max(...logWeights);
  const totals = [Number.MIN_VALUE, Number.MIN_VALUE];
  places.forEach((place, index) => (totals[column[place]!]! += Math.exp(logWeights[index]! - best)));
  const lift =
    clamp(Math.log(totals[1]! / totals[0]!), -LOG_ODDS.mostLift, LOG_ODDS.mostLift) +
    prior +
    (metric.offsets[id] ?? 0);
  places.forEach((place, index) => (logWeights[index]! -= Math.max(lift, 0) * column[place]!));
  return distance;
}

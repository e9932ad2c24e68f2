// Which past runs are compared with the coming one, and how much each of them counts.
import { clamp, filled } from '../../core/statistics.js';
import { beliefOf, FIRST_SIGNAL_INPUT, KIND, type Precedent } from './inputs.js';
import { type Knowledge, lastWith, type Tuning } from './knowledge.js';
import {
  type Distance,
  endDistance,
  kindDistances,
  logWeightsOf,
  mismatch,
  toWeights,
  weightOf,
} from './similarity.js';
import { HOST, type Query, RARE, RECENT_ROWS, type Row, startedTogether } from './table.js';
import type { Term } from './work.js';

/** The coming run, as the steps of an estimate need it. */
export interface Situation {
  query: Query;
  tuning: Tuning;
  precedent: Precedent;
  inputs: number[];
  /** The places of the inputs that it has and in which some row differs from it. */
  telling: number[];
  /** The terms that have not seen its value. */
  unseen: Term[];
  isBatch: boolean;
}

/** With probes and without labels, so many of the latest runs do as well as all the recent ones, and are quicker to compare. */
const PLAIN_ROWS = 96;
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
/** What a unit of log age, and being on another host, take off a run's log weight before anything is learnt. */
const PRIORS = { age: 0.35, ageInKind: 0.3, host: 1 };
/** A run with other labels than the coming one counts as about the sixth latest with the same. */
const OTHER_KIND_AGE = 1.7;
/** An identifier starts with this share of a label's weight. */
const IDENTIFIER_STRENGTH = 0.4;
/** A label may name the work itself if it has this many values for each run. With fewer, the fit tells if it matters. */
const LEAST_DISTINCT_SHARE = 0.33;
/** The difference in an input at which its distance is a half. */
const HALF_WAY = 0.25;

/** The places of the rows of `known` that are compared with the coming run, their distances from it and their weights. */
export function weighRuns(
  knowledge: Knowledge,
  { query, tuning, precedent, inputs, telling, unseen, isBatch }: Situation,
  known: readonly number[],
): { places: number[]; distances: Distance[]; weights: number[] } {
  const { table, fit, values } = knowledge;
  const { identifiers } = fit!.work;
  const matches = query.values.map((value, label) => lastWith(values[label]!, value, known, 2 * RARE));
  const places = placesToCompare(query, known, matches);
  const rows = places.map((place) => table.rows[place]!);
  const unexplained = Math.min(tuning.error / ERRATIC_ERROR, 1);
  const strengthOf = (place = NaN): number =>
    unexplained * (identifiers.includes(place) ? IDENTIFIER_STRENGTH : 1);
  const distances = [
    ageDistance(rows, Math.exp(precedent.logPause) / PAUSES_PER_RUN, isBatch),
    ...mismatch('host', PRIORS.host, rows, query, HOST),
    ...kindDistances(rows, query, strengthOf),
    ...ageInKind(knowledge, query, places, unexplained * PRIORS.ageInKind),
    ...(isBatch ? endDistance(rows, query) : []),
  ];
  for (const input of telling) {
    if (input === KIND && unseen.length > 0) continue;
    // A run without a reading is taken to have had the usual one, but a user's signal may have had any value.
    const isUserSignal =
      input >= FIRST_SIGNAL_INPUT && fit!.speed.signals[input - FIRST_SIGNAL_INPUT]?.isOwn === false;
    const apart = distancesFrom(
      inputs[input]!,
      knowledge.inputs[input]!,
      places,
      isUserSignal ? Infinity : 0,
    );
    distances.push({ name: input, prior: beliefOf(table, input).distance, values: apart });
  }
  const logWeights = logWeightsOf(tuning.metric, distances);

  /** Raises some rows, if need be, until the log odds of their weight are what has been learnt for such rows. */
  const favour = (name: string, prior: number, favoured: number[]): void => {
    if (favoured.length === 0) return;
    const others = places.map((place) => Number(!favoured.includes(place)));
    const best = Math.max(...logWeights);
    const totals = [Number.MIN_VALUE, Number.MIN_VALUE];
    others.forEach((isOther, index) => (totals[isOther]! += Math.exp(logWeights[index]! - best)));
    const behind = clamp(Math.log(totals[1]! / totals[0]!), -LOG_ODDS.mostLift, LOG_ODDS.mostLift);
    const lift = Math.max(behind + weightOf(tuning.metric, name, prior), 0);
    others.forEach((isOther, index) => (logWeights[index]! -= lift * isOther));
    distances.push({ name, prior, least: LOG_ODDS.least, values: others });
  };
  const { repeated, tentative, distinctShare } = rareMatches(knowledge, query, matches, known.at(-1)!);
  // Where no value has come back before, as after a batch's first time, the job's error says nothing about the label.
  const doubt = distinctShare > 0.95 ? 0 : LOG_ODDS.perLogError * Math.log(unexplained);
  favour('repeated', LOG_ODDS.repeated + doubt, repeated);
  favour('tentative', LOG_ODDS.tentative, [...tentative, ...precedent.suspected]);
  return { places, distances, weights: toWeights(logWeights) };
}

/** The latest runs, and older ones among the `matches`, which are the last few that share each value with the query. */
function placesToCompare(query: Query, known: readonly number[], matches: number[][]): number[] {
  const isPlain = query.values.length === 1 && query.method !== undefined;
  const recent = known.slice(-(isPlain ? PLAIN_ROWS : RECENT_ROWS));
  if (matches.every((places) => !(places.at(-1)! < recent[0]!))) return recent;
  const older = matches.flat().filter((place) => place < recent[0]!);
  return [...new Set(older)]
    .slice(0, MOST_OLDER_ROWS)
    .sort((one, other) => one - other)
    .concat(recent);
}

/** `unseenRuns` is added to every age: after a long pause the latest runs are no better a guide than earlier ones. */
function ageDistance(rows: readonly Row[], unseenRuns: number, isBatch: boolean): Distance {
  const next = rows.at(-1)!.serial + 1 + unseenRuns;
  const values = filled(rows.length);
  for (let first = 0, end = 1; first < rows.length; first = end++) {
    // Among tasks that were started together, none is more recent than another.
    while (isBatch && end < rows.length && startedTogether(rows[first]!, rows[end]!)) end++;
    const age = Math.log(next - (rows[first]!.serial + rows[end - 1]!.serial) / 2);
    for (let index = first; index < end; index++) values[index] = age;
  }
  return { name: 'age', prior: PRIORS.age, values };
}

/** The log age among the runs with the query's labels, by which a change in those runs alone is followed. */
function ageInKind({ values, fit }: Knowledge, query: Query, places: number[], prior: number): Distance[] {
  const labels = [...values.keys()].filter(
    (label) => label !== HOST && !fit!.work.identifiers.includes(label),
  );
  if (labels.length === 0) return [];
  const ages = filled(places.length).fill(OTHER_KIND_AGE);
  let count = 0;
  for (let index = places.length - 1; index >= 0; index--)
    if (labels.every((label) => values[label]![places[index]!] === query.values[label]))
      ages[index] = Math.log(++count);
  // A few runs are all needed, however old.
  return count > 2 * RARE && count < places.length ? [{ name: 'age in kind', prior, values: ages }] : [];
}

/** Each grows from 0 like the squared difference, and levels off at 1, so that no one input rules a run out. */
function distancesFrom(
  input: number,
  column: readonly number[],
  places: readonly number[],
  missing: number,
): number[] {
  const distances = filled(places.length);
  const scale = 1 / HALF_WAY;
  for (let index = 0; index < places.length; index++) {
    const value = column[places[index]!]!;
    const difference = (Number.isNaN(value) ? missing - input : value - input) * scale;
    distances[index] = 1 - 1 / (1 + difference * difference);
  }
  return distances;
}

/**
 * The few runs that share a rare value with the query. It is `repeated` if it is a label's that has come back, as the
 * commands of a batch do when that is run again. It is `tentative` if one run has had it and that is all that is known.
 */
function rareMatches(
  { values, fit }: Knowledge,
  query: Query,
  matches: number[][],
  latest: number,
): { repeated: number[]; tentative: number[]; distinctShare: number } {
  const { terms, identifiers } = fit!.work;
  const found = { repeated: [] as number[], tentative: [] as number[], distinctShare: 0 };
  matches.forEach((same, label) => {
    if (query.values[label] === 0 || same.length === 0 || same.length > RARE) return;
    const isBack = label !== HOST && same[0] !== latest;
    const share = isBack ? new Set(values[label]).size / values[label]!.length : 0;
    found.distinctShare = Math.max(found.distinctShare, share);
    const matters = isBack && terms.some(({ factors }) => factors.includes(label));
    if (matters || share > LEAST_DISTINCT_SHARE) found.repeated.push(...same);
    else if (same.length === 1 && !identifiers.includes(label)) found.tentative.push(...same);
  });
  return found;
}

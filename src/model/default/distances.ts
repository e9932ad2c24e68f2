// The ways in which a past run differs from the coming one: in age, in host and labels, and in each numeric input.
import { filled } from '../../core/statistics.js';
import { FIRST_SIGNAL_INPUT } from './inputs.js';
import type { Distance } from './similarity.js';
import { HOST, MOST_SIGNALS, type Query, RARE, type Row, startedTogether } from './table.js';

/** The places of the distances in a metric. */
const AGE = 0;
const OTHER_KIND = 1;
const AGE_IN_KIND = 2;
const OTHER_LIMIT = 3;
export const NOT_REPEATED = 4;
const CLOCK = 5;
const OTHER_HOST = 6;
const OVER_LIMIT = 7;
const JUST_ENDED = 8;
export const NOT_TENTATIVE = 9;
export const FIRST_INPUT_DISTANCE = 10;
export const FIRST_VALUE_DISTANCE = FIRST_INPUT_DISTANCE + FIRST_SIGNAL_INPUT + MOST_SIGNALS;

/** What a unit of each distance takes off a run's log weight, before anything is learnt. */
const PRIORS = { age: 0.35, clock: 0.15, justEnded: 1, host: 1, overLimit: 1, identifierShare: 0.4 };
/** Added to ages, so that seconds of difference do not count. */
const SHORTEST_AGE_SECONDS = 60;
/** A label may name the work itself if it has this many values for each run. With fewer, its effects can be fitted. */
const LEAST_DISTINCT_SHARE = 0.33;
const LIMIT_SLACK = 0.05;

/** A table's rows and the columns of their values, and the places of those that are compared, oldest first. */
export interface Candidates {
  rows: readonly Row[];
  values: readonly number[][];
  places: readonly number[];
}

/** `unseenRuns` is added to every age: after a long pause the latest runs are no better a guide than earlier ones. */
export function ageDistance({ rows, places }: Candidates, unseenRuns: number, isBatch: boolean): Distance {
  const next = rows[places.at(-1)!]!.serial + 1 + unseenRuns;
  const column = filled(rows.length);
  for (let first = 0, end = 1; first < places.length; first = end++) {
    // Among tasks that were started together, none is more recent than another.
    while (isBatch && end < places.length && startedTogether(rows[places[first]!]!, rows[places[end]!]!))
      end++;
    const age = Math.log(next - (rows[places[first]!]!.serial + rows[places[end - 1]!]!.serial) / 2);
    for (let index = first; index < end; index++) column[places[index]!] = age;
  }
  return { id: AGE, prior: PRIORS.age, column, target: undefined };
}

/**
 * How long ago a run started, and how lately it ended for its length. Of the runs that started lately only the short
 * ones have ended, so one that has only just ended stands for more. For the same reason, learning these weights from
 * finished runs would favour short ones.
 */
export function clockDistances({ rows, places }: Candidates, { time }: Query, withAge = true): Distance[] {
  if (time === undefined) return [];
  const [ages, sinceEnds] = [filled(rows.length), filled(rows.length)];
  for (const place of places) {
    const { time: start = time, seconds } = rows[place]!;
    const age = Math.abs(time - start);
    ages[place] = Math.log1p(age / SHORTEST_AGE_SECONDS);
    sinceEnds[place] =
      Math.log1p(Math.min(Math.abs(age - seconds), age) / SHORTEST_AGE_SECONDS) - ages[place];
  }
  const distances = [
    { id: JUST_ENDED, prior: PRIORS.justEnded, isFixed: true, column: sinceEnds, target: undefined },
  ];
  if (withAge)
    distances.push({ id: CLOCK, prior: PRIORS.clock, isFixed: true, column: ages, target: undefined });
  return distances;
}

/** Whether some candidates have a value and some do not. Otherwise it cannot tell them apart. */
function divides(column: readonly number[], places: readonly number[], value: number): boolean {
  const first = column[places[0]!] === value;
  for (const place of places) if ((column[place] === value) !== first) return true;
  return false;
}

/** `trust` gives how much it still counts that a run was on the query's host. */
export function hostDistances({ values, places }: Candidates, query: Query, trust: () => number): Distance[] {
  const [hosts, host] = [values[HOST]!, query.values[HOST]!];
  if (!divides(hosts, places, host)) return [];
  const far = trust();
  const column = filled(hosts.length);
  for (const place of places) if (hosts[place] !== host) column[place] = far;
  return [{ id: OTHER_HOST, prior: PRIORS.host, column, target: undefined }];
}

/** The same for the distances of kind. */
const KIND_PRIORS = { label: 0.8, limit: 0.7, kind: 0.5, ageInKind: 0.3 };

/**
 * One for each label and the limit, one for differing in any, and the age among the runs that differ in none. `strength`
 * is a factor on their priors.
 */
export function kindDistances(
  { rows, values, places }: Candidates,
  query: Query,
  identifiers: readonly number[],
  strength: number,
): Distance[] {
  const distances: Distance[] = [];
  const ofKind: Distance[] = [];
  for (let place = HOST + 1; place < query.values.length; place++) {
    const [column, target] = [values[place]!, query.values[place]!];
    if (!divides(column, places, target)) continue;
    const isIdentifier = identifiers.includes(place);
    (isIdentifier ? distances : ofKind).push({
      id: FIRST_VALUE_DISTANCE + place,
      prior: isIdentifier
        ? strength * KIND_PRIORS.label * PRIORS.identifierShare
        : strength * KIND_PRIORS.label,
      column,
      target,
    });
  }
  if (query.logLimit !== undefined) {
    const column = filled(rows.length);
    for (const place of places) column[place] = Number(rows[place]!.logLimit !== query.logLimit);
    // A run that took longer than the coming one may take is a poor guide to it.
    const over = rows.map(({ logSeconds }) => Number(logSeconds > query.logLimit! + LIMIT_SLACK));
    if (divides(over, places, 0))
      distances.push({ id: OVER_LIMIT, prior: PRIORS.overLimit, column: over, target: undefined });
    if (divides(column, places, 0))
      ofKind.push({ id: OTHER_LIMIT, prior: strength * KIND_PRIORS.limit, column, target: undefined });
  }
  if (ofKind.length === 0) return distances;
  const [others, ages] = [filled(rows.length), filled(rows.length)];
  for (const { column, target = 0 } of ofKind)
    for (const place of places) if (column[place] !== target) others[place] = 1;
  let later = 0;
  for (const place of places.toReversed()) if (others[place] === 0) ages[place] = Math.log(++later);
  return [
    ...distances,
    ...ofKind,
    { id: OTHER_KIND, prior: strength * KIND_PRIORS.kind, column: others, target: undefined },
    { id: AGE_IN_KIND, prior: strength * KIND_PRIORS.ageInKind, column: ages, target: undefined },
  ];
}

/**
 * The few runs that share a rare value with the query. It is `repeated` if it is a label's that has come back, as the
 * commands of a batch do when that is run again. It is `tentative` if one run has had it and that is all that is known.
 */
export function rareMatches(
  { values, places }: Candidates,
  query: Query,
  identifiers: readonly number[],
): { repeated: number[]; tentative: number[]; distinctShare: number } {
  const found = { repeated: [] as number[], tentative: [] as number[], distinctShare: 0 };
  for (let label = 0; label < query.values.length; label++) {
    const [column, value] = [values[label]!, query.values[label]!];
    if (value === 0) continue;
    const same: number[] = [];
    for (let index = places.length - 1; index >= 0 && same.length <= RARE; index--)
      if (column[places[index]!] === value) same.push(places[index]!);
    const isBack = label !== HOST && same.length > 0 && same.length <= RARE && same[0] !== places.at(-1);
    const share = isBack ? new Set(column).size / column.length : 0;
    found.distinctShare = Math.max(found.distinctShare, share);
    if (share > LEAST_DISTINCT_SHARE) found.repeated.push(...same);
    else if (same.length === 1 && !identifiers.includes(label)) found.tentative.push(...same);
  }
  return found;
}

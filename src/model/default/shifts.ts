// Watches a job's runs for a lasting change, tells its cause, and moves the runs from before it to the new level.
import { mean, median } from '../../core/statistics.js';
import { type Change, findChange, findDrift } from '../change.js';
import { busyCores } from '../cpu-use.js';
import { secondsOf } from '../quantile-curve.js';
import type { Shift } from '../shift.js';
import { CORES, FIRST_READING, FIRST_SIGNAL_INPUT } from './inputs.js';
import { isInScope, type Knowledge, type LastChange, type Scope } from './knowledge.js';
import { OWN_SIGNALS } from './readings.js';
import { refit } from './refit.js';
import { HOST, rounded } from './table.js';
import { kindOf } from './work.js';

/** A change among the rows at `places`, which are those of its scope. */
interface Found extends Change {
  scope: Scope;
  places: number[];
  /** Whether it came at once and the readings do not account for it, so that earlier runs mislead. */
  isStep: boolean;
}

/** A change that is undone within this many runs was a swing, as neighbours cause. */
const SWING_RUNS = 32;
/** A step is measured again when so many runs have shown it, since its first runs may have met cold caches. */
const REMEASURED_AT = [6, 12, 24];
/** A step is looked for among so many of the latest runs. */
const WATCHED_RUNS = 256;
/** The level before a change is that of this many runs. */
const EARLIER_RUNS = 48;
/** A slow machine may be a passing neighbour until it has lasted so many runs, or fewer over so many seconds. */
const LASTING = { runs: 30, fewestRuns: 6, seconds: 6 * 3600 };
/** A host is one of several while another has had one of so many runs before the change. */
const OTHER_HOST_RUNS = 16;
/** A step is believed if allowing for the readings alters it by less than this share. */
const MOST_ALLOWANCE = 0.4;
/** It must also be this many times the runs' mean distance from their level. A job that swings more is followed anyway. */
const LEAST_SPREADS = 4;
/** So many timeouts in a row are a change, however short their limit, unless timeouts are usual. */
const TELLING_TIMEOUTS = 3;
/** A drift, and a change that the readings account for, need many runs anyway. They are looked for on one in so many. */
const SLOW_INTERVAL = 4;
/** A probe or the CPU time that moved by this share of the change in run time accounts for it. */
const CAUSE_SHARE = 0.4;
/** So does a change in pressure of this much, such as tasks that stall for a fifth of the time. */
const PRESSURE_CHANGE = 0.2;
/** A job that keeps fewer cores busy than this is mostly asleep. */
const MOSTLY_ASLEEP = 0.5;
const WHOLE_JOB: Scope = { host: null, kind: null };

/** Looks at the run that was just added, on `host`. Gives a shift once, on the run that confirms it. */
export function watchForShift(knowledge: Knowledge, host: string | undefined): Shift | undefined {
  const { table } = knowledge;
  let found = search(knowledge);
  // A label or a size that the last fit did not know may account for it.
  if (found && knowledge.fit!.learnt < table.learnt) {
    refit(knowledge);
    found = search(knowledge);
  }
  const latest = table.rows.at(-1)!;
  if (found) begin(knowledge, found, host);
  else if (knowledge.change && isInScope(knowledge, knowledge.change.scope, latest))
    follow(knowledge, knowledge.change);

  const { change } = knowledge;
  if (!change || change.reported) return undefined;
  const { cause, runs, since = Infinity } = change.shift;
  const seconds = (latest.time ?? -Infinity) - since / 1000;
  change.reported =
    cause !== 'machine' || runs >= LASTING.runs || (runs >= LASTING.fewestRuns && seconds >= LASTING.seconds);
  return change.reported ? { ...change.shift } : undefined;
}

/** In the order of their starts, since the last runs of a batch to end are its longest, which is no change. */
function placesIn(knowledge: Knowledge, scope: Scope): number[] {
  const { table, byStart: places } = knowledge;
  if (scope.host === null && scope.kind === null) return places;
  return places.filter((place) => isInScope(knowledge, scope, table.rows[place]!));
}

function search(knowledge: Knowledge): Found | undefined {
  const { table, change: last, fit, streak, levels, steadyLevels } = knowledge;
  const { rows } = table;
  // The times of runs that timed out are guesses, so only their number and their limit can show a change.
  if (streak && streak.runs >= TELLING_TIMEOUTS) {
    const change = streak.bound - fit!.level;
    const isNews =
      streak.runs === TELLING_TIMEOUTS &&
      change > 0 &&
      rows[placesIn(knowledge, WHOLE_JOB).at(-1)!]!.timedOut &&
      rows.filter(({ timedOut }) => timedOut).length <= TELLING_TIMEOUTS + rows.length / 10;
    return isNews
      ? { runs: streak.runs, change, scope: WHOLE_JOB, places: knowledge.places, isStep: false }
      : undefined;
  }
  const { terms, identifiers } = fit!.work;
  const hosts = knowledge.values[HOST]!;
  const host = hosts.at(-1)!;
  const hasHosts = !identifiers.includes(HOST) && hosts.some((other) => other !== host);
  const scopes = [WHOLE_JOB];
  if (hasHosts) scopes.push({ host, kind: null });
  if (terms.some(({ factors }) => factors.some((factor) => factor > HOST)))
    scopes.push({ host: null, kind: kindOf(terms, rows.at(-1)!) });
  for (const scope of scopes) {
    const places = placesIn(knowledge, scope);
    const series = (column: number[], from: number): number[] =>
      places.slice(from).map((place) => column[place]!);
    const since = last ? places.findIndex((place) => rows[place]!.serial >= last.serial) : 0;
    const step = findChange(series(steadyLevels, -WATCHED_RUNS));
    const isStep = step !== undefined && isBorneOut(step, series(levels, -WATCHED_RUNS));
    // What the readings account for, or what came slowly, is a change all the same if it lasts.
    if (!isStep && table.learnt % SLOW_INTERVAL !== 0) continue;
    const change = isStep
      ? step
      : (findChange(series(levels, -WATCHED_RUNS)) ?? findDrift(series(levels, since)));
    // Runs that an earlier change has accounted for cannot show another.
    if (!change || (last && !last.shift.timeouts && places.length - change.runs <= since)) continue;
    // Nor does one that has not moved them show again.
    if (
      last?.moved === 0 &&
      !(isStep && last.shift.timeouts) &&
      last.shift.runs < SWING_RUNS &&
      Math.abs(change.change - Math.log(last.shift.ratio)) < Math.abs(change.change) / 2
    )
      continue;
    // What only one of several hosts has shown is taken to be about that host.
    const isOwn = (from: number): boolean => hosts.slice(-from).every((other) => other === host);
    if (scope === WHOLE_JOB && hasHosts && isOwn(change.runs) && !isOwn(change.runs + OTHER_HOST_RUNS))
      continue;
    return { ...change, scope, places, isStep };
  }
  return undefined;
}

/** A change that shows only once the readings are allowed for may be an error in that allowance. */
function isBorneOut({ runs, change }: Change, levels: number[]): boolean {
  const earlier = levels.slice(0, -runs);
  const level = median(earlier);
  const plain = median(levels.slice(-runs)) - level;
  const spread = mean(earlier.map((log) => Math.abs(log - level)));
  return (
    Math.abs(plain - change) < MOST_ALLOWANCE * Math.abs(change) && Math.abs(plain) > LEAST_SPREADS * spread
  );
}

function begin(knowledge: Knowledge, found: Found, host: string | undefined): void {
  const { scope, places, runs, change, isStep } = found;
  const {
    table: { rows },
    change: last,
    streak,
    levels,
  } = knowledge;
  const [earlier, recent] = [places.slice(-runs - EARLIER_RUNS, -runs), places.slice(-runs)];
  const first = rows[Math.min(...recent)]!;
  // CPU times stay as they were, so those from before the last change are no guide.
  const sinceLast = earlier.filter((place) => rows[place]!.serial >= (last?.serial ?? 0));
  const cause = causeOf(knowledge, scope, sinceLast.length > 0 ? sinceLast : earlier, recent, change);
  const level = (streak?.runs === runs ? streak.bound : median(recent.map((place) => levels[place]!))) + 0;
  const after = level + rows.at(-1)!.logSeconds - levels.at(-1)!;
  const shift: Shift = {
    before: secondsOf(after - change),
    after: secondsOf(after),
    ratio: secondsOf(change),
    runs,
    cause,
  };
  if (first.time !== undefined) shift.since = Math.round(first.time * 1000) + 0;
  if (scope.host !== null && host !== undefined) shift.host = host;
  const timeouts = recent.filter((place) => rows[place]!.timedOut).length;
  if (timeouts > 0 && streak) shift.timeouts = timeouts;
  knowledge.change = { scope, serial: first.serial, level, moved: 0, shift, reported: false };

  const undoes =
    last &&
    Math.abs(change + Math.log(last.shift.ratio)) < Math.abs(change) / 2 &&
    isInScope(knowledge, last.scope, first);
  // A short spell goes back into the table as it was, so that the next one is expected and is no change.
  if (undoes && last.shift.runs - runs < SWING_RUNS) move(knowledge, last, -last.moved);
  else if (isStep) settle(knowledge, knowledge.change);
  // The end of a spell is told of if its start was.
  if (undoes && !last.reported) knowledge.change = null;
  if (undoes || isStep) refit(knowledge);
}

/** Counts one more run since the change, and now and then measures it again. */
function follow(knowledge: Knowledge, change: LastChange): void {
  const { scope, shift, level, moved } = change;
  shift.runs++;
  // One that moved no runs has passed once the latest have all gone half way back.
  const isBack = (place: number): boolean => (level - knowledge.levels[place]!) / Math.log(shift.ratio) > 0.5;
  if (moved === 0 && !knowledge.streak && placesIn(knowledge, scope).slice(-3).every(isBack))
    knowledge.change = null;
  if (moved === 0 || !REMEASURED_AT.includes(shift.runs)) return;
  const step = settle(knowledge, change);
  shift.ratio = secondsOf(Math.log(shift.ratio) + step);
  shift.after = secondsOf(Math.log(shift.after) + step);
  refit(knowledge);
}

/** Moves the runs from before a change by what still sets them apart from those since, and gives that. */
function settle(knowledge: Knowledge, change: LastChange): number {
  const { table, steadyLevels } = knowledge;
  const places = placesIn(knowledge, change.scope);
  const earlier = places.filter((place) => table.rows[place]!.serial < change.serial);
  const recent = places.filter((place) => table.rows[place]!.serial >= change.serial);
  const step = difference(earlier.slice(-EARLIER_RUNS), recent, (place) => steadyLevels[place]!) || 0;
  move(knowledge, change, step);
  return step;
}

/** Adds `step` to the log time of the runs from before a change. */
function move(knowledge: Knowledge, change: LastChange, step: number): void {
  for (const place of placesIn(knowledge, change.scope)) {
    const row = knowledge.table.rows[place]!;
    if (row.serial < change.serial) row.logSeconds = rounded(row.logSeconds + step);
  }
  change.moved += step;
}

/** Between the medians of what `read` gives for two sets of rows, where it gives a number. NaN if it does not for both. */
function difference(earlier: number[], recent: number[], read: (place: number) => number): number {
  const [before, after] = [earlier, recent].map((places) => places.map(read).filter(Number.isFinite));
  return before!.length > 0 && after!.length > 0 ? median(after!) - median(before!) : NaN;
}

/** Whether the job or the machine caused a `change` in log time from the `earlier` rows to the `recent` ones. */
function causeOf(
  { table: { rows, signals }, inputs, values, levels }: Knowledge,
  scope: Scope,
  earlier: number[],
  recent: number[],
  change: number,
): Shift['cause'] {
  /** How far something moved, as a share of the change. NaN if it was not measured on both sides. */
  const shareOf = (read: (place: number) => number): number => difference(earlier, recent, read) / change;
  // The log CPU time at the usual size and of the usual kind.
  const work = shareOf(
    (place) => Math.log(rows[place]!.cpuSeconds ?? NaN) - rows[place]!.logSeconds + levels[place]!,
  );
  const probes = inputs
    .slice(FIRST_READING, FIRST_SIGNAL_INPUT)
    .map((column) => shareOf((place) => column[place]!));
  const pressures = inputs
    .slice(FIRST_SIGNAL_INPUT)
    .filter((_, index) => OWN_SIGNALS.has(signals[index]!.name) && signals[index]!.name !== 'cores');
  const pressure =
    shareOf((place) => pressures.reduce((total, column) => total + (column[place]! || 0), 0)) *
    Math.abs(change);
  const cores = shareOf((place) => inputs[CORES]![place]!);

  // On a slower processor the same work takes more CPU time too.
  if (work - Math.max(probes[0]! || 0, 0) > CAUSE_SHARE) return 'job';
  if ([...probes, cores].some((share) => share > CAUSE_SHARE) || pressure > PRESSURE_CHANGE) return 'machine';
  const isAsleep = (places: number[]): boolean =>
    mean(places.flatMap((place) => busyCores(rows[place]!) ?? [])) < MOSTLY_ASLEEP;
  // The same work took another time. A job that sleeps a lot may have slept longer, and any other had to wait.
  if (work < CAUSE_SHARE) return isAsleep(earlier) && isAsleep(recent) ? 'unknown' : 'machine';
  if (scope.host !== null) return 'machine';
  const hosts = new Set(recent.map((place) => values[HOST]![place]));
  return !Number.isNaN(probes[0]) || hosts.size > 1 || scope.kind !== null ? 'job' : 'unknown';
}

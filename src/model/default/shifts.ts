// Watches a job's runs for a lasting change, and moves the runs from before it to the new level.
import { mean, median } from '../../core/statistics.js';
import { type Change, findChange, findDrift } from '../change.js';
import { secondsOf } from '../quantile-curve.js';
import type { Shift } from '../shift.js';
import { causeOf, difference, workAt } from './cause.js';
import type { Knowledge } from './knowledge.js';
import { isInScope, type LastChange, type Scope } from './last-change.js';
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
/** A change is measured again when so many runs have shown it. */
const REMEASURED_AT = [6, 12, 24];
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
const WHOLE_JOB: Scope = { host: null, kind: null };

/** Looks at the run that was just added, on `host`. Gives a shift once, on the run that confirms it. */
export function watchForShift(knowledge: Knowledge, host: string | undefined): Shift | undefined {
  const { state } = knowledge;
  let found = search(knowledge);
  // A label or a size that the last fit did not know may account for it.
  if (found && state.fit!.learnt < state.table.learnt) {
    refit(knowledge);
    found = search(knowledge);
  }
  const latest = state.table.rows.at(-1)!;
  if (found) begin(knowledge, found, host);
  else if (state.change && isInScope(state.change, state.fit!.work, latest)) follow(knowledge, state.change);

  const { change } = state;
  if (!change || change.reported) return undefined;
  const { cause, runs, since = Infinity } = change.shift;
  const seconds = (latest.time ?? -Infinity) - since / 1000;
  change.reported =
    cause !== 'machine' || runs >= LASTING.runs || (runs >= LASTING.fewestRuns && seconds >= LASTING.seconds);
  return change.reported ? { ...change.shift } : undefined;
}

function placesIn({ state, places }: Knowledge, scope: Scope): number[] {
  if (scope.host === null && scope.kind === null) return places;
  return places.filter((place) => isInScope(scope, state.fit!.work, state.table.rows[place]!));
}

function search(knowledge: Knowledge): Found | undefined {
  const { table, change: last, fit, streak } = knowledge.state;
  const { rows } = table;
  // The times of runs that timed out are guesses, so only their number and their limit can show a change.
  if (streak && streak.runs >= TELLING_TIMEOUTS) {
    const change = streak.bound - fit!.level;
    const isNews =
      streak.runs === TELLING_TIMEOUTS &&
      change > 0 &&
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
      scope === WHOLE_JOB
        ? from === 0
          ? column
          : column.slice(from)
        : places.slice(from).map((place) => column[place]!);
    const since = last ? places.findIndex((place) => rows[place]!.serial >= last.serial) : 0;
    const step = confirmed(knowledge, places, findChange(series(knowledge.steadyLevels, 0)));
    // What the readings account for, or what came slowly, is a change all the same if it lasts.
    const isTurn = !step && table.learnt % SLOW_INTERVAL === 0;
    const change = isTurn
      ? (findChange(series(knowledge.levels, 0)) ?? findDrift(series(knowledge.levels, since)))
      : step;
    // Runs that an earlier change has accounted for cannot show another.
    if (!change || (last && !last.shift.timeouts && places.length - change.runs <= since)) continue;
    if (
      last?.moved === 0 &&
      !(step && last.shift.timeouts) &&
      last.shift.runs < SWING_RUNS &&
      Math.abs(change.change - Math.log(last.shift.ratio)) < Math.abs(change.change) / 2
    )
      continue;
    // What only one of several hosts has shown is taken to be about that host.
    const isOwn = (from: number): boolean => hosts.slice(-from).every((other) => other === host);
    if (scope === WHOLE_JOB && hasHosts && isOwn(change.runs) && !isOwn(change.runs + OTHER_HOST_RUNS))
      continue;
    return { ...change, scope, places, isStep: step !== undefined };
  }
  return undefined;
}

/** A change that shows only once the readings are allowed for may be an error in that allowance. */
function confirmed({ levels }: Knowledge, places: number[], found: Change | undefined): Change | undefined {
  if (!found) return undefined;
  const earlier = places.slice(0, -found.runs).map((place) => levels[place]!);
  const level = median(earlier);
  const plain = median(places.slice(-found.runs).map((place) => levels[place]!)) - level;
  const isAlike = Math.abs(plain - found.change) < MOST_ALLOWANCE * Math.abs(found.change);
  const spread = mean(earlier.map((log) => Math.abs(log - level)));
  return isAlike && Math.abs(plain) > LEAST_SPREADS * spread ? found : undefined;
}

function begin(
  knowledge: Knowledge,
  { scope, places, runs, change, isStep }: Found,
  host: string | undefined,
): void {
  const { state, levels, logSeconds } = knowledge;
  const last = state.change;
  const recent = places.slice(-runs);
  const rows = recent.map((place) => state.table.rows[place]!);
  const first = rows[0]!;
  const cause = causeOf(knowledge, scope, places.slice(-runs - EARLIER_RUNS, -runs), recent, change);
  const level =
    (state.streak?.runs === runs ? state.streak.bound : median(recent.map((place) => levels[place]!))) + 0;
  const after = level + logSeconds.at(-1)! - levels.at(-1)!;
  const shift: Shift = {
    before: secondsOf(after - change),
    after: secondsOf(after),
    ratio: secondsOf(change),
    runs,
    cause,
  };
  if (first.time !== undefined) shift.since = Math.round(first.time * 1000) + 0;
  if (scope.host !== null && host !== undefined) shift.host = host;
  const timeouts = rows.filter(({ timedOut }) => timedOut).length;
  if (timeouts > 0 && state.streak) shift.timeouts = timeouts;
  state.change = { ...scope, serial: first.serial, level, moved: 0, movedCpu: 0, shift, reported: false };

  const undoes =
    last &&
    Math.abs(change + Math.log(last.shift.ratio)) < Math.abs(change) / 2 &&
    isInScope(last, state.fit!.work, first);
  // A short spell goes back into the table as it was, so that the next one is expected and is no change.
  if (undoes && last.shift.runs - runs < SWING_RUNS) move(knowledge, last, -last.moved, -last.movedCpu);
  else if (isStep) settle(knowledge, state.change);
  // The end of a spell is told of if its start was.
  if (undoes && !last.reported) state.change = null;
  if (undoes || isStep) refit(knowledge);
}

/** Counts one more run since the change, and now and then measures it again. */
function follow(knowledge: Knowledge, change: LastChange): void {
  const { shift } = change;
  shift.runs++;
  if (change.moved === 0 && !knowledge.state.streak && hasPassed(knowledge, change))
    knowledge.state.change = null;
  if (change.moved === 0 || !REMEASURED_AT.includes(shift.runs)) return;
  const step = settle(knowledge, change);
  shift.ratio = secondsOf(Math.log(shift.ratio) + step);
  shift.after = secondsOf(Math.log(shift.after) + step);
  refit(knowledge);
}

/** Whether the latest runs have all gone more than half way back. */
function hasPassed(knowledge: Knowledge, change: LastChange): boolean {
  const back = (place: number): boolean =>
    (change.level - knowledge.levels[place]!) / Math.log(change.shift.ratio) > 0.5;
  return placesIn(knowledge, change).slice(-3).every(back);
}

/** Moves the runs from before a change by what still sets them apart from those since, and gives that. */
function settle(knowledge: Knowledge, change: LastChange): number {
  const { rows } = knowledge.state.table;
  const places = placesIn(knowledge, change);
  const earlier = places.filter((place) => rows[place]!.serial < change.serial).slice(-EARLIER_RUNS);
  const recent = places.filter((place) => rows[place]!.serial >= change.serial);
  const step = difference(earlier, recent, (place) => knowledge.steadyLevels[place]!) ?? 0;
  move(knowledge, change, step, difference(earlier, recent, (place) => workAt(knowledge, place)) ?? 0);
  return step;
}

function move(knowledge: Knowledge, change: LastChange, step: number, cpuStep: number): void {
  for (const place of placesIn(knowledge, change)) {
    const row = knowledge.state.table.rows[place]!;
    if (row.serial >= change.serial) break;
    row.logSeconds = rounded(row.logSeconds + step);
    if (row.logCpuSeconds !== undefined) row.logCpuSeconds = rounded(row.logCpuSeconds + cpuStep);
  }
  change.moved += step;
  change.movedCpu += cpuStep;
}

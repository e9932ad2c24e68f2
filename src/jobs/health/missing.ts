// Whether a job has gone without a run for longer than its own schedule explains.
import { DAY_MS } from '../../advice/limits/calendar.js';
import type { LoggedRun } from '../../advice/limits/run-log.js';
import { formatDuration } from '../../core/format.js';
import { median, quantile } from '../../core/statistics.js';

const HOUR_MS = 3_600_000;
const WEEK_MS = 7 * DAY_MS;
/** Over two weeks of a job that never rests. */
const KEPT_STARTS = 400;
const FEWEST_STARTS = 5;
const LATEST_RUNS = 100;
/** A gap is too long at this multiple of the usual one, and this many interquartile ranges above the upper quartile. */
const LATE = { ratio: 1.5, ranges: 6 };
/** Runs that are started at random have no schedule to miss until this many gaps show how long they can be. */
const GAPS_OF_CHANCE = 30;
const [SUNDAY, FRIDAY] = [0, 5];

/** Keeps one start for each hour in which the job ran, in rising order. */
export function addStart(starts: number[], { time }: { time?: number }): void {
  if (time === undefined) return;
  const place = starts.findLastIndex((start) => hourOf(start) <= hourOf(time));
  if (place >= 0 && hourOf(starts[place]!) === hourOf(time)) return;
  starts.splice(place + 1, 0, time);
  if (starts.length > KEPT_STARTS) starts.shift();
}

/** The finding, if a run is well overdue. */
export function missing(
  starts: number[],
  runs: LoggedRun[],
  now: number,
): { state: 'missing'; reason: string } | undefined {
  if (starts.length < FEWEST_STARTS) return undefined;
  const latest = runs.slice(-LATEST_RUNS);
  const times = latest.flatMap((run) => run.time ?? []).sort((one, other) => one - other);
  const last = Math.max(starts.at(-1)!, ...times);
  const runsEveryHour = gapsOf(starts).every(([from, to]) => hourOf(to) - hourOf(from) === 1);
  const gaps = gapsOf(runsEveryHour && times.length >= FEWEST_STARTS ? times : starts);
  const lengths = gaps.map(([from, to]) => to - from);
  const lower = quantile(lengths, 0.25);
  const usual = median(lengths);
  const upper = quantile(lengths, 0.75);
  const ranges = LATE.ranges * Math.max(1, Math.sqrt(GAPS_OF_CHANCE / gaps.length));
  // The longest gap may have been an outage, and one that recurs each week is excused only at its own time.
  const [, secondLongest = 0] = gaps
    .filter((gap) => !recursWeekly(gap, gaps))
    .map(([from, to]) => to - from)
    .sort((one, other) => other - one);
  // A run is stored when it ends.
  const longestRun = 1000 * Math.max(...latest.map((run) => run.seconds));
  const allowed =
    Math.max(LATE.ratio * usual, LATE.ratio * secondLongest, upper + ranges * (upper - lower)) + longestRun;
  if (now - last <= allowed) return undefined;

  const grace = Math.max(allowed - usual, 2 * HOUR_MS);
  const wasQuiet = (ago: number): boolean =>
    !starts.some((start) => start + ago > last + grace && start + ago < now - grace);
  const known = (periods: number[]): number[] => periods.filter((ago) => starts[0]! + ago <= last + grace);
  const weeks = known([WEEK_MS, 2 * WEEK_MS]);
  const earlier = weeks.length > 0 ? weeks : known([DAY_MS]);
  if (!runsEveryHour && earlier.length > 0 && earlier.every(wasQuiet)) return undefined;
  const mayRest = weeks.length === 0 && !starts.some((start) => new Date(start).getUTCDay() === SUNDAY);
  if (mayRest && new Date(last).getUTCDay() >= FRIDAY && !runsEveryHour && now - last <= allowed + 3 * DAY_MS)
    return undefined;
  const [silence, gap] = [now - last, usual].map((ms) => formatDuration(ms / 1000));
  return { state: 'missing', reason: `no run for ${silence}; the usual gap is ${gap}` };
}

type Gap = [from: number, to: number];

function gapsOf(times: number[]): Gap[] {
  return times.slice(1).map((time, index) => [times[index]!, time]);
}

function recursWeekly([from, to]: Gap, gaps: Gap[]): boolean {
  const isNear = (ms: number): boolean => Math.abs(Math.abs(ms) - WEEK_MS) < 2 * HOUR_MS;
  return to - from > 2 * HOUR_MS && gaps.some((other) => isNear(other[0] - from) && isNear(other[1] - to));
}

function hourOf(time: number): number {
  return Math.floor(time / HOUR_MS);
}

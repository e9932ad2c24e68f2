// The time left of a run, from the CPU time that it has used so far: work left over present speed, plus time asleep.
// Each earlier run of the job is one guess at the rest of this one. It tells how much sleep is still to come, and how
// the pace from here on compared with the pace up to here. That covers a job's own phases and changes of neighbour alike.
import { scoreOf } from '../core/distribution.js';
import { type Conditions, type CpuTrace, succeeded, thinTrace, type Tuple } from '../core/run.js';
import { clamp, mean, median, quantileOfSorted, sum } from '../core/statistics.js';
import { OWN_SIGNALS } from './default/readings.js';
import type { RuntimeModel } from './default/runtime-model.js';
import type { Prediction } from './prediction.js';
import { overrunLeft, remainderOf, type TimeLeft } from './time-left.js';

/** A run's wall time so far, at equal steps of its CPU time from none to all. */
export interface Profile {
  cpuSeconds: number;
  busy: number[];
  asleep: number[];
}

/** What is learnt of a job's CPU time. */
export interface WorkHistory {
  /** Learns CPU seconds in place of wall seconds, which neighbours hardly change. */
  work: RuntimeModel;
  profiles: Profile[];
}

/** Less CPU time than this is mostly the start of a program and the kernel's 10 ms ticks. */
const LEAST_CPU_SECONDS = 0.1;
const SHORTEST_INTERVAL_SECONDS = 0.2;
/** An interval is sleep if it got under this share of the rate at which the run does most of its work. */
const ASLEEP_RATE = 0.04;
/** The wall time of a job that is busy for less of it than this is set by something else than its CPU time. */
const LEAST_BUSY_SHARE = 0.15;
const STEPS = 16;
const KEPT_RUNS = 32;
const LIKE_RUNS = 20;
const GUESSES = 80;
/** The present pace is the mean of those over these last parts of the work so far, so the latest counts most. */
const RECENT_SHARES = [1, 0.5, 0.2];
/** How far the place of a sleep within the work may differ from one run to the next. */
const SLEEP_SLACK = 0.15;
/** The trace takes over from the wall-time prediction within this share of the work. */
const TAKEOVER_SHARE = 0.15;
/** The deviation of log pace that one earlier run leaves unknown. It falls with the root of their number. */
const UNKNOWN_PACE = 0.6;
/** Ridge penalties, as sums of squared logs. A few changes of neighbour would otherwise pass for a rule about pace. */
const [PACE_PRIOR, SLEEP_PRIOR] = [5, 0.5];

/** What bears on a run's CPU time. That leaves out the probes and their signals, which tell of neighbours. */
export function workConditions({ size, labels, host, time, signals = {} }: Conditions): Conditions {
  const ofUser = Object.entries(signals).filter(([name]) => !OWN_SIGNALS.has(name));
  return { size, labels, host, time, signals: Object.fromEntries(ofUser) };
}

export function learnWork({ work, profiles }: WorkHistory, run: Tuple): void {
  const profile = profileOfRun(run);
  if (!profile) return;
  const { cpuSeconds, busy, asleep } = profile;
  work.add({ ...workConditions(run), seconds: cpuSeconds });
  const rounded = (values: number[]): number[] => values.map((value) => Number(value.toPrecision(4)));
  profiles.push({ cpuSeconds, busy: rounded(busy), asleep: rounded(asleep) });
  if (profiles.length > KEPT_RUNS) profiles.shift();
}

/** Refines `byWallTime`, the time left that elapsed time alone gives, for as long as the run's trace adds to it. */
export function followRun(
  history: WorkHistory,
  conditions: Conditions,
  trace: CpuTrace,
  byWallTime: TimeLeft,
): TimeLeft {
  const expected = history.work.predict(workConditions(conditions));
  const [elapsed, done] = trace.at(-1) ?? [0, 0];
  if (!expected || done < LEAST_CPU_SECONDS) return byWallTime;
  const like = likeProfiles(history, expected.seconds);
  const busyShare = median(like.map(({ busy, asleep }) => busy[STEPS]! / (busy[STEPS]! + asleep[STEPS]!)));
  if (busyShare < LEAST_BUSY_SHARE) return byWallTime;

  const guesses = guessesOf(profileOf(trace), expected, like);
  const trust = Math.min(1, done / expected.seconds / TAKEOVER_SHARE);
  const { limitSeconds = Infinity } = conditions;
  const untilLimit = elapsed <= limitSeconds ? limitSeconds - elapsed : Infinity;
  const blend = (own: number, other: number): number =>
    Math.min(untilLimit, own ** trust * other ** (1 - trust));
  const seconds = blend(quantileOfSorted(guesses, 0.5), byWallTime.seconds);
  return {
    seconds,
    overdue: byWallTime.overdue,
    progress: elapsed / (elapsed + seconds),
    mean: blend(mean(guesses), byWallTime.mean),
    low: blend(quantileOfSorted(guesses, 0.05), byWallTime.low),
    high: blend(quantileOfSorted(guesses, 0.95), byWallTime.high),
  };
}

/** Of the earlier runs that did most nearly this much work. */
export function likeProfiles({ profiles }: WorkHistory, work: number): Profile[] {
  const unlikeness = ({ cpuSeconds }: Profile): number => Math.abs(Math.log(cpuSeconds / work));
  return profiles.toSorted((a, b) => unlikeness(a) - unlikeness(b)).slice(0, LIKE_RUNS);
}

/** Equally likely times left, in rising order. Each pairs an amount of work left with an earlier run. */
function guessesOf(now: Profile, expected: Prediction, like: Profile[]): Float64Array {
  const workLeft = remainderOf(expected, now.cpuSeconds);
  const placeAt = (share: number): number => now.cpuSeconds / (now.cpuSeconds + workLeft(share));
  const recentPace = (run: Profile, place: number): number =>
    mean(RECENT_SHARES.map((share) => logPace(run, place * (1 - share), place)));
  const usualPlace = placeAt(0.5);
  // How far the pace so far carries over into the rest, and how sleep grows with the work, in the earlier runs.
  const persistence = slopeOf(
    PACE_PRIOR,
    like.map((run) => [recentPace(run, usualPlace), logPace(run, usualPlace, 1)]),
  );
  const sleepers = like.filter(({ asleep }) => asleep[STEPS]! > 0);
  const sleepGrowth = slopeOf(
    SLEEP_PRIOR,
    sleepers.map((run) => [Math.log(run.cpuSeconds), Math.log(run.asleep[STEPS]!)]),
  );
  const slept = now.asleep[STEPS]!;
  const sleeping = slept - now.asleep[STEPS - 1]!;
  const overslept = Math.min(sleeping, slept - Math.max(...like.map(({ asleep }) => asleep[STEPS]!)));

  return Float64Array.from({ length: GUESSES }, (_, index) => {
    // A Kronecker sequence spreads the guesses evenly over work, luck and earlier runs.
    const [share, luck] = [0.7549, 0.5698].map((step) => (0.5 + step * index) % 1) as [number, number];
    const run = like[index % like.length]!;
    const place = placeAt(share);
    const slowdown = persistence * (recentPace(now, 1) - recentPace(run, place));
    const doubt = (scoreOf(luck) * UNKNOWN_PACE) / Math.sqrt(like.length);
    const busy = workLeft(share) * Math.exp(logPace(run, place, 1) + slowdown + doubt);
    const scale = (expected.seconds / run.cpuSeconds) ** sleepGrowth;
    const sleepAfter = (from: number): number => scale * (run.asleep[STEPS]! - at(run.asleep, from));
    const asleep = clamp(
      sleepAfter(0) - slept,
      sleepAfter(place + SLEEP_SLACK),
      sleepAfter(place - SLEEP_SLACK),
    );
    return busy + asleep + overrunLeft(overslept, luck);
  }).sort();
}

/** Log busy seconds per CPU second, between two shares of a run's work. */
export function logPace({ busy, cpuSeconds }: Profile, from: number, to: number): number {
  const start = Math.min(from, to - 1e-3);
  return Math.log(Math.max(1e-6, at(busy, to) - at(busy, start)) / ((to - start) * cpuSeconds));
}

function at(values: number[], share: number): number {
  return quantileOfSorted(values, clamp(share, 0, 1));
}

/** A ridge regression's slope between 0 and 1, which starts from "in proportion". */
function slopeOf(prior: number, points: [x: number, y: number][]): number {
  const centre = (axis: 0 | 1): number => mean(points.map((point) => point[axis]));
  const [x0, y0] = [centre(0), centre(1)];
  const covariance = sum(points.map(([x, y]) => (x - x0) * (y - y0)));
  const variance = sum(points.map(([x]) => (x - x0) ** 2));
  return clamp((prior + covariance) / (prior + variance), 0, 1);
}

/** The stretches between a trace's points, none so short that the kernel's ticks would make it look like sleep. */
function intervalsOf(trace: CpuTrace): { seconds: number; cpu: number }[] {
  const intervals = [];
  const [end] = trace.at(-1)!;
  let [start, used] = [0, 0];
  for (const [elapsed, cpuSeconds] of thinTrace(trace, 4 * STEPS)) {
    if (elapsed < end && Math.min(elapsed - start, end - elapsed) < SHORTEST_INTERVAL_SECONDS) continue;
    intervals.push({ seconds: Math.max(1e-6, elapsed - start), cpu: Math.max(0, cpuSeconds - used) });
    start = elapsed;
    used = Math.max(used, cpuSeconds);
  }
  return intervals;
}

/** Undefined for a run that failed or hardly used the CPU. */
export function profileOfRun(run: Tuple): Profile | undefined {
  const { seconds, usage: { cpuTrace = [], cpuSeconds = cpuTrace.at(-1)?.[1] } = {} } = run;
  if (!succeeded(run) || cpuSeconds === undefined || cpuSeconds < LEAST_CPU_SECONDS) return undefined;
  const during = cpuTrace.filter(([elapsed, cpu]) => elapsed < seconds && cpu <= cpuSeconds);
  return profileOf([...during, [seconds, cpuSeconds]]);
}

function profileOf(trace: CpuTrace): Profile {
  const intervals = intervalsOf(trace);
  const cpuSeconds = sum(intervals.map(({ cpu }) => cpu));
  // At most one core, or the serial part of a parallel job would pass for sleep.
  const workingRate = Math.min(
    1,
    sum(intervals.map(({ seconds, cpu }) => (cpu * cpu) / seconds)) / cpuSeconds,
  );
  const [busy, asleep] = [Array<number>(STEPS + 1).fill(0), Array<number>(STEPS + 1).fill(0)];
  let before = 0;
  for (const { seconds, cpu } of intervals) {
    const totals = cpu < ASLEEP_RATE * workingRate * seconds ? asleep : busy;
    for (let step = 1; step <= STEPS; step++) {
      const reach = (step * cpuSeconds) / STEPS - before;
      totals[step]! += seconds * (step === STEPS || reach >= cpu ? 1 : Math.max(0, reach) / (cpu || 1));
    }
    before += cpu;
  }
  return { cpuSeconds, busy, asleep };
}

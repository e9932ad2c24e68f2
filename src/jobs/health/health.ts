// Whether a job is well. The report, `forerun jobs`, `forerun check` and the Prometheus adapter all ask here.
import { DAY_MS, isInPhase } from '../../advice/limits/calendar.js';
import type { LoggedRun } from '../../advice/limits/run-log.js';
import { checkName, checkSignal } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { formatBytes, formatDuration, formatPercent } from '../../core/format.js';
import { checkOptions } from '../../core/options.js';
import type { Outcome } from '../../core/run.js';
import { list, optional } from '../../core/shapes.js';
import { median } from '../../core/statistics.js';
import type { WaitOptions } from '../../store/types.js';
import type { JobState } from '../history/job-state.js';
import type { Launcher } from '../launcher.js';
import { missing } from './missing.js';

/** The worst first. */
export const HEALTH_STATES = ['failing', 'timing-out', 'missing', 'slower', 'near-limit', 'ok'] as const;

/** How a job is doing. Where several states apply, it is the worst. */
export interface Health {
  job: string;
  state: 'failing' | 'timing-out' | 'missing' | 'slower' | 'near-limit' | 'ok';
  /** Why it is not `ok`, for people to read. */
  reason?: string;
  /** Of `slower`. */
  cause?: 'job' | 'machine' | 'unknown';
  /** The run that started last. */
  lastRun?: { time?: number; seconds: number; outcome: Outcome };
}

/** Options of {@link Forerun.health}. */
export interface HealthOptions extends WaitOptions {
  /** Default: all that the store has. */
  jobs?: readonly string[];
}

type Finding = Pick<Health, 'state' | 'reason' | 'cause'>;

const LATEST_RUNS = 128;
/** A job that often fails is unwell only when its usual rate would give such failures this seldom. */
const BY_CHANCE = 0.001;
const LONGEST_STREAK = 10;
/** Running out of time or memory is no matter of chance: so many spells of it among the latest runs are unwell. */
const RAN_OUT = { spells: 3, among: 25, oneAmong: 7 };
const RECURRING = [
  { period: 7 * DAY_MS, tolerance: DAY_MS / 4, name: 'week' },
  { period: DAY_MS, tolerance: DAY_MS / 48, name: 'day' },
];
/** A slowdown is reported from this ratio on, and is the new normal after both this many runs and days. */
const SLOWER = { ratio: 1.2, runs: 40, days: 7 };
/** So many of the latest runs took this share of their time limit, or as many in a row took the lower share. */
const CLOSE = { share: 0.95, inARow: 0.88, runs: 3, among: 21, oneAmong: 7 };
/** Or a need has grown by this ratio, to this share of a limit that stayed as it was. */
const GROWN = { ratio: 1.1, share: 0.8, among: 60 };

/** The unwell first. */
export async function readHealth(launcher: Launcher, options: HealthOptions): Promise<Health[]> {
  const { jobs, signal } = checkOptions('health', options, ['jobs', 'signal']);
  checkSignal(signal);
  optional(list(checkName))('jobs', jobs);
  const names = jobs ?? (await (await launcher.link.open()).jobs({ signal })).map(({ name }) => name);
  const all: Health[] = [];
  for (const job of new Set<string>(names)) {
    const health = healthOf(job, await launcher.histories.current(job, signal), launcher.now());
    if (health.lastRun) all.push(health);
    else if (jobs) throw new ForerunError('NOT_FOUND', `The store has no job "${job}"`);
  }
  return all.sort(worstFirst);
}

export function worstFirst(one: Pick<Health, 'state'>, other: Pick<Health, 'state'>): number {
  return HEALTH_STATES.indexOf(one.state) - HEALTH_STATES.indexOf(other.state);
}

/** A state in words, such as `timing out`. */
export function stateName({ state }: Pick<Health, 'state'>): string {
  return state.replace('-', ' ');
}

export function healthOf(job: string, state: JobState, now: number): Health {
  const logged = state.usage.runs;
  // An import may add older runs after newer ones.
  const dated = logged.every((run) => run.time !== undefined);
  const all = dated ? logged.toSorted((one, other) => one.time! - other.time!) : logged;
  const runs = all.slice(-LATEST_RUNS);
  const last = runs.at(-1);
  if (!last) return { job, state: 'ok' };
  const finding = failing(runs) ?? missing(state.starts, runs, now) ?? slower(state, now) ?? nearLimit(runs);
  const { time, seconds, outcome = 'ok' } = last;
  return { job, ...(finding ?? { state: 'ok' }), lastRun: { time, seconds, outcome } };
}

function failing(runs: LoggedRun[]): Finding | undefined {
  const finding = (run: LoggedRun, reason: (what: string) => string): Finding => {
    const what = run.outOfMemory ? 'ran out of memory' : run.outcome === 'timeout' ? 'timed out' : 'failed';
    return { state: run.outcome === 'timeout' ? 'timing-out' : 'failing', reason: reason(what) };
  };
  // An outage counts once, and a single one is no rate.
  const rateAmong = (others: LoggedRun[]): number => {
    const spells = others.filter((run, index) => run.outcome && !others[index - 1]?.outcome).length;
    return Math.max(0, spells - 1) / Math.max(1, others.filter((run) => !run.outcome).length);
  };
  const earlier = runs.slice(0, runs.findLastIndex((run) => !run.outcome) + 1);
  const streak = runs.length - earlier.length;
  if (streak > 0 && (streak >= LONGEST_STREAK || rateAmong(earlier) ** streak <= BY_CHANCE))
    return finding(runs.at(-1)!, (what) => `the last ${streak === 1 ? 'run' : `${streak} runs`} ${what}`);

  const ranOut = (run?: LoggedRun): boolean => run?.outcome === 'timeout' || run?.outOfMemory === true;
  const lately = runs.slice(-RAN_OUT.among);
  const spells = lately.filter((run, index) => ranOut(run) && !ranOut(lately[index - 1]));
  if (spells.length >= RAN_OUT.spells && lately.slice(-RAN_OUT.oneAmong).some(ranOut)) {
    const count = lately.filter(ranOut).length;
    return finding(spells.at(-1)!, (what) => `${count} of the last ${lately.length} runs ${what}`);
  }

  for (const { period, tolerance, name } of RECURRING) {
    const latest = runs.filter((run) => run.time! > runs.at(-1)!.time! - period + tolerance);
    const nearest = (time: number): LoggedRun | undefined =>
      runs
        .filter((run) => Math.abs(run.time! - time) <= tolerance)
        .sort((one, other) => Math.abs(one.time! - time) - Math.abs(other.time! - time))[0];
    for (const run of latest.filter(({ outcome }) => outcome)) {
      const before = [1, 2].map((periods) => nearest(run.time! - periods * period));
      if (!before.every((other) => other?.outcome)) continue;
      const [from, to] = [runs.indexOf(before[0]!), runs.indexOf(run)];
      if (runs.slice(from, to).every(({ outcome }) => outcome)) continue;
      const others = runs.filter((other) => !isInPhase(other.time! - run.time!, { period, tolerance }));
      if (latest.length * rateAmong(others) ** 3 <= BY_CHANCE)
        return finding(run, (what) => `${what} at the same time of the ${name}, three ${name}s running`);
    }
  }
  return undefined;
}

function slower(state: JobState, now: number): Finding | undefined {
  const shift = state.model.shift;
  if (!shift || shift.ratio < SLOWER.ratio) return undefined;
  if (shift.runs > SLOWER.runs && now - (shift.since ?? -Infinity) > SLOWER.days * DAY_MS) return undefined;
  const { before, after, runs, cause, host } = shift;
  const why = {
    job: 'the job itself has changed',
    machine: `the machine${host === undefined ? '' : ` ${host}`} is slower or busier`,
    unknown: 'nothing measured tells whether the job or the machine is the cause',
  }[cause];
  const reason = `from ${formatDuration(before)} to ${formatDuration(after)}, for ${runs} runs; ${why}`;
  return { state: 'slower', reason, cause };
}

function nearLimit(runs: LoggedRun[]): Finding | undefined {
  const resources = [
    ['seconds', 'limitSeconds', 'time', formatDuration],
    ['peakMemory', 'memoryLimit', 'memory', formatBytes],
  ] as const;
  const finished = runs.filter((run) => !run.outcome).slice(-GROWN.among);
  for (const [used, given, name, format] of resources) {
    const limit = finished.at(-1)?.[given];
    if (limit === undefined) continue;
    // What happened under a lower limit has been dealt with.
    const held = finished.filter((run) => run[used] !== undefined && run[given]! >= limit);
    const shares = held.map((run) => run[used]! / run[given]!);
    const close = (among: number, least = CLOSE.share): number =>
      shares.slice(-among).filter((share) => share >= least).length;
    // File cache fills any memory limit, and a close one is what `recommend` gives, so there only growth tells.
    const isClose =
      name === 'time' &&
      (close(CLOSE.runs, CLOSE.inARow) === CLOSE.runs ||
        (close(CLOSE.among) >= CLOSE.runs && close(CLOSE.oneAmong) > 0));
    const same = held.filter((run) => run[given] === limit).map((run) => run[used]! / limit);
    const then = median(same.slice(0, same.length >> 1));
    const lately = same.slice(-CLOSE.runs);
    // Every one of the latest runs must show it, since noise alone lifts two in three too often.
    const hasGrown =
      same.length >= 2 * CLOSE.runs && Math.min(...lately) >= Math.max(GROWN.share, GROWN.ratio * then);
    if (!isClose && !hasGrown) continue;
    const share = formatPercent(Math.max(...shares.slice(-CLOSE.oneAmong)), 0);
    return {
      state: 'near-limit',
      reason: `runs take up to ${share} of their ${name} limit of ${format(limit)}`,
    };
  }
  return undefined;
}

// The runs that limits are drawn from: the latest, and of the older ones those that a limit must not forget.
import { crc32 } from 'node:zlib';
import { type Conditions, type RunUsage, succeeded, type Tuple } from '../../core/run.js';
import { DAY_MS } from './calendar.js';
import { coresItCouldUse } from './cores.js';

/** What is kept of a run. Its labels' values are hashed, so that its size does not depend on their length. */
export interface LoggedRun
  extends
    Pick<Tuple, 'seconds' | 'outcome' | 'time' | 'size' | 'labels' | 'limitSeconds'>,
    Omit<RunUsage, 'cpuTrace'> {
  /** The cores that one of its tasks could keep busy. */
  couldUse?: number;
}

/** It is plain JSON. */
export interface RunLog {
  /** How many runs were ever added. */
  added: number;
  /** Oldest first. */
  runs: LoggedRun[];
}

const LATEST_RUNS = 128;
const TRIM_EVERY = 64;
/** Each day's largest runs are kept for this long, by when a limit has ceased to cover them. */
const KEPT_DAYS = 130;
/** The largest runs with each combination of labels are kept for each period of this many days, up to a total. */
const KIND_DAYS = 30;
const KEPT_FOR_KINDS = 1024;

export function newRunLog(): RunLog {
  return { added: 0, runs: [] };
}

export function hashedLabels({ labels }: Conditions): Record<string, string> | undefined {
  const entries = Object.entries(labels ?? {}).sort(([one], [other]) => (one < other ? -1 : 1));
  if (entries.length === 0) return undefined;
  return Object.fromEntries(entries.map(([name, value]) => [name, crc32(value).toString(36)]));
}

export function loggedRun(run: Tuple): LoggedRun {
  const { seconds, time, size, limitSeconds } = run;
  const outcome = succeeded(run) ? undefined : run.outcome;
  const usage = { ...run.usage, cpuTrace: undefined };
  return { seconds, outcome, time, size, limitSeconds, labels: hashedLabels(run), ...usage };
}

/** O(1) on average. A log holds at most about 1,700 runs, and 130 to 200 of a nightly job without labels. */
export function addToLog(log: RunLog, run: Tuple): void {
  const logged = loggedRun(run);
  logged.couldUse = coresItCouldUse(logged, log.runs);
  log.runs.push(logged);
  if (++log.added % TRIM_EVERY === 0) log.runs = trimmed(log.runs);
}

function trimmed(runs: LoggedRun[]): LoggedRun[] {
  const dayOf = (run: LoggedRun): number => Math.floor((run.time ?? 0) / DAY_MS);
  const kindOf = (run: LoggedRun): string => Math.floor(dayOf(run) / KIND_DAYS) + JSON.stringify(run.labels);
  const today = dayOf(runs.at(-1)!);
  const recent = runs.filter((run) => Math.abs(today - dayOf(run)) < KEPT_DAYS);
  const largest = (among: LoggedRun[], keyOf: (run: LoggedRun) => unknown): LoggedRun[] => [
    ...firstOfEach(among.toSorted(by('seconds')), keyOf),
    ...firstOfEach(among.filter((run) => run.peakMemory).sort(by('peakMemory')), keyOf),
  ];
  const ofKinds = new Set(largest(runs, kindOf));
  const kept = new Set([
    ...runs.slice(-LATEST_RUNS),
    ...largest(recent, dayOf),
    // An ordinary run of each day shows that the peaks round it were peaks, and not a higher level.
    ...firstOfEach(recent, dayOf),
    ...runs.filter((run) => ofKinds.has(run)).slice(-KEPT_FOR_KINDS),
  ]);
  return runs.filter((run) => kept.has(run));
}

function by(field: 'seconds' | 'peakMemory'): (one: LoggedRun, other: LoggedRun) => number {
  return (one, other) => other[field]! - one[field]!;
}

function firstOfEach(runs: LoggedRun[], keyOf: (run: LoggedRun) => unknown): Iterable<LoggedRun> {
  return new Map(runs.toReversed().map((run) => [keyOf(run), run])).values();
}

import { type Conditions, succeeded, type Tuple } from '../../core/run.js';
import {
  explainedBy,
  groupBy,
  groupKey,
  labelNames,
  type Observation,
  relevantLabels,
  roundedLog,
} from './observations.js';

/** The log of a run's peak memory in bytes. */
export interface MemoryPeak extends Observation {
  /** The run was killed for lack of memory, so it needed more than this. */
  killed?: true;
}

/** What a job's latest runs used, oldest first. It is plain JSON. */
export interface UsageLog {
  memory: MemoryPeak[];
  /** The log of the mean number of busy cores. */
  cores: Observation[];
}

/** The runs that are like the one asked about. */
export interface SimilarRuns<T> {
  runs: T[];
  /** The labels that they share with it. */
  shared: string[];
  /** A label that matters and whose value none of them has. */
  unseen?: string;
}

const KEPT_PEAKS = 120;
const KEPT_CORES = 32;
/** Older runs are kept as well where a label's value would be left with fewer than this many. */
const KEPT_PER_VALUE = 4;
/** A label with more values than this in the log is taken for an identifier, whose old values will not return. */
const MOST_VALUES = 24;

export function addUsage(log: UsageLog, run: Tuple): void {
  const { peakMemory, cpuSeconds, outOfMemory } = run.usage ?? {};
  // A batch system samples memory, and may report none for a run that it killed quickly.
  if (outOfMemory)
    log.memory.push({ value: roundedLog(Math.max(1, peakMemory ?? 0)), ...explainedBy(run), killed: true });
  else if (!succeeded(run)) return;
  else {
    if (peakMemory) log.memory.push({ value: roundedLog(peakMemory), ...explainedBy(run) });
    if (cpuSeconds !== undefined)
      log.cores.push({ value: roundedLog(Math.max(0.1, cpuSeconds / run.seconds)), labels: run.labels });
  }
  log.memory = trimmed(log.memory, KEPT_PEAKS);
  log.cores = trimmed(log.cores, KEPT_CORES);
}

/** Trims in batches, so that adding a run costs O(1) on average. At most 1.5 × `kept` runs remain. */
function trimmed<T extends Observation>(runs: T[], kept: number): T[] {
  if (runs.length <= 1.5 * kept) return runs;
  const rare = new Set<T>();
  for (const name of labelNames(runs)) {
    const groups = groupBy(runs, (run) => groupKey(run, [name]));
    if (groups.size > MOST_VALUES) continue;
    for (const group of groups.values()) for (const run of group.slice(-KEPT_PER_VALUE)) rare.add(run);
  }
  const older = runs.slice(0, -kept).filter((run) => rare.has(run));
  return [...older.slice(-kept / 4), ...runs.slice(-kept)];
}

/** The runs that agree with `conditions` on as many of the labels that matter as any run does. */
export function similarRuns<T extends Observation>(
  all: T[],
  conditions: Conditions,
  names = relevantLabels(all),
): SimilarRuns<T> {
  const similar: SimilarRuns<T> = { runs: all, shared: [] };
  for (const name of names) {
    const key = groupKey(conditions, [name]);
    const runs = similar.runs.filter((run) => groupKey(run, [name]) === key);
    const given = conditions.labels !== undefined && Object.hasOwn(conditions.labels, name);
    if (runs.length > 0) similar.runs = runs;
    if (given && runs.length > 0) similar.shared.push(name);
    else if (given) similar.unseen ??= name;
  }
  return similar;
}

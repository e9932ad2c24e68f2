import { succeeded, type Tuple } from '../../core/run.js';
import { coresObserved } from './cores.js';
import { explainedBy, groupBy, groupKey, labelNames, type Observation, roundedLog } from './observations.js';

/** The log of a run's peak memory in bytes. */
export interface MemoryPeak extends Observation {
  /** The run was killed for lack of memory, so it needed more than this. */
  killed?: true;
}

/** What a job's latest runs used, oldest first. It is plain JSON. */
export interface UsageLog {
  memory: MemoryPeak[];
  /** The log of the number of cores that each run could keep busy. */
  cores: Observation[];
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
      log.cores.push(coresObserved(log.cores, cpuSeconds / run.seconds, run.labels));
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

import type { Conditions } from '../../core/run.js';
import { quantile } from '../../core/statistics.js';
import { groupBy, groupKey, labelNames, type Observation, roundedLog, similarRuns } from './observations.js';
import { describeRuns, type Limit } from './reasons.js';

/** Too few cores slow a run and do not kill it, so they cover most runs whatever the confidence. */
const QUANTILE = 0.9;
/** Helper threads take a single-threaded program a little over one core. */
const SPARE_CORE = 0.1;
/** By Amdahl's law, a job that is held to the mean number of cores it used keeps more than half of them busy. */
const BUSY_WHEN_HELD = 0.45;
/** A run of a few milliseconds can show any ratio of CPU time to elapsed time. */
const [LEAST_BUSY, MOST_BUSY] = [0.01, 1e6];

const levelOf = (runs: Observation[]): number =>
  Math.exp(
    quantile(
      runs.map((run) => run.value),
      QUANTILE,
    ),
  );

/**
 * The log of the cores that a run could keep busy. Given fewer cores, a job with a serial part uses fewer still, and
 * advice that followed it would spiral down. So a parallel run that may have been held counts as the runs before it.
 */
export function coresObserved(
  earlier: Observation[],
  busy: number,
  labels: Conditions['labels'],
): Observation {
  const isIdentifier = (name: string): boolean =>
    groupBy(earlier, (run) => groupKey(run, [name])).size > Math.max(2, earlier.length / 2);
  let cores = Math.min(Math.max(busy, LEAST_BUSY), MOST_BUSY);
  if (cores > 1 + SPARE_CORE) {
    const names = labelNames(earlier).filter((name) => !isIdentifier(name));
    const key = groupKey({ labels }, names);
    const alike = earlier.filter((run) => groupKey(run, names) === key);
    const level = alike.length > 0 ? levelOf(alike) : 0;
    if (cores >= BUSY_WHEN_HELD * level) cores = Math.max(cores, level);
  }
  return { value: roundedLog(cores), labels };
}

export function coresNeeded(observed: Observation[], conditions: Conditions): Limit | undefined {
  if (observed.length === 0) return undefined;
  const similar = similarRuns(observed, conditions);
  const busy = levelOf(similar.runs);
  return {
    amount: Math.max(1, Math.ceil(busy - SPARE_CORE)),
    reason: `it can keep ${busy.toFixed(1)} busy, going by ${describeRuns(similar)}`,
  };
}

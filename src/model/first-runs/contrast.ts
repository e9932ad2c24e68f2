import { mean, median } from '../../core/statistics.js';
import { type Query, valueAt } from '../default/labels/examples.js';
import type { NewValue } from '../default/labels/new-values.js';
import { sizeSlopeOf } from '../default/labels/size-slope.js';
import { differences, type Pool, type PooledRun } from './pool.js';

/** What a host or label value that is new to one job did to the log time of others. */
export interface Contrast {
  /** To add to the job's log time, and its standard deviation from job to job. */
  shift: number;
  deviation: number;
  jobs: number;
  runs: number;
}

/**
 * Compares each other job with itself: its runs with the new value against its most alike runs with a value that
 * `job` knows. How long those jobs take cancels out. Undefined if none has had both.
 */
export function contrastOf(pool: Pool, job: number, { label, value, known }: NewValue): Contrast | undefined {
  const column = pool.columns.findIndex(({ name }) => name === label);
  if (label !== undefined && column < 0) return undefined;
  const read = (run: Query): number => (label === undefined ? run.host : valueAt(run, column));
  const byJob = new Map<number, PooledRun[]>();
  for (const run of pool.runs) if (run.job !== job && read(run) === value) byJob.set(run.job, []);
  for (const run of pool.runs) byJob.get(run.job)?.push(run);

  const used = new Set<PooledRun>();
  const shifts = [...byJob.values()].flatMap((runs) => {
    const before = runs.filter((run) => known.has(read(run)));
    const pairs = runs.flatMap((to) =>
      read(to) === value ? before.map((from) => ({ from, to, apart: differences(from, to) })) : [],
    );
    if (pairs.length === 0) return [];
    const fewest = Math.min(...pairs.map(({ apart }) => apart));
    const slope = sizeSlopeOf(before, []);
    const closest = pairs.filter(({ apart }) => apart === fewest);
    for (const { from, to } of closest) used.add(from).add(to);
    return median(
      closest.map(({ from, to }) => {
        const larger = to.logSize === null || from.logSize === null ? 0 : to.logSize - from.logSize;
        return to.logSeconds - from.logSeconds - slope * larger + known.get(read(from))!;
      }),
    );
  });
  if (shifts.length === 0) return undefined;
  const shift = median(shifts);
  const deviation = Math.sqrt(mean(shifts.map((each) => (each - shift) ** 2)));
  return { shift, deviation, jobs: shifts.length, runs: used.size };
}

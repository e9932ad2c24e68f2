import { mean, median } from '../../core/statistics.js';
import type { NewValue } from '../default/explain.js';
import { HOST, type Row, valueAt } from '../default/table.js';
import { effectOfSize, fitSizeEffect } from '../size-effect.js';
import { differences, jobOf, type Pool } from './pool.js';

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
  const column =
    label === undefined ? HOST : HOST + 1 + pool.table.labels.findIndex(({ name }) => name === label);
  if (label !== undefined && column === HOST) return undefined;
  const read = (run: Row): number => valueAt(run, column);
  const byJob = new Map<number, Row[]>();
  for (const run of pool.table.rows) if (jobOf(run) !== job && read(run) === value) byJob.set(jobOf(run), []);
  for (const run of pool.table.rows) byJob.get(jobOf(run))?.push(run);

  const used = new Set<Row>();
  const shifts = [...byJob.values()].flatMap((runs) => {
    const before = runs.filter((run) => known.has(read(run)));
    const pairs = runs.flatMap((to) =>
      read(to) === value ? before.map((from) => ({ from, to, apart: differences(from, to) })) : [],
    );
    if (pairs.length === 0) return [];
    const fewest = Math.min(...pairs.map(({ apart }) => apart));
    const ofSize = fitSizeEffect(before.map(({ logSeconds, size }) => ({ value: logSeconds, size })));
    const levelOf = ({ logSeconds, size }: Row): number => logSeconds - effectOfSize(ofSize, size);
    const closest = pairs.filter(({ apart }) => apart === fewest);
    for (const { from, to } of closest) used.add(from).add(to);
    return median(closest.map(({ from, to }) => levelOf(to) - levelOf(from) + known.get(read(from))!));
  });
  if (shifts.length === 0) return undefined;
  const shift = median(shifts);
  const deviation = Math.sqrt(mean(shifts.map((each) => (each - shift) ** 2)));
  return { shift, deviation, jobs: shifts.length, runs: used.size };
}

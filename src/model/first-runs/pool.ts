import { CALIBRATION, type Calibration, newCalibration } from '../../core/calibrator.js';
import { type Check, checkCount, checkNonNegative } from '../../core/checks.js';
import { fields } from '../../core/shapes.js';
import { type Metric, METRIC, newMetric } from '../default/similarity.js';
import { newTable, type Query, type Row, TABLE, type Table, valueAt } from '../default/table.js';

/** Recent mean absolute errors in log time on jobs' first runs. */
export interface PriorErrors {
  /** Of other jobs' runs as a guide. */
  borrowed: number;
  /** Of the job's own few runs, when one had the same labels and when none had. */
  sameKind: number;
  otherKind: number;
}

/** A bounded sample of a store's labelled runs, and how well such runs have predicted other jobs. */
export interface Pool {
  /** Only their times, hosts, labels, sizes and limits are kept. */
  table: Table;
  /** How many of the runs learnt were among a job's first. */
  firstRuns: number;
  metric: Metric;
  calibration: Calibration;
  errors: PriorErrors;
}

export const POOL: Check<Pool> = fields({
  table: TABLE,
  firstRuns: checkCount,
  metric: METRIC,
  calibration: CALIBRATION,
  errors: fields({ borrowed: checkNonNegative, sameKind: checkNonNegative, otherKind: checkNonNegative }),
});

const MOST_RUNS = 2000;
const MOST_RUNS_PER_JOB = 12;

export function newPool(): Pool {
  const errors = { borrowed: 1, sameKind: 0.3, otherKind: 1 };
  return { table: newTable(), firstRuns: 0, metric: newMetric(), calibration: newCalibration(), errors };
}

/** A hash of the name of a pooled run's job. */
export function jobOf({ job }: Row): number {
  return job!;
}

/** Adds a run, beside the runs of its job that the pool has already. */
export function keepRun({ table }: Pool, row: Row, own: readonly Row[]): void {
  const { rows } = table;
  rows.push(row);
  table.learnt++;
  if (own.length >= MOST_RUNS_PER_JOB) rows.splice(rows.lastIndexOf(mostRedundant([...own, row])), 1);
  else if (rows.length > MOST_RUNS) rows.shift();
}

/** In how many of labels, host and limit two runs differ. */
export function differences(one: Query, other: Query): number {
  let count = Number(one.logLimit !== other.logLimit);
  for (let place = Math.max(one.values.length, other.values.length) - 1; place >= 0; place--)
    if (valueAt(one, place) !== valueAt(other, place)) count++;
  return count;
}

/** The oldest of the runs that are most like a later one. Dropping it keeps a job's sample varied. */
function mostRedundant(runs: readonly Row[]): Row {
  let [found, fewest] = [runs[0]!, Infinity];
  runs.forEach((run, index) => {
    for (let later = index + 1; later < runs.length && fewest > 0; later++) {
      const count = differences(run, runs[later]!);
      if (count < fewest) [found, fewest] = [run, count];
    }
  });
  return found;
}

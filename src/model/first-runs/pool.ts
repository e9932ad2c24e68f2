import { type Check, checkCount, checkFinite, checkNonNegative } from '../../core/checks.js';
import type { Tuple } from '../../core/run.js';
import { fields, list } from '../../core/shapes.js';
import {
  assignColumns,
  type Column,
  COLUMNS,
  type Example,
  EXAMPLE_FIELDS,
  hashOf,
  logSecondsOf,
  type Query,
  queryOf,
  valueAt,
} from '../default/labels/examples.js';
import { forgetColumn, type Metric, METRIC, newMetric } from '../default/labels/neighbours.js';
import { FEW_RUNS, newRecord, practise, type TrackRecord } from './lending.js';

/** A run of any job. */
export interface PooledRun extends Example {
  /** A hash of the job's name. */
  job: number;
}

/** A bounded sample of a store's labelled runs, and how well such runs have predicted other jobs. */
export interface Pool {
  /** Runs learnt, and how many of them were among a job's first. */
  learnt: number;
  firstRuns: number;
  columns: Column[];
  /** Oldest first. */
  runs: PooledRun[];
  metric: Metric;
  record: TrackRecord;
}

export const POOL: Check<Pool> = fields({
  learnt: checkCount,
  firstRuns: checkCount,
  columns: COLUMNS,
  runs: list(fields<PooledRun>({ ...EXAMPLE_FIELDS, job: checkCount })),
  metric: METRIC,
  record: fields({
    borrowed: checkNonNegative,
    sameKind: checkNonNegative,
    otherKind: checkNonNegative,
    stretch: checkFinite,
  }),
});

const MOST_RUNS = 2000;
const MOST_RUNS_PER_JOB = 12;
/** Practice costs a prediction, so after this many first runs only some are practised on. */
const ALWAYS_PRACTISED = 1000;
const PRACTISE_EVERY = 16;

export function newPool(): Pool {
  return { learnt: 0, firstRuns: 0, columns: [], runs: [], metric: newMetric(), record: newRecord() };
}

/** Learns the next labelled run of the store. The result depends on nothing but the runs and their order. */
export function addToPool(pool: Pool, name: string, run: Tuple): void {
  const logSeconds = logSecondsOf(run);
  if (logSeconds === undefined) return;
  const { runs } = pool;
  assignColumns(pool.columns, run, pool.learnt++, (column) => {
    for (const { values } of runs) if (column < values.length) values[column] = 0;
    forgetColumn(pool.metric, column);
  });
  const job = hashOf(name);
  const { values, host, logLimit, logSize, start } = queryOf(pool.columns, run);
  const added: PooledRun = { values, host, logLimit, logSize, start, logSeconds, job };
  const own = runs.filter((other) => other.job === job);
  if (
    own.length < FEW_RUNS &&
    (++pool.firstRuns <= ALWAYS_PRACTISED || pool.firstRuns % PRACTISE_EVERY === 0)
  )
    practise(pool, added, own);
  runs.push(added);
  if (own.length >= MOST_RUNS_PER_JOB) runs.splice(runs.lastIndexOf(mostRedundant([...own, added])), 1);
  else if (runs.length > MOST_RUNS) runs.shift();
}

/** In how many of labels, host and limit two runs differ. */
export function differences(a: Query, b: Query): number {
  let count = Number(a.host !== b.host) + Number(a.logLimit !== b.logLimit);
  for (let column = Math.max(a.values.length, b.values.length) - 1; column >= 0; column--)
    if (valueAt(a, column) !== valueAt(b, column)) count++;
  return count;
}

/** The oldest of the runs that are most like a later one. Dropping it keeps a job's sample varied. */
function mostRedundant(runs: readonly PooledRun[]): PooledRun {
  let [found, fewest] = [runs[0]!, Infinity];
  runs.forEach((run, index) => {
    for (let later = index + 1; later < runs.length && fewest > 0; later++) {
      const count = differences(run, runs[later]!);
      if (count < fewest) [found, fewest] = [run, count];
    }
  });
  return found;
}

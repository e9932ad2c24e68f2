// Predicts a job with few runs from the runs of other jobs that share its labels.
import { clamp, median } from '../../core/statistics.js';
import {
  between,
  HIGH,
  type LogQuantiles,
  logQuantilesAmong,
  logQuantilesOf,
  LOW,
  predictionOf,
  widened,
} from '../default/labels/distribution.js';
import { type Query, valueAt } from '../default/labels/examples.js';
import {
  type Neighbour,
  neighboursOf,
  type Priors,
  sharedColumns,
  trainMetric,
} from '../default/labels/neighbours.js';
import { MIDDLE, type Prediction } from '../prediction.js';
import type { Pool, PooledRun } from './pool.js';

/** A job with this many runs stands on its own. */
export const FEW_RUNS = 5;

/** Recent mean absolute errors in log time on jobs' first runs. */
export interface TrackRecord {
  /** Of other jobs' runs as a guide. */
  borrowed: number;
  /** Of the job's own few runs, when one had the same labels and when none had. */
  sameKind: number;
  otherKind: number;
  /** Log of a factor on the added spread, which is steered so that one run in ten falls outside the range. */
  stretch: number;
}

const PRIORS: Priors = {
  sameKind: 1.2,
  otherValue: -1,
  rank: -0.3,
  age: 0,
  mostRuns: 500,
  learningRate: 0.2,
};
/** Per log of how many of its job's runs ago, so that a busy job does not outvote the rest. */
const JOB_RANK = -0.5;
/** However alike the lenders are, the range reaches a factor of about 1.7 either way. */
const LEAST_DEVIATION = 0.3;
const ERROR_RATE = 0.05;
const [LEAST_ERROR, LARGEST_ERROR] = [0.05, 4];
const MISS_RATE = 0.1;
const STRETCH_STEP = 0.1;

export function newRecord(): TrackRecord {
  return { borrowed: 1, sameKind: 0.3, otherKind: 1, stretch: 0 };
}

interface Loan {
  neighbours: Neighbour<PooledRun>[];
  logs: LogQuantiles;
  jobs: number;
}

/** Undefined if no other job shares a label. A shared limit adds lenders, but is not enough. */
function loanFor({ runs, metric, record }: Pool, job: number, query: Query): Loan | undefined {
  const sharesLabel = (run: Query): boolean =>
    query.values.some((value, column) => value !== 0 && valueAt(run, column) === value);
  const sharesLimit = (run: Query): boolean => query.logLimit !== null && run.logLimit === query.logLimit;
  const lent = runs.filter((run) => run.job !== job && (sharesLabel(run) || sharesLimit(run)));
  if (!lent.some(sharesLabel)) return undefined;
  const ranks = new Map<number, number>();
  const neighbours = neighboursOf(query, lent, metric, PRIORS, ({ job }) => {
    const rank = (ranks.get(job) ?? 0) + 1;
    ranks.set(job, rank);
    return JOB_RANK * Math.log(rank);
  });
  const shares = new Map<number, number>();
  for (const { example, weight } of neighbours)
    shares.set(example.job, (shares.get(example.job) ?? 0) + weight);
  // Runs of one job are no independent witnesses, so the added spread falls with the number of jobs alone.
  let concentration = 0;
  for (const share of shares.values()) concentration += share * share;
  const deviation = record.borrowed * Math.sqrt(concentration) * Math.exp(record.stretch);
  const logs = widened(logQuantilesAmong(neighbours), Math.max(deviation, LEAST_DEVIATION));
  return { neighbours, logs, jobs: shares.size };
}

/** The job's own runs that agree with the query in every label that other runs share too. */
function ownOfSameKind(pool: Pool, own: readonly PooledRun[], query: Query): PooledRun[] {
  const columns = sharedColumns(query, pool.runs);
  return own.filter((run) => columns.every((column) => valueAt(run, column) === query.values[column]));
}

/** Predicts one of a job's first runs before the pool has it, and learns from the errors. */
export function practise(pool: Pool, run: PooledRun, own: readonly PooledRun[]): void {
  const { record } = pool;
  const truth = Math.min(run.logSeconds, run.logLimit ?? Infinity);
  const track = (guide: 'borrowed' | 'sameKind' | 'otherKind', log: number): void => {
    record[guide] += ERROR_RATE * (clamp(Math.abs(log - truth), LEAST_ERROR, LARGEST_ERROR) - record[guide]);
  };
  if (own.length > 0) {
    const alike = ownOfSameKind(pool, own, run);
    const logs = (alike.length > 0 ? alike : own).map(({ logSeconds }) => logSeconds);
    track(alike.length > 0 ? 'sameKind' : 'otherKind', median(logs));
  }
  const loan = loanFor(pool, run.job, run);
  if (!loan) return;
  track('borrowed', loan.logs[MIDDLE]!);
  const missed = truth < loan.logs[LOW]! || truth > loan.logs[HIGH]!;
  record.stretch = clamp(record.stretch + STRETCH_STEP * (Number(missed) - MISS_RATE), 0, 2);
  trainMetric(pool.metric, PRIORS, loan.neighbours, run, truth);
}

/** The job's `own` prediction, if it has one, and the other jobs', each weighted by the inverse of its variance. */
export function withLoan(pool: Pool, job: number, query: Query, own?: Prediction): Prediction | undefined {
  const loan = loanFor(pool, job, query);
  if (!loan) return own;
  const borrowed = { jobs: loan.jobs, runs: new Set(loan.neighbours.map(({ example }) => example)).size };
  if (!own) return predictionOf(loan.logs, 0).withBorrowed(borrowed);
  const { record } = pool;
  const ownLogs = logQuantilesOf(own);
  const ownRuns = pool.runs.filter((run) => run.job === job);
  const isFamiliar = ownRuns.length === 0 || ownOfSameKind(pool, ownRuns, query).length > 0;
  const ownVariance = (isFamiliar ? record.sameKind : record.otherKind) ** 2 / own.runs;
  // Where the job's own runs of this kind are far from the others', it is not like them.
  const apart = isFamiliar ? ownLogs[MIDDLE]! - loan.logs[MIDDLE]! : 0;
  const share = ownVariance / (ownVariance + record.borrowed ** 2 + apart ** 2);
  return predictionOf(between(ownLogs, loan.logs, share), own.runs).withBorrowed(borrowed);
}

// Predicts a job with few runs from the runs of other jobs that share its labels, by the default model's similarity.
import { addScore } from '../../core/calibrator.js';
import { WeightedDistribution } from '../../core/distribution.js';
import { type Conditions, succeeded, type Tuple } from '../../core/run.js';
import { clamp, median } from '../../core/statistics.js';
import {
  clockDistances,
  FIRST_INPUT_DISTANCE,
  FIRST_VALUE_DISTANCE,
  kindDistances,
} from '../default/distances.js';
import {
  type Distance,
  forgetDistance,
  logWeightsOf,
  toWeights,
  trainMetric,
} from '../default/similarity.js';
import { addColumns, hashOf, HOST, type Query, queryOf, type Row, rowOf, valueAt } from '../default/table.js';
import {
  calibrated,
  type LogQuantiles,
  logQuantilesAmong,
  logQuantilesOf,
  predictionOf,
  scoreIn,
  widened,
} from '../log-quantiles.js';
import { MIDDLE, type Prediction } from '../prediction.js';
import { jobOf, keepRun, type Pool, type PriorErrors } from './pool.js';

/** A job with this many runs stands on its own. */
export const FEW_RUNS = 5;

/** What other jobs' runs say of a run, and how they were weighted. */
interface Prior {
  distances: Distance[];
  places: number[];
  neighbours: WeightedDistribution;
  logs: LogQuantiles;
  borrowed: { jobs: number; runs: number };
}

/** One run of another job, as it was or in proportion to the limit or the size. */
interface Guess {
  row: Row;
  logSeconds: number;
  scaledBy: 'limit' | 'size' | undefined;
  /** The logs of how many of all runs, and of its own job's, ago it was. The latter keeps a busy job from outvoting the rest. */
  age: number;
  ageInJob: number;
}

/** Labels are all that is known of a new job, so they count for more than among a job's own runs. */
const KIND_STRENGTH = 1.4;
const AGE_MEASURES = 2;
const LEARNING_RATE = 0.2;
/** At most this many of the latest runs that share a label or the limit are compared. */
const MOST_COMPARED = 600;
/** However alike the other jobs are, the range reaches a factor of about 1.7 either way. */
const LEAST_DEVIATION = 0.3;
const ERROR_RATE = 0.05;
const ERRORS = { least: 0.05, most: 4 };
/** A run that timed out is taken to have needed this many times as long as it got. */
const TIMEOUT_FACTOR = 1.5;
/** Scoring costs a prediction, so after this many first runs only one in so many is scored. */
const ALWAYS_SCORED = 1000;
const SCORE_INTERVAL = 16;

/** Learns the next labelled run of the store. The result depends on nothing but the runs and their order. */
export function addToPool(pool: Pool, name: string, run: Tuple): void {
  if (!succeeded(run) && (run.outcome !== 'timeout' || run.seconds === 0)) return;
  const { table } = pool;
  for (const place of addColumns(table, { labels: run.labels }).values)
    forgetDistance(pool.metric, FIRST_VALUE_DISTANCE + place);
  const { time, host, labels, size, limitSeconds } = run;
  const query = { ...queryOf(table, { time, host, labels, size, limitSeconds }), readings: [] };
  const row = rowOf(
    query,
    table.learnt,
    succeeded(run) ? run.seconds : Math.min(TIMEOUT_FACTOR * run.seconds, Number.MAX_VALUE),
  );
  row.job = hashOf(name);
  const own = table.rows.filter(({ job }) => job === row.job);
  if (own.length < FEW_RUNS && (++pool.firstRuns <= ALWAYS_SCORED || pool.firstRuns % SCORE_INTERVAL === 0))
    scorePrior(pool, row, own);
  keepRun(pool, row, own);
}

/** The job's `own` prediction, if it has one, and the other jobs', each weighted by the inverse of its variance. */
export function withPrior(
  pool: Pool,
  job: number,
  conditions: Conditions,
  own?: Prediction,
): Prediction | undefined {
  const query = queryOf(pool.table, conditions);
  const prior = priorFor(pool, job, query);
  if (!prior) return own;
  // Scores may widen the range, but jobs to come need not be as alike as those so far.
  const logs = calibrated(prior.logs, pool.calibration).map((log, index) =>
    (index < MIDDLE ? Math.min : Math.max)(log, prior.logs[index]!),
  );
  if (!own) return predictionOf(logs, 0).withBorrowed(prior.borrowed);
  const { errors } = pool;
  const ownLogs = logQuantilesOf(own);
  const ownRuns = pool.table.rows.filter((row) => jobOf(row) === job);
  const isFamiliar = ownRuns.length === 0 || ownOfSameKind(pool, ownRuns, query).length > 0;
  const ownVariance = (isFamiliar ? errors.sameKind : errors.otherKind) ** 2 / own.runs;
  // Where the job's own runs of this kind are far from the others', it is not like them.
  const apart = isFamiliar ? ownLogs[MIDDLE]! - logs[MIDDLE]! : 0;
  const share = ownVariance / (ownVariance + errors.borrowed ** 2 + apart ** 2);
  const between = ownLogs.map((log, index) => log + share * (logs[index]! - log));
  return predictionOf(between, own.runs).withBorrowed(prior.borrowed);
}

/** Predicts one of a job's first runs before the pool has it, and learns from the errors. */
function scorePrior(pool: Pool, row: Row, own: readonly Row[]): void {
  const { errors } = pool;
  const truth = Math.min(row.logSeconds, row.logLimit ?? Infinity);
  const track = (guide: keyof PriorErrors, log: number): void => {
    errors[guide] += ERROR_RATE * (clamp(Math.abs(log - truth), ERRORS.least, ERRORS.most) - errors[guide]);
  };
  if (own.length > 0) {
    const alike = ownOfSameKind(pool, own, row);
    track(
      alike.length > 0 ? 'sameKind' : 'otherKind',
      median((alike.length > 0 ? alike : own).map(({ logSeconds }) => logSeconds)),
    );
  }
  const prior = priorFor(pool, jobOf(row), row);
  if (!prior) return;
  track('borrowed', prior.logs[MIDDLE]!);
  addScore(pool.calibration, scoreIn(prior.logs, truth));
  trainMetric(pool.metric, prior, truth, 1, LEARNING_RATE);
}

/** The job's own runs that agree with the query in every label whose value some run has had. */
function ownOfSameKind({ table }: Pool, own: readonly Row[], query: Query): Row[] {
  const places = [...query.values.keys()].filter(
    (place) => place !== HOST && table.rows.some((row) => valueAt(row, place) === query.values[place]),
  );
  return own.filter((row) => places.every((place) => valueAt(row, place) === query.values[place]));
}

/** Undefined if no other job shares a label. A shared limit adds runs, but is not enough. */
function priorFor({ table, metric, errors }: Pool, job: number, query: Query): Prior | undefined {
  const sharesLabel = (row: Row): boolean =>
    query.values.some((value, place) => place !== HOST && value !== 0 && valueAt(row, place) === value);
  const sharesLimit = (row: Row): boolean => query.logLimit !== undefined && row.logLimit === query.logLimit;
  const others = table.rows.filter((row) => jobOf(row) !== job && (sharesLabel(row) || sharesLimit(row)));
  if (!others.some(sharesLabel)) return undefined;
  const guesses = guessesFrom(others.slice(-MOST_COMPARED), query);
  const rows = guesses.map(({ row }) => row);
  const places = [...rows.keys()];
  const values = query.values.map((_, place) => rows.map((row) => valueAt(row, place)));
  // The first two are ages, whose weights are not learnt: the runs that end first are the short ones.
  const measures: [prior: number, read: (guess: Guess) => number][] = [
    [0.3, ({ age }) => age],
    [0.5, ({ ageInJob }) => ageInJob],
    [1, ({ row }) => Math.log1p(Math.abs(limitRatio(query, row)))],
    [1, ({ row }) => Math.log1p(Math.abs(sizeRatio(query, row)))],
    [0.5, ({ scaledBy }) => Number(scaledBy === 'limit')],
    [0.5, ({ scaledBy }) => Number(scaledBy === 'size')],
  ];
  const distances = [
    ...kindDistances({ rows, values, places }, query, [], KIND_STRENGTH),
    ...clockDistances({ rows, values, places }, query, false),
    ...measures.map(([prior, read], index) => ({
      id: FIRST_INPUT_DISTANCE + index,
      prior,
      isFixed: index < AGE_MEASURES,
      column: guesses.map(read),
      target: undefined,
    })),
  ];
  const logs = guesses.map(({ logSeconds }) => Math.min(logSeconds, query.logLimit ?? Infinity));
  const neighbours = new WeightedDistribution(logs, toWeights(logWeightsOf(metric, distances, places)));

  const used = neighbours.places.map((place) => rows[place]!);
  const shares = new Map<number, number>();
  used.forEach((row, index) =>
    shares.set(jobOf(row), (shares.get(jobOf(row)) ?? 0) + neighbours.weights[index]!),
  );
  // Runs of one job are no independent witnesses, so the added spread falls with the number of jobs alone.
  const deviation = Math.max(errors.borrowed * Math.hypot(...shares.values()), LEAST_DEVIATION);
  const borrowed = { jobs: shares.size, runs: new Set(used).size };
  return { distances, places, neighbours, logs: widened(logQuantilesAmong(neighbours), deviation), borrowed };
}

function limitRatio({ logLimit }: Query, row: Row): number {
  return logLimit === undefined || row.logLimit === undefined ? 0 : logLimit - row.logLimit;
}

function sizeRatio({ size }: Query, row: Row): number {
  return size && row.size ? Math.log(size) - Math.log(row.size) : 0;
}

/** Oldest first, as `rows` are. */
function guessesFrom(rows: readonly Row[], query: Query): Guess[] {
  const counts = new Map<number, number>();
  const guesses: Guess[] = [];
  rows.toReversed().forEach((row, back) => {
    const inJob = (counts.get(jobOf(row)) ?? 0) + 1;
    counts.set(jobOf(row), inJob);
    const guess = (shift: number, scaledBy?: Guess['scaledBy']): void => {
      guesses.push({
        row,
        logSeconds: row.logSeconds + shift,
        scaledBy,
        age: Math.log(back + 1),
        ageInJob: Math.log(inJob),
      });
    };
    guess(0);
    if (limitRatio(query, row) !== 0) guess(limitRatio(query, row), 'limit');
    if (sizeRatio(query, row) !== 0) guess(sizeRatio(query, row), 'size');
  });
  return guesses.reverse();
}

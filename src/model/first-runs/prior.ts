// Predicts a job with few runs from the runs of other jobs that share its labels, by the default model's similarity.
import { addScore, type Calibration, newCalibration } from '../../core/calibrator.js';
import { WeightedDistribution } from '../../core/distribution.js';
import { type Conditions, succeeded, type Tuple } from '../../core/run.js';
import { clamp, median } from '../../core/statistics.js';
import {
  type Distance,
  endDistance,
  kindDistances,
  logWeightsOf,
  type Metric,
  toWeights,
  trainMetric,
} from '../default/similarity.js';
import {
  addColumns,
  hashOf,
  HOST,
  newTable,
  overlaps,
  type Query,
  queryOf,
  type Row,
  rowOf,
  type Table,
  valueAt,
} from '../default/table.js';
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
import { differences } from './contrast.js';

/** A bounded sample of a store's labelled runs, and how well such runs have predicted other jobs. */
export interface Pool {
  /** Only their times, hosts, labels, sizes and limits are kept. */
  table: Table;
  /** How many of the runs learnt were among a job's first. */
  firstRuns: number;
  metric: Metric;
  calibration: Calibration;
  /**
   * Recent mean absolute errors in log time on jobs' first runs: of other jobs' runs as a guide, and of the job's own
   * few runs, when one had the same labels and when none had.
   */
  errors: { borrowed: number; sameKind: number; otherKind: number };
}

/** A job with this many runs stands on its own. */
export const FEW_RUNS = 5;

/** What other jobs' runs say of a run, and how they were weighted. */
interface Prior {
  distances: Distance[];
  neighbours: WeightedDistribution;
  logs: LogQuantiles;
  borrowed: { jobs: number; runs: number };
}

/** One run of another job, as it was or in proportion to one of `RATIOS`. */
interface Guess {
  row: Row;
  logSeconds: number;
  scaledBy: string | undefined;
  /** What its age takes off its log weight. Age among its own job's runs keeps a busy job from outvoting the rest. */
  age: number;
}

/** The log of how much larger the coming run is than another, by each measure. 0 where either lacks it. */
const RATIOS = {
  limit: (query: Query, row: Row): number => (query.logLimit ?? NaN) - (row.logLimit ?? NaN) || 0,
  size: ({ size }: Query, row: Row): number => (size && row.size ? Math.log(size) - Math.log(row.size) : 0),
};

/** What a unit of each further distance takes off a guess's log weight, before anything is learnt. */
const PRIORS = { age: 0.3, ageInJob: 0.5, ratio: 1, scaled: 0.5 };
const MOST_RUNS = 2000;
const MOST_RUNS_PER_JOB = 12;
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

export function newPool(): Pool {
  const errors = { borrowed: 1, sameKind: 0.3, otherKind: 1 };
  return { table: newTable(), firstRuns: 0, metric: {}, calibration: newCalibration(), errors };
}

/** Learns the next labelled run of the store. The result depends on nothing but the runs and their order. */
export function addToPool(pool: Pool, name: string, run: Tuple): void {
  if (!succeeded(run) && (run.outcome !== 'timeout' || run.seconds === 0)) return;
  const { table } = pool;
  for (const place of addColumns(table, { labels: run.labels }).values) delete pool.metric[`label ${place}`];
  const { time, host, labels, size, limitSeconds } = run;
  const query = { ...queryOf(table, { time, host, labels, size, limitSeconds }), readings: [] };
  const seconds = succeeded(run) ? run.seconds : Math.min(TIMEOUT_FACTOR * run.seconds, Number.MAX_VALUE);
  const row = rowOf(query, table.learnt++, seconds);
  row.job = hashOf(name);
  const own = table.rows.filter(({ job }) => job === row.job);
  if (own.length < FEW_RUNS) {
    pool.firstRuns++;
    const ended = own.filter((other) => !overlaps(other, row));
    if (pool.firstRuns <= ALWAYS_SCORED || pool.firstRuns % SCORE_INTERVAL === 0)
      scorePrior(pool, row, ended);
  }
  const { rows } = table;
  rows.push(row);
  if (own.length >= MOST_RUNS_PER_JOB) rows.splice(rows.lastIndexOf(mostRedundant([...own, row])), 1);
  else if (rows.length > MOST_RUNS) rows.shift();
}

/** The oldest of the runs that are most like a later one. Dropping it keeps a job's sample varied. */
function mostRedundant(runs: readonly Row[]): Row {
  const fewest = runs.map((run, index) =>
    Math.min(...runs.slice(index + 1).map((later) => differences(run, later))),
  );
  return runs[fewest.indexOf(Math.min(...fewest))]!;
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
  const ownRuns = pool.table.rows.filter((row) => row.job === job);
  const isFamiliar = ownRuns.length === 0 || ownOfSameKind(pool, ownRuns, query).length > 0;
  const ownError = isFamiliar ? errors.sameKind : errors.otherKind;
  const ownVariance = ownError ** 2 / own.runs;
  // Where the job's own runs of this kind are far from the others', it is not like them.
  const apart = isFamiliar ? ownLogs[MIDDLE]! - logs[MIDDLE]! : 0;
  const share = ownVariance / (ownVariance + errors.borrowed ** 2 + apart ** 2);
  const between = ownLogs.map((log, index) => log + share * (logs[index]! - log));
  // A few runs that agree do not show how far the next may be off, but other jobs' first runs have.
  return predictionOf(widened(between, ownError), own.runs).withBorrowed(prior.borrowed);
}

/** Predicts one of a job's first runs, given those of its `own` that had ended by its start, and learns from the errors. */
function scorePrior(pool: Pool, row: Row, own: readonly Row[]): void {
  const { errors } = pool;
  const truth = Math.min(row.logSeconds, row.logLimit ?? Infinity);
  const track = (guide: keyof typeof errors, log: number): void => {
    errors[guide] += ERROR_RATE * (clamp(Math.abs(log - truth), ERRORS.least, ERRORS.most) - errors[guide]);
  };
  if (own.length > 0) {
    const alike = ownOfSameKind(pool, own, row);
    const guides = alike.length > 0 ? alike : own;
    const plain = median(guides.map(({ logSeconds }) => logSeconds));
    const sized = median(guides.map((other) => other.logSeconds + RATIOS.size(row, other)));
    // A job's own model soon learns whether size matters, and has its own doubt until then.
    const nearer = Math.abs(sized - truth) < Math.abs(plain - truth) ? sized : plain;
    track(alike.length > 0 ? 'sameKind' : 'otherKind', nearer);
  }
  const prior = priorFor(pool, row.job!, row);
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
  const others = table.rows.filter((row) => row.job !== job && (sharesLabel(row) || sharesLimit(row)));
  if (!others.some(sharesLabel)) return undefined;
  const guesses = guessesFrom(others.slice(-MOST_COMPARED), query);
  const rows = guesses.map(({ row }) => row);
  const distances: Distance[] = [
    // The weight of age is not learnt: the runs that end first are the short ones.
    { name: 'age', prior: 1, isFixed: true, values: guesses.map(({ age }) => age) },
    ...kindDistances(rows, query),
    ...endDistance(rows, query),
  ];
  for (const [name, ratioOf] of Object.entries(RATIOS)) {
    const apart = rows.map((row) => Math.log1p(Math.abs(ratioOf(query, row))));
    const scaled = guesses.map(({ scaledBy }) => Number(scaledBy === name));
    distances.push({ name: `${name} ratio`, prior: PRIORS.ratio, values: apart });
    distances.push({ name: `by ${name}`, prior: PRIORS.scaled, values: scaled });
  }
  const logs = guesses.map(({ logSeconds }) => Math.min(logSeconds, query.logLimit ?? Infinity));
  const neighbours = new WeightedDistribution(logs, toWeights(logWeightsOf(metric, distances)));

  const used = neighbours.places.map((place) => rows[place]!);
  const shares = new Map<Row['job'], number>();
  used.forEach((row, index) => shares.set(row.job, (shares.get(row.job) ?? 0) + neighbours.weights[index]!));
  // Runs of one job are no independent witnesses, so the added spread falls with the number of jobs alone.
  const deviation = Math.max(errors.borrowed * Math.hypot(...shares.values()), LEAST_DEVIATION);
  const borrowed = { jobs: shares.size, runs: new Set(used).size };
  return { distances, neighbours, logs: widened(logQuantilesAmong(neighbours), deviation), borrowed };
}

/** Oldest first, as `rows` are. */
function guessesFrom(rows: readonly Row[], query: Query): Guess[] {
  const counts = new Map<Row['job'], number>();
  const guesses: Guess[] = [];
  rows.toReversed().forEach((row, back) => {
    counts.set(row.job, (counts.get(row.job) ?? 0) + 1);
    const age = PRIORS.age * Math.log(back + 1) + PRIORS.ageInJob * Math.log(counts.get(row.job)!);
    guesses.push({ row, logSeconds: row.logSeconds, scaledBy: undefined, age });
    for (const [scaledBy, ratioOf] of Object.entries(RATIOS)) {
      const ratio = ratioOf(query, row);
      if (ratio !== 0) guesses.push({ row, logSeconds: row.logSeconds + ratio, scaledBy, age });
    }
  });
  return guesses.reverse();
}

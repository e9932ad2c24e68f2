// All that a model knows: its state, and its table laid out in columns, which follow from the state and are quick to read.
import { CALIBRATION, newCalibration } from '../../core/calibrator.js';
import { checkCount, checkFinite, checkFlag, checkNonNegative, checkPositive } from '../../core/checks.js';
import { fields, list, nullable, optional, where } from '../../core/shapes.js';
import { clamp, filled } from '../../core/statistics.js';
import { FIRST_ERROR } from '../log-quantiles.js';
import { SHIFT } from '../shift.js';
import {
  CORES,
  effectOfReading,
  FIRST_READING,
  FIRST_SIGNAL_INPUT,
  FIT,
  inputsOf,
  levelOf,
  NEAR_SLOPES,
  type Precedent,
  slopePrior,
} from './inputs.js';
import { METRIC } from './similarity.js';
import { HOST, newTable, overtook, type Query, type Row, TABLE, type Table, valueAt } from './table.js';
import { TIMEOUT_STREAK } from './timeouts.js';
import { kindOf } from './work.js';

/** What is learnt from the errors of predictions. */
const TUNING = fields({
  metric: METRIC,
  /** The slopes by which a past run is moved to present conditions, as the belief of a Kalman filter. */
  slopes: fields({ mean: list(checkFinite), covariance: list(checkFinite) }),
  calibration: CALIBRATION,
  /** The running mean of the absolute error in log time, and how many errors are in it. */
  error: checkPositive,
  errors: checkCount,
});
export type Tuning = ReturnType<typeof TUNING>;

/** The latest lasting change. */
const LAST_CHANGE = fields({
  /** The runs that it is about: all, those on one host, or those of the same kind as one run. */
  scope: fields({ host: nullable(checkCount), kind: nullable(checkCount) }),
  /** The serial number of the first run that showed it. */
  serial: checkCount,
  /** The level of the runs that confirmed it. */
  level: checkFinite,
  /** What was added to the log time of the runs before it. */
  moved: checkFinite,
  shift: SHIFT,
  /** Whether it has lasted long enough to be told of. */
  reported: checkFlag,
});
export type LastChange = ReturnType<typeof LAST_CHANGE>;
export type Scope = LastChange['scope'];

/** Plain data, which JSON keeps exactly. */
export const STATE = where(
  fields({
    table: TABLE,
    /** Null before the first run. */
    fit: nullable(FIT),
    /** For a run that starts when all those learnt have ended. */
    tuning: TUNING,
    /** For one that starts beside runs whose time is already known, as in a replay of parallel tasks. */
    overlapTuning: nullable(TUNING),
    /** How many runs finished, how many timed out, and those that did since the last that finished. */
    finished: checkCount,
    timeouts: checkCount,
    streak: nullable(TIMEOUT_STREAK),
    change: nullable(LAST_CHANGE),
    /**
     * By how much the error on runs after a pause has exceeded the usual one, the share of that which is not yet known,
     * and the largest such excess on any run.
     */
    afterPause: fields({
      excess: checkFinite,
      unknown: checkNonNegative,
      worst: checkNonNegative,
      /** The first run of the latest batch: the level expected of it, its error, and what that added to the excess. */
      first: optional(fields({ expected: checkFinite, error: checkFinite, added: checkNonNegative })),
    }),
    /** Running errors with and without timed probes, on the same runs. */
    probeLosses: fields({ runs: checkCount, probed: checkNonNegative, unprobed: checkNonNegative }),
  }),
  'runs, fits and slopes that belong together',
  ({ table, fit, tuning, overlapTuning }) =>
    (fit === null) === (table.rows.length === 0) &&
    [tuning, overlapTuning ?? tuning].every(
      ({ slopes: { mean, covariance } }) =>
        mean.length === NEAR_SLOPES + FIRST_SIGNAL_INPUT + table.signals.length &&
        covariance.length === mean.length ** 2,
    ),
);
export type State = ReturnType<typeof STATE>;

interface Columns {
  /** 0, 1, 2…: the place of each row. */
  places: number[];
  /** The same in the order of the runs' starts. */
  byStart: number[];
  /** A column for each input, and the bounds of each. An unknown reading is NaN, and any other unknown input 0. */
  inputs: number[][];
  least: number[];
  most: number[];
  /** A column for the host and for each label. */
  values: number[][];
  /** Each row's log time at the usual size and of the usual kind; and that at the usual speed too. */
  levels: number[];
  steadyLevels: number[];
}

export type Knowledge = State & Columns;

/** A run further than this beyond the bounds of the others, in log time, is an outlier until the next one repeats it. */
const OUTLIER = 0.4;
/** After this many times the usual pause, the last runs count half. */
const HALF_FRESH_PAUSES = 50;
const NO_PRECEDENT = { last: 0, lastThree: 0, lastReadings: 0, logPause: 0, freshness: 0, suspected: [] };

export function newState(): State {
  const table = newTable();
  const slopes = { mean: [], covariance: [] };
  for (let slope = 0; slope < NEAR_SLOPES + FIRST_SIGNAL_INPUT; slope++) resetSlope(table, slopes, slope);
  return {
    table,
    fit: null,
    tuning: { metric: {}, slopes, calibration: newCalibration(), error: FIRST_ERROR, errors: 0 },
    overlapTuning: null,
    finished: 0,
    timeouts: 0,
    streak: null,
    change: null,
    afterPause: { excess: 0, unknown: 1, worst: 0, first: undefined },
    probeLosses: { runs: 0, probed: 0, unprobed: 0 },
  };
}

/** Forgets one slope, or adds one just past the end. */
export function resetSlope(table: Table, slopes: Tuning['slopes'], index: number): void {
  const { slope, variance } = slopePrior(table, index);
  const old = slopes.mean.length;
  slopes.mean[index] = slope;
  const size = slopes.mean.length;
  slopes.covariance = Array.from({ length: size * size }, (_, cell) => {
    const row = Math.floor(cell / size);
    const column = cell % size;
    if (row !== index && column !== index) return slopes.covariance[row * old + column]!;
    return row === column ? variance : 0;
  });
}

/** Gives a state its columns. To be called again when the fit, the table's columns or any row has changed. */
export function layOut(state: State): Knowledge {
  const { rows, labels, signals } = state.table;
  const inputs = Array.from({ length: FIRST_SIGNAL_INPUT + signals.length }, () => filled(0));
  const knowledge = Object.assign<State, Columns>(state, {
    places: [],
    byStart: [],
    inputs,
    least: inputs.map(() => Infinity),
    most: inputs.map(() => -Infinity),
    values: Array.from({ length: 1 + labels.length }, () => []),
    levels: filled(0),
    steadyLevels: filled(0),
  });
  for (const row of rows) addToColumns(knowledge, row);
  return knowledge;
}

/** For the row that was added to the table last. */
export function addToColumns(knowledge: Knowledge, row: Row): void {
  const { table, places, byStart, least, most } = knowledge;
  const fit = knowledge.fit!;
  const inputs = inputsOf(table, fit, row, precedentOf(knowledge, places, row));
  let speed = inputs[CORES]! || 0;
  for (let place = 0; place < inputs.length; place++) {
    const input = inputs[place]! || 0;
    knowledge.inputs[place]!.push(place < FIRST_READING ? input : inputs[place]!);
    if (input < least[place]!) least[place] = input;
    if (input > most[place]!) most[place] = input;
    if (
      place >= FIRST_READING &&
      (place < FIRST_SIGNAL_INPUT || fit.speed.signals[place - FIRST_SIGNAL_INPUT]?.isOwn)
    )
      speed += effectOfReading(fit, place - FIRST_READING, input);
  }
  knowledge.values.forEach((column, place) => column.push(valueAt(row, place)));
  const level = levelOf(fit, row);
  byStart.splice(byStart.findLastIndex((place) => !overtook(table.rows[place]!, row)) + 1, 0, places.length);
  places.push(places.length);
  knowledge.levels.push(level);
  knowledge.steadyLevels.push(level - speed);
}

/** Among `places`, the last `count` at which a column has a value, newest first. */
export function lastWith(
  column: readonly number[],
  value: number,
  places: readonly number[],
  count: number,
): number[] {
  const found: number[] = [];
  for (let index = places.length - 1; index >= 0 && found.length < count; index--)
    if (column[places[index]!] === value) found.push(places[index]!);
  return found;
}

/** The log of the seconds from one run's start to another's. Undefined if either is unknown. */
export function logPauseBetween({ time }: Query, other: Query): number | undefined {
  return time === undefined || other.time === undefined ? undefined : Math.log1p(Math.abs(other.time - time));
}

/** What the last of the rows at `places` say of the coming run: those on its host, if it has had any. */
export function precedentOf(knowledge: Knowledge, places: readonly number[], query: Query): Precedent {
  if (places.length === 0) return NO_PRECEDENT;
  const { table, values, levels, steadyLevels } = knowledge;
  const fit = knowledge.fit!;
  const logPauseSince = (place: number): number =>
    (logPauseBetween(table.rows[place]!, query) ?? fit.logPause) - fit.logPause;
  const own = lastWith(values[HOST]!, query.values[HOST]!, places, 3);
  // Another host's speed says nothing of this one's.
  const before = own.length > 0 ? own : places.slice(-3).reverse();
  const column = own.length > 0 ? levels : steadyLevels;
  const place = before[0]!;
  const last = column[place]!;
  const second = column[before[1]!] ?? fit.level;
  const third = column[before[2]!] ?? fit.level;
  const side = (level: number): number =>
    Number(level > fit.most + OUTLIER) - Number(level < fit.least - OUTLIER);
  const isOutlier = side(last) !== 0;
  const middle = clamp(last, Math.min(second, third), Math.max(second, third));
  const lastThree = side(middle) !== 0 && side(third) === 0 ? third : middle;
  return {
    last: isOutlier ? lastThree : last,
    lastThree,
    lastReadings: last - steadyLevels[place]!,
    logPause: logPauseSince(places.at(-1)!),
    freshness: 1 / (1 + Math.exp(logPauseSince(place)) / HALF_FRESH_PAUSES),
    suspected:
      isOutlier && side(second) === side(last) && !table.rows[place]!.timedOut ? before.slice(0, 2) : [],
  };
}

export function isInScope({ fit }: State, { host, kind }: Scope, query: Query): boolean {
  return (
    (host === null || host === valueAt(query, HOST)) &&
    (kind === null || kind === kindOf(fit!.work.terms, query))
  );
}

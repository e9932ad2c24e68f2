// The table of runs: conditions turned into numbers, and the rule by which old runs are dropped.
import { crc32 } from 'node:zlib';
import { type Check, checkCount, checkFinite, checkNonNegative, checkText } from '../../core/checks.js';
import { type Conditions, PROBE_KINDS } from '../../core/run.js';
import { fields, list, nullable, optional, where } from '../../core/shapes.js';

/** A run's conditions as numbers. What is unknown is left out. */
export interface Query {
  /** The start, in epoch seconds. */
  time?: number | undefined;
  size?: number | undefined;
  logLimit?: number | undefined;
  /** Hashes of the execution's name and of the probe's method. */
  execution?: number | undefined;
  method?: number | undefined;
  /** Hashes of the host's name and then of each label's value, in the order of the table's labels. 0 for none. */
  values: number[];
  /** The logs of the probe times, and then each signal, in the order of the table's signals. A signal is kept as its
   * `Math.asinh`, which is linear near zero, where shares live, and logarithmic for counts and bytes.
   */
  readings: (number | null)[];
}

/** A run that has ended. */
export interface Row extends Query {
  /** How many runs were learnt before it. */
  serial: number;
  /** The log of the seconds that it would take today: a lasting change moves the runs from before it. */
  logSeconds: number;
  /** The same for its CPU seconds. */
  logCpuSeconds?: number | undefined;
  /** The seconds that it really ran, and how many cores it kept busy on average. */
  seconds: number;
  busyCores?: number | undefined;
  /** Present if it timed out, when `logSeconds` is a guess. */
  timedOut?: number | undefined;
  /** A hash of its job's name, in a table of several jobs' runs. */
  job?: number | undefined;
  /** What was known of the runs just before it; see `precedentOf`. */
  precedent: number[];
}

/** A label or signal, and the serial number of the last run that had it. */
interface Column {
  name: string;
  lastUsed: number;
}

export interface Table {
  /** How many runs it has been given. */
  learnt: number;
  labels: Column[];
  signals: Column[];
  /** Oldest first. */
  rows: Row[];
}

/** The place of the host among a query's values. */
export const HOST = 0;
export const MOST_SIGNALS = 24;
const MOST_LABELS = 64;
/** The latest runs are all kept. An older one is kept while few later runs share one of its values. */
export const RECENT_ROWS = 128;
const MOST_ROWS = 1280;
/** A value is rare while at most this many runs have it. */
export const RARE = 4;

const COLUMNS = (most: number): Check<Column[]> =>
  where(
    list(fields({ name: checkText, lastUsed: checkCount })),
    `at most ${most}`,
    ({ length }) => length <= most,
  );

export const TABLE: Check<Table> = fields({
  learnt: checkCount,
  labels: COLUMNS(MOST_LABELS),
  signals: COLUMNS(MOST_SIGNALS),
  rows: list(
    fields<Row>({
      time: optional(checkFinite),
      size: optional(checkNonNegative),
      logLimit: optional(checkFinite),
      execution: optional(checkCount),
      method: optional(checkCount),
      values: list(checkFinite),
      readings: list(nullable(checkFinite)),
      serial: checkCount,
      logSeconds: checkFinite,
      logCpuSeconds: optional(checkFinite),
      seconds: checkNonNegative,
      busyCores: optional(checkNonNegative),
      timedOut: optional(checkCount),
      job: optional(checkCount),
      precedent: list(checkFinite),
    }),
  ),
});

export function newTable(): Table {
  return { learnt: 0, labels: [], signals: [], rows: [] };
}

/** Never zero, and small enough for the engine to keep as an integer. */
export function hashOf(text: string): number {
  return (crc32(text) >>> 2) + 1;
}

/** Five decimals of a log lose nothing that matters and keep snapshots short. Adding 0 turns −0 into 0, as JSON does. */
export function rounded(log: number): number {
  return Math.round(log * 1e5) / 1e5 + 0;
}

export function valueAt({ values }: Query, column: number): number {
  return column < values.length ? values[column]! : 0;
}

export function hasLabels({ labels }: Conditions): boolean {
  return labels !== undefined && Object.keys(labels).length > 0;
}

/** Labels and signals that the table has no column for are left out. */
export function queryOf(table: Table, conditions: Conditions): Query {
  const { time, size, limitSeconds, execution, host, probe, labels = {}, signals = {} } = conditions;
  const values = [host === undefined ? 0 : hashOf(host)];
  for (const { name } of table.labels) values.push(Object.hasOwn(labels, name) ? hashOf(labels[name]!) : 0);
  const readings = PROBE_KINDS.map((kind) =>
    probe?.[kind] === undefined ? null : rounded(Math.log(probe[kind])),
  );
  const isProbed = readings.some((reading) => reading !== null);
  for (const { name } of table.signals)
    readings.push(Object.hasOwn(signals, name) ? Math.asinh(signals[name]!) + 0 : null);
  return {
    time: time === undefined ? undefined : time / 1000 + 0,
    size: size === undefined ? undefined : size + 0,
    logLimit: limitSeconds === undefined ? undefined : rounded(Math.log(limitSeconds)),
    execution: execution === undefined ? undefined : hashOf(execution),
    method: isProbed ? hashOf(probe?.method ?? '') : undefined,
    values,
    readings,
  };
}

/** The tasks of one execution count as started together, since all are predicted before any has ended. */
export function startedTogether({ time, execution }: Query, other: Query): boolean {
  return (
    (time !== undefined && time === other.time) || (execution !== undefined && execution === other.execution)
  );
}

/** Whether `row` had not ended when the query started. Times are often given in whole seconds. */
export function overlaps(row: Row, query: Query): boolean {
  return startedTogether(row, query) || (row.time ?? NaN) + row.seconds > (query.time ?? NaN) + 1;
}

export function isSameQuery(one: Query, other: Query): boolean {
  return (
    one.time === other.time &&
    one.size === other.size &&
    one.logLimit === other.logLimit &&
    one.execution === other.execution &&
    one.method === other.method &&
    one.values.every((value, place) => value === other.values[place]) &&
    one.readings.every((reading, place) => reading === other.readings[place])
  );
}

/** A run with nothing but its conditions and its time. Every row has the same fields, which keeps reading them quick. */
export function rowOf(query: Query, serial: number, seconds: number): Row {
  const { time, size, logLimit, execution, method, values, readings } = query;
  const logSeconds = rounded(Math.log(seconds));
  const [logCpuSeconds, busyCores, timedOut, job] = [undefined, undefined, undefined, undefined];
  return {
    time,
    size,
    logLimit,
    execution,
    method,
    values,
    readings,
    serial,
    logSeconds,
    logCpuSeconds,
    seconds,
    busyCores,
    timedOut,
    job,
    precedent: [],
  };
}

/**
 * Gives each of a run's labels and signals a column. When all are taken, the one unused for longest is emptied and given
 * away. Returns the places of the new columns among the values and among the readings.
 */
export function addColumns(
  table: Table,
  { labels, signals }: Conditions,
): { values: number[]; readings: number[] } {
  const values = place(table.labels, labels, MOST_LABELS, table.learnt).map((index) => HOST + 1 + index);
  const readings = place(table.signals, signals, MOST_SIGNALS, table.learnt).map(
    (index) => PROBE_KINDS.length + index,
  );
  for (const at of values) for (const row of table.rows) if (at < row.values.length) row.values[at] = 0;
  for (const at of readings)
    for (const row of table.rows) if (at < row.readings.length) row.readings[at] = null;
  return { values, readings };
}

function place(columns: Column[], given: object | undefined, most: number, serial: number): number[] {
  if (!given) return [];
  let unplaced = Object.keys(given).length;
  for (const column of columns) {
    if (!Object.hasOwn(given, column.name)) continue;
    column.lastUsed = serial;
    unplaced--;
  }
  if (unplaced === 0) return [];
  // Sorted, so that the order in which a caller writes them makes no difference.
  const names = Object.keys(given).filter((name) => !columns.some((column) => column.name === name));
  return names.sort().flatMap((name) => {
    const oldest = Math.min(...columns.map(({ lastUsed }) => lastUsed));
    if (columns.length === most && oldest === serial) return [];
    const index =
      columns.length < most ? columns.length : columns.findIndex(({ lastUsed }) => lastUsed === oldest);
    columns[index] = { name, lastUsed: serial };
    return index;
  });
}

/** Drops old runs, but for those that `isWanted` and the last few with each value of `columns`. */
export function dropOldRows(table: Table, columns: readonly number[], isWanted: (row: Row) => boolean): void {
  if (table.rows.length <= RECENT_ROWS) return;
  const counts = columns.map(() => new Map<number, number>());
  const kept = table.rows.toReversed().filter((row, age) => {
    const rare = columns.filter((column, index) => (counts[index]!.get(valueAt(row, column)) ?? 0) < RARE);
    if (age >= RECENT_ROWS && rare.length === 0 && !isWanted(row)) return false;
    columns.forEach((column, index) => {
      const value = valueAt(row, column);
      counts[index]!.set(value, (counts[index]!.get(value) ?? 0) + 1);
    });
    return true;
  });
  table.rows = kept.slice(0, MOST_ROWS).reverse();
}

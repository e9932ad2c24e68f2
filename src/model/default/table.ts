// The table of runs: conditions turned into numbers, and the rule by which old runs are dropped.
import { crc32 } from 'node:zlib';
import { checkCount, checkFinite, checkFlag, checkNonNegative, checkText } from '../../core/checks.js';
import { type Conditions, PROBE_KINDS } from '../../core/run.js';
import { fields, list, nullable, optional } from '../../core/shapes.js';

/** A run that has ended, as numbers. What is unknown is undefined. */
const ROW = fields({
  /** The start, in epoch seconds. */
  time: optional(checkFinite),
  size: optional(checkNonNegative),
  logLimit: optional(checkFinite),
  /** Hashes of the execution's name and of the probe's method. */
  execution: optional(checkCount),
  method: optional(checkCount),
  /** Hashes of the host's name and then of each label's value, in the order of the table's labels. 0 for none. */
  values: list(checkFinite),
  /**
   * The logs of the probe times, and then each signal, in the order of the table's signals. A signal is kept as its
   * `Math.asinh`, which is linear near zero, where shares live, and logarithmic for counts and bytes.
   */
  readings: list(nullable(checkFinite)),
  /** How many runs were learnt before it. */
  serial: checkCount,
  /** The log of the seconds that it would take today: a lasting change moves the runs from before it. */
  logSeconds: checkFinite,
  /** What it really took. If it timed out, `logSeconds` is a guess. */
  seconds: checkNonNegative,
  cpuSeconds: optional(checkNonNegative),
  timedOut: optional(checkFlag),
  /** A hash of its job's name, in a table of several jobs' runs. */
  job: optional(checkCount),
});
export type Row = ReturnType<typeof ROW>;

/** What is known of a run before it starts. */
export type Query = Omit<Row, 'serial' | 'logSeconds' | 'seconds' | 'cpuSeconds' | 'timedOut' | 'job'>;

/** A label or signal, and the serial number of the last run that had it. */
const COLUMN = fields({ name: checkText, lastUsed: checkCount });

/** `learnt` is how many runs it has been given. Its rows are oldest first. */
export const TABLE = fields({
  learnt: checkCount,
  labels: list(COLUMN),
  signals: list(COLUMN),
  rows: list(ROW),
});
export type Table = ReturnType<typeof TABLE>;

/** The place of the host among a query's values. */
export const HOST = 0;
const MOST_SIGNALS = 24;
const MOST_LABELS = 64;
/** The latest runs are all kept. An older one is kept while few later runs share one of its values. */
export const RECENT_ROWS = 128;
const MOST_ROWS = 1280;
/** A value is rare while at most this many runs have it. */
export const RARE = 4;
/** Multiples of this are spread evenly over the 32-bit integers. */
const GOLDEN = 0x9e3779b9;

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

/**
 * Whether `other` started after `row` and ended before it. Runs that started at one instant end in the order of their
 * length, so they are taken to have started in a shuffled order.
 */
export function overtook(other: Row, row: Row): boolean {
  const later = other.time! - row.time!;
  const shuffled = Math.imul(other.serial, GOLDEN) > Math.imul(row.serial, GOLDEN);
  return (later > 0 || (later === 0 && shuffled)) && later + other.seconds <= row.seconds + 1;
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

/** Every row has the same fields, which keeps reading them quick. */
export function rowOf(query: Query, serial: number, seconds: number): Row {
  const logSeconds = rounded(Math.log(seconds));
  return {
    serial,
    logSeconds,
    seconds,
    cpuSeconds: undefined,
    timedOut: undefined,
    job: undefined,
    ...query,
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

function place(columns: Table['labels'], given: object = {}, most: number, serial: number): number[] {
  for (const column of columns) if (Object.hasOwn(given, column.name)) column.lastUsed = serial;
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

/** 0, 1, 2…: the places of the host and the labels among a query's values. */
export function valuePlaces({ labels }: Table): number[] {
  return Array.from({ length: 1 + labels.length }, (_, place) => place);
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

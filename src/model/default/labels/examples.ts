import { crc32 } from 'node:zlib';
import { type Check, checkCount, checkFinite, checkText } from '../../../core/checks.js';
import { type Conditions, succeeded, type Tuple } from '../../../core/run.js';
import { type FieldChecks, fields, list, nullable } from '../../../core/shapes.js';

/** A label's name, and the number of the last run that had it. */
export interface Column {
  name: string;
  lastUsed: number;
}

/** A run's conditions as numbers. What is unknown is null. */
export interface Query {
  /** A hash of the label's value for each column. Zero, or no entry, where the run lacks that label. */
  values: number[];
  /** A hash of the host's name, or zero. */
  host: number;
  logLimit: number | null;
  logSize: number | null;
  /** The start, in whole epoch seconds. */
  start: number | null;
}

/** A finished run as it is remembered. Its size does not depend on the length of its labels. */
export interface Example extends Query {
  logSeconds: number;
}

export const COLUMNS: Check<Column[]> = list(fields({ name: checkText, lastUsed: checkCount }));

export const EXAMPLE_FIELDS: FieldChecks<Example> = {
  values: list(checkFinite),
  host: checkCount,
  logLimit: nullable(checkFinite),
  logSize: nullable(checkFinite),
  start: nullable(checkFinite),
  logSeconds: checkFinite,
};

/** As many as one run may have labels. */
const MOST_COLUMNS = 64;
/** A run that timed out is taken to have needed this many times as long as it got. */
const TIMEOUT_FACTOR = 1.5;

export function hasLabels({ labels }: Conditions): boolean {
  return labels !== undefined && Object.keys(labels).length > 0;
}

/** Never zero, and small enough for the engine to keep as an integer. */
export function hashOf(text: string): number {
  return (crc32(text) >>> 2) + 1;
}

/** Four decimals of a log are a hundredth of a percent, and keep snapshots short. */
export const ROUNDING = 1e-4;

export function rounded(value: number): number {
  return Math.round(value * 1e4) / 1e4 + 0;
}

/** Labels that have no column are left out. */
export function queryOf(columns: readonly Column[], conditions: Conditions): Query {
  const { labels = {}, host, limitSeconds, size, time } = conditions;
  return {
    values: columns.map(({ name }) => {
      const value = Object.hasOwn(labels, name) ? labels[name] : undefined;
      return value === undefined ? 0 : hashOf(value);
    }),
    host: host === undefined ? 0 : hashOf(host),
    logLimit: limitSeconds === undefined ? null : rounded(Math.log(limitSeconds)),
    logSize: size ? rounded(Math.log(size)) : null,
    start: time === undefined ? null : Math.round(time / 1000) + 0,
  };
}

/**
 * Gives each label of run number `serial` a column. When all are taken, the one unused for longest is given
 * away, and `onReuse` must forget what was known of it.
 */
export function assignColumns(
  columns: Column[],
  { labels = {} }: Conditions,
  serial: number,
  onReuse: (column: number) => void,
): void {
  const unplaced = new Set(Object.keys(labels));
  for (const column of columns) if (unplaced.delete(column.name)) column.lastUsed = serial;
  // Sorted, so that the order in which a caller writes labels makes no difference.
  for (const name of [...unplaced].sort()) {
    let index = columns.length;
    if (index === MOST_COLUMNS) {
      const oldest = Math.min(...columns.map(({ lastUsed }) => lastUsed));
      index = columns.findIndex(({ lastUsed }) => lastUsed === oldest);
      onReuse(index);
    }
    columns[index] = { name, lastUsed: serial };
  }
}

export function valueAt({ values }: Query, column: number): number {
  return column < values.length ? values[column]! : 0;
}

/** Undefined for a run that says nothing of how long the job takes. */
export function logSecondsOf(run: Tuple): number | undefined {
  if (succeeded(run)) return rounded(Math.log(run.seconds));
  if (run.outcome !== 'timeout' || run.seconds === 0) return undefined;
  return rounded(Math.log(run.seconds) + Math.log(TIMEOUT_FACTOR));
}

export function isSameQuery(a: Query, b: Query): boolean {
  return (
    a.start === b.start &&
    a.logLimit === b.logLimit &&
    a.logSize === b.logSize &&
    a.values.every((value, column) => value === b.values[column])
  );
}

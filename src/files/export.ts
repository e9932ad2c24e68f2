import { attempt } from '../core/errors.js';
import { printableJson } from '../core/format.js';
import { type Tuple, TUPLE_FIELDS } from '../core/run.js';
import type { StoredRun } from '../store/types.js';

export const RUN_FORMAT = 'forerun-run';
export const RUN_VERSION = 1;

/** Gives the same runs each time it is called, possibly followed by newer ones. */
export type RunSource = () => AsyncIterable<StoredRun> | Iterable<StoredRun>;

/** A field of a run, and the key within it if it is an object. */
export type FieldPath = [field: keyof Tuple, key?: string];

const FIELDS = Object.keys(TUPLE_FIELDS) as (keyof Tuple)[];
/** Fields whose keys are the user's have columns such as `signal:NAME`. */
const PREFIXES: Partial<Record<keyof Tuple, string>> = {
  signals: 'signal',
  labels: 'label',
  beside: 'beside',
};
/** Every CSV export starts with these columns, in this order. The others follow if some run has a value for them. */
const FIRST_COLUMNS = [
  ...'job id time host seconds outcome size probe_cpu probe_memory probe_disk probe_method'.split(' '),
  ...'seconds low high mean runs quantiles swings_mean swings_spread swings_runs'
    .split(' ')
    .map((name) => `predicted_${name}`),
];

const YEAR_10000 = 253_402_300_800_000;

/** ISO 8601 wherever that is exact. */
function timeText(time: number): string {
  return Number.isInteger(time) && time >= 0 && time < YEAR_10000
    ? new Date(time).toISOString()
    : `${time} ms`;
}

/**
 * A spreadsheet runs a cell that starts with `=`, `+`, `-` or `@`, also in full width or after white space. An
 * apostrophe disarms it. Text that starts with one gets another, so that exactly one can always be taken off,
 * and so does text that ends in white space, so that all other text can be trimmed, and empty text. Text that a
 * terminal would obey follows its apostrophe as a JSON string.
 */
function guardText(text: string): string {
  if (/[^\P{Cc}\t\n]|\p{Cs}/u.test(text)) return `'${printableJson(text)}`;
  return /^[=+\-@＝＋－＠'\s]|\s$|^$/.test(text) ? `'${text}` : text;
}

export function unguardText(text: string): string {
  return text.startsWith("'") ? unquoted(text.slice(1)) : text.trim();
}

/** The content of a JSON string, and any other text as it is. */
function unquoted(text: string): string {
  return /^".*"$/s.test(text) ? (attempt(() => JSON.parse(text) as string) ?? text) : text;
}

export function snakeCase(name: string): string {
  return name.replace(/(?<=[a-z])(?=[A-Z])|[\s.-]+/g, '_').toLowerCase();
}

export function camelCase(name: string): string {
  return name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase());
}

/** A name that a header could not hold exactly is written as a JSON string. */
function columnName(field: string, key: string): string {
  const prefix = PREFIXES[field as keyof Tuple];
  if (prefix === undefined) return `${field}_${snakeCase(key)}`;
  return `${prefix}:${/^["\s]|\s$|[\p{Cc}\p{Cs}]/u.test(key) ? printableJson(key) : key}`;
}

/** The key of such a field that a column holds, in an export or as a nested JSON field. */
export function entryName(field: keyof Tuple, column: string): string | undefined {
  if (column.startsWith(`${field}.`)) return column.slice(field.length + 1);
  const name = (
    field === 'signals' ? /^signals?[:._](.*)$/is : new RegExp(`^${PREFIXES[field]}s?:(.*)$`, 'is')
  ).exec(column.trim())?.[1];
  return name && unquoted(name);
}

/** Where in a run a column of an export belongs. */
export function pathOf(column: string): FieldPath | undefined {
  for (const field of Object.keys(PREFIXES) as (keyof Tuple)[])
    if (entryName(field, column) !== undefined) return [field, entryName(field, column)];
  const name = snakeCase(column.trim());
  const field = FIELDS.find((each) => `${name}_`.startsWith(`${snakeCase(each)}_`));
  if (field === undefined || field in PREFIXES) return undefined;
  const key = name.slice(snakeCase(field).length + 1);
  return key === '' ? [field] : [field, camelCase(key)];
}

/** A run's values by the name of their column. */
function cellsOf(run: StoredRun): Map<string, unknown> {
  const cells = new Map<string, unknown>();
  const add = (column: string, value: unknown): void => {
    if (Array.isArray(value))
      cells.set(column, column.startsWith('predicted') ? value.join(' ') : JSON.stringify(value));
    else if (typeof value === 'object')
      for (const [key, entry] of Object.entries(value!)) add(columnName(column, key), entry);
    else if (value !== undefined) cells.set(column, typeof value === 'boolean' ? String(value) : value);
  };
  for (const field of FIELDS) add(snakeCase(field), run[field]);
  add('predicted', run.predicted && { ...run.predicted, format: undefined, version: undefined });
  if (run.time !== undefined) cells.set('time', timeText(run.time));
  return cells;
}

export async function* jsonLines(jobs: Map<string, RunSource>): AsyncIterable<string> {
  for (const [job, runs] of jobs)
    for await (const run of runs())
      yield `${printableJson({ format: RUN_FORMAT, version: RUN_VERSION, job, ...run })}\n`;
}

/** Goes over the runs twice, since every signal and label needs its column before the first row is written. */
export async function* csvLines(jobs: Map<string, RunSource>): AsyncIterable<string> {
  const { stringify } = await import('csv-stringify/sync');
  const line = (cells: unknown[]): string =>
    stringify([cells], { quoted_match: /[;\t\r\n|]|\s$/, cast: { string: guardText } });
  const found = new Set<string>();
  const counts = new Map<string, number>();
  for (const [job, runs] of jobs)
    for await (const run of runs()) {
      for (const name of cellsOf(run).keys()) found.add(name);
      counts.set(job, (counts.get(job) ?? 0) + 1);
    }
  const columns = [...new Set([...FIRST_COLUMNS, ...[...found].sort()])];
  yield line(columns);
  for (const [job, runs] of jobs) {
    let left = counts.get(job) ?? 0;
    for await (const run of runs()) {
      // A run stored since the first pass might have a signal that has no column.
      if (left-- === 0) break;
      const cells = cellsOf(run).set('job', job);
      yield line(columns.map((column) => cells.get(column)));
    }
  }
}

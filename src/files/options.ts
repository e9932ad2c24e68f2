import {
  checkFunction,
  checkName,
  checkObject,
  checkOneOf,
  checkPositive,
  checkSignal,
  checkTime,
  invalid,
} from '../core/checks.js';
import { COLUMN_FIELDS } from './columns.js';
import { unitFactor } from './values/amount.js';
import { zoneNamed } from './values/zone.js';

/** A kind of file that can be read. `csv` stands for text in columns, whatever separates them. */
export type FileFormat =
  | 'csv'
  | 'jsonl'
  | 'json'
  | 'hyperfine'
  | 'sacct'
  | 'nextflow'
  | 'swf'
  | 'github'
  | 'jenkins'
  | 'airflow'
  | 'snakemake'
  | 'parallel'
  | 'docker'
  | 'sadf'
  | 'sar'
  | 'dstat'
  | 'vmstat'
  | 'prometheus'
  | 'cloudwatch';

/** What a column can stand for. */
export type ColumnField =
  | 'job'
  | 'id'
  | 'time'
  | 'end'
  | 'seconds'
  | 'outcome'
  | 'host'
  | 'size'
  | 'limitSeconds'
  | 'execution'
  | 'usage.peakMemory'
  | 'usage.cpuSeconds'
  | 'usage.outOfMemory'
  | 'probe.cpu'
  | 'probe.memory'
  | 'probe.disk'
  | 'probe.method'
  | 'workload'
  | 'cpu'
  | 'io'
  | 'memory'
  | 'waiting';

/** Settles what a file does not say for itself. Each has a command-line flag, which messages name. */
export interface ReadOptions {
  /** The job's name; by default the file's. In a file of several jobs, the one to read. */
  job?: string;
  /** The workload's name; by default the file's. In a file of several workloads, the one to read. */
  workload?: string;
  /** The host of runs that name none. */
  host?: string;
  /** The column of each field. `'a+b'` adds columns of usage, and `''` leaves a field unread. */
  columns?: Partial<Record<ColumnField, string>>;
  /** The unit of each field's bare numbers, such as `{ seconds: 'ms', cpu: '%', io: 'KB/s' }`. */
  units?: Partial<Record<ColumnField, string>>;
  /** Further columns to keep as signals. */
  signals?: readonly string[];
  /** Further columns to keep as labels. */
  labels?: readonly string[];
  /** The names of the columns, for a file that has no header. */
  header?: readonly string[];
  /** What separates the columns. */
  delimiter?: string;
  /** The decimal mark, which settles `1,234` and `1.234`. */
  decimal?: '.' | ',';
  /** The order of day, month and year, which settles `01/02/2024`. */
  dateOrder?: 'dmy' | 'mdy' | 'ymd';
  /** The zone of times that name none: an IANA name, an offset or `local`. Default UTC. */
  timeZone?: string;
  /** The text's encoding, by its WHATWG label. */
  encoding?: string;
  /** Seconds between the rows of usage that has no clock. */
  stepSeconds?: number;
  /** The instant from which relative times count. Default 0. */
  start?: number;
  /** How many cores a CPU figure of 100 % stands for. Default: the file's own count, or else 1. */
  cores?: number;
  /** Whether Prometheus series are counters, to be turned into rates. By default their name tells. */
  counter?: boolean;
  /** Skips and counts rows with a bad value, which otherwise stop the reading. */
  skipInvalid?: boolean;
  /** Hears of every row that is left out. */
  onSkip?: (reason: string, place: string) => void;
  /** Hears once of everything that was assumed or ignored. */
  onNote?: (note: string) => void;
  signal?: AbortSignal;
}

export function checkReadOptions(options: ReadOptions): void {
  const { columns = {}, units = {}, delimiter, encoding } = checkObject('options', options);
  for (const name of ['job', 'workload', 'host'] as const)
    if (options[name] !== undefined) checkName(name, options[name]);
  for (const name of ['stepSeconds', 'cores'] as const)
    if (options[name] !== undefined) checkPositive(name, options[name]);
  for (const name of ['onSkip', 'onNote'] as const)
    if (options[name] !== undefined) checkFunction(name, options[name]);
  for (const name of ['signals', 'labels', 'header'] as const) {
    const list: unknown = options[name] ?? [];
    if (!Array.isArray(list) || list.some((item) => typeof item !== 'string'))
      throw invalid(name, 'an array of column names', list);
  }
  for (const [field, column] of Object.entries(checkObject('columns', columns))) {
    checkOneOf('A field', field, COLUMN_FIELDS);
    if (column !== undefined && typeof column !== 'string') throw invalid(field, "a column's name", column);
  }
  for (const [field, unit] of Object.entries(checkObject('units', units))) {
    const known = checkOneOf('A field', field, COLUMN_FIELDS);
    if (unit !== undefined && unitFactor(known, String(unit)) === undefined)
      throw invalid(`The unit of ${field}`, 'one that fits it, such as ms, min, %, MB or KB/s', unit);
  }
  checkSignal(options.signal);
  if (options.decimal !== undefined) checkOneOf('decimal', options.decimal, ['.', ',']);
  if (options.dateOrder !== undefined) checkOneOf('dateOrder', options.dateOrder, ['dmy', 'mdy', 'ymd']);
  if (options.start !== undefined) checkTime('start', options.start);
  if (options.timeZone !== undefined && !zoneNamed(String(options.timeZone)))
    throw invalid('The time zone', 'a name such as Europe/Berlin, an offset or local', options.timeZone);
  if (delimiter !== undefined && (typeof delimiter !== 'string' || !/^[^"\r\n]+$/.test(delimiter)))
    throw invalid('delimiter', 'text without quotes or line ends', delimiter);
  try {
    if (encoding !== undefined) new TextDecoder(encoding);
  } catch {
    throw invalid('encoding', 'a label such as utf-8, utf-16le or windows-1252', encoding);
  }
}

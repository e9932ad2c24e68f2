import type { Sample } from '../core/sample.js';
import type { NewRun } from '../store/types.js';
import type { ColumnField } from './columns.js';

/**
 * A kind of file that can be read: `json`, `jsonl`, `csv` for text in columns whatever separates them, or the name of a
 * known program, such as `sacct` or `prometheus`.
 */
export type FileFormat = string;

/** What a file is. */
export interface FileKind {
  format: FileFormat;
  holds: 'runs' | 'usage';
}

/** A run read from a file. Its `id` is the same whenever the same run is read again. */
export interface RunEntry {
  job: string;
  run: NewRun;
}

/** A sample of use read from a file. */
export interface UsageEntry {
  workload: string;
  sample: Sample;
}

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
  /** The text's encoding, by its WHATWG label. Default: what a byte-order mark names, or else UTF-8. */
  encoding?: string;
  /** Seconds between the rows of usage that has no clock, or between Slurm's samples of memory (default 30). */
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

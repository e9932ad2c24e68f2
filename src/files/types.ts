import type { Sample } from '../core/sample.js';
import type { NewRun } from '../store/types.js';
import type { FileFormat } from './options.js';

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

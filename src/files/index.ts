export { importFile, type ImportOptions, type ImportSummary } from './import-file.js';
export type { ColumnField, FileFormat, ReadOptions } from './options.js';
export { inspectFile, readRuns, readUsage } from './read.js';
export type { FileKind, RunEntry, UsageEntry } from './types.js';

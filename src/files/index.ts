export { importFile, type ImportOptions, type ImportSummary } from './import-file.js';
export type { ColumnField } from './columns.js';
export type { FileFormat, FileKind, ReadOptions, RunEntry, UsageEntry } from './options.js';
export { inspectFile, readRuns, readUsage } from './read.js';

export { TupleStore } from './tuple-store.js';
export type {
  JobSummary,
  NewRun,
  RangeOptions,
  StoredRun,
  StoreEntry,
  StoreOptions,
  WaitOptions,
  WorkloadSummary,
} from './types.js';

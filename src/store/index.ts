export { TupleStore } from './tuple-store.js';
export type {
  ForgetOptions,
  JobSummary,
  NewRun,
  RangeOptions,
  RetentionOptions,
  StoredRun,
  StoreEntry,
  StoreOptions,
  WaitOptions,
  WorkloadSummary,
} from './types.js';

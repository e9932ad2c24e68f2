import type { ForerunError } from '../../core/errors.js';
import type { Resource } from '../../core/sample.js';

/** `boosted` is ours, `trend` is the published baseline, and the others are the published classifiers. */
export type Algorithm = 'boosted' | 'gnb' | 'abc' | 'rfc' | 'mlpc' | 'svc' | 'trend';

/** How a {@link HorizonClassifier} searches for hyper-parameters. */
export interface SearchOptions {
  /** Default 3. */
  folds?: number;
  /**
   * `time` (the default) tests each fold on rows later than those it trains on. `stratified` is the published
   * shuffled k-fold, which leaks the future and so flatters its scores.
   */
  split?: 'time' | 'stratified';
  /** Values to try, by algorithm and hyper-parameter, in place of that algorithm's own grid. */
  grid?: Partial<Record<Algorithm, Record<string, readonly number[]>>>;
}

/** One training, as a {@link TrainingPool} receives it. */
export interface TrainingTask {
  /** A rough guess of the CPU time that it needs. */
  estimatedSeconds: number;
  signal?: AbortSignal;
  /** Trains on the calling thread, yielding to the event loop. */
  runHere(): Promise<void>;
  /** Trains on a worker thread of its own, or as `runHere` with a warning where none can be started. */
  runInWorker(): Promise<void>;
}

/** Decides when and where each training runs. It must call one of the task's two methods and await it. */
export type TrainingPool = (task: TrainingTask) => Promise<void>;

/** Settings of a {@link HorizonClassifier}. */
export interface HorizonOptions {
  /** How far ahead to forecast, in samples. Default 1, 20, 100 and 200. */
  horizons?: readonly number[];
  /** Default: those of `cpu` and `io` that the training samples have enough of. */
  resources?: readonly Resource[];
  /**
   * One algorithm, one for each resource, or a list from which cross-validation picks the best for each
   * resource. Default `boosted`.
   */
  algorithm?: Algorithm | readonly Algorithm[] | Partial<Record<Resource, Algorithm>>;
  /** Fixed hyper-parameters, by algorithm. */
  parameters?: Partial<Record<Algorithm, Record<string, number>>>;
  /** Tunes the other hyper-parameters of each model by grid search. Off by default. */
  search?: boolean | SearchOptions;
  /** Whether `boosted` forecasts levels too, which takes most of its time. Default true. */
  levels?: boolean;
  /** How many earlier samples the differences reach back to. Default 5. */
  lags?: number;
  /** The most rows that one model trains on, spread over the history. The default depends on the algorithm. */
  maxRows?: number;
  /** A longer pause between samples ends a run: no feature or label spans it. No limit by default. */
  maxGapSeconds?: number;
  seed?: number;
  /** By default, long trainings take turns on worker threads and short ones stay on the calling thread. */
  pool?: TrainingPool;
  /** Told why training fell back to the calling thread. Default `process.emitWarning`. */
  onWarning?: (warning: ForerunError) => void;
}

/** How far a training has come. */
export interface FitProgress {
  /** Models trained so far, those of cross-validation included. */
  done: number;
  total: number;
}

/** Options of one training. */
export interface FitOptions {
  signal?: AbortSignal;
  onProgress?: (progress: FitProgress) => void;
}

/** What was trained for one resource and horizon. */
export interface HorizonModelSummary {
  resource: Resource;
  horizon: number;
  algorithm: Algorithm;
  parameters: Record<string, number>;
  /** Rows trained on. */
  rows: number;
  /** Cross-validated macro-F1, where a search or a choice of algorithm ran. */
  macroF1?: number;
}

import type { Prediction } from '../../../model/prediction.js';
import type { Shift } from '../../../model/shift.js';
import type { StoredRun } from '../../../store/types.js';

/** What a part is told beside the run that it learns. */
export interface Lesson {
  /** What was predicted for the run before any part had learnt it. */
  predicted: Pick<Prediction, 'seconds' | 'low' | 'high'> | undefined;
  reportShift(shift: Shift): void;
}

/**
 * One thing that is learnt from a job's runs and saved in its snapshots, by `JSON.stringify`. To add an estimator,
 * write a part and name it in `PARTS`.
 */
export interface Part<State> {
  name: string;
  /** Raise it when what the part derives from the runs changes: older snapshots are then passed over. */
  version: number;
  create(): State;
  /** May throw, and the runs are then learnt anew. */
  restore(json: unknown): State;
  /** Hears of every run, whatever its outcome, in the store's order. */
  learn(state: State, run: StoredRun, lesson: Lesson): void | Promise<void>;
}

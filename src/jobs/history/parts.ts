import { addToLog, newRunLog, type RunLog } from '../../advice/limits/run-log.js';
import { PROBE_KINDS } from '../../core/run.js';
import { RuntimeModel } from '../../model/default/runtime-model.js';
import { addRun, type Execution } from '../../model/pipeline/executions.js';
import type { Prediction } from '../../model/prediction.js';
import { learnWork, type WorkHistory } from '../../model/progress.js';
import { Scorecard } from '../../model/scorecard.js';
import type { Shift } from '../../model/shift.js';
import type { StoredRun } from '../../store/types.js';
import { addStart } from '../health/missing.js';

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

/** What the probe budget needs to know of a job's runs, whatever their outcome. */
export interface Tally {
  runs: number;
  seconds: number;
  /** `seconds` as it stood after the last probed run. */
  secondsWhenProbed: number;
  /** When the run learnt last ended. */
  lastEnd: number;
}

export const TALLY: Part<Tally> = {
  name: 'tally',
  version: 1,
  create: () => ({ runs: 0, seconds: 0, secondsWhenProbed: 0, lastEnd: 0 }),
  restore: (json) => json as Tally,
  learn(tally, run) {
    tally.runs++;
    tally.seconds += run.seconds;
    if (PROBE_KINDS.some((kind) => run.probe?.[kind] !== undefined)) tally.secondsWhenProbed = tally.seconds;
    if (run.time !== undefined) tally.lastEnd = run.time + 1000 * run.seconds;
  },
};

export const SCORECARD: Part<Scorecard> = {
  name: 'scorecard',
  version: 4,
  create: () => new Scorecard(),
  restore: (json) => Scorecard.fromJSON(json),
  learn: (scorecard, run, lesson) => scorecard.add(run, lesson.predicted),
};

/** Kept even where another learner is chosen: it explains, and stands in while that one has no prediction. */
export const DEFAULT_MODEL: Part<RuntimeModel> = {
  name: 'model',
  version: 4,
  create: () => new RuntimeModel(),
  restore: (json) => RuntimeModel.fromJSON(json),
  learn(model, run, lesson) {
    const shift = model.add(run);
    if (shift) lesson.reportShift(shift);
  },
};

export const EXECUTIONS: Part<Execution[]> = {
  name: 'executions',
  version: 1,
  create: () => [],
  restore: (json) => json as Execution[],
  learn: (executions, run, { predicted }) => addRun(executions, run, predicted),
};

export const USAGE: Part<RunLog> = {
  name: 'usage',
  version: 3,
  create: newRunLog,
  restore: (json) => json as RunLog,
  learn: addToLog,
};

export const STARTS: Part<number[]> = {
  name: 'starts',
  version: 1,
  create: () => [],
  restore: (json) => json as number[],
  learn: addStart,
};

export const WORK: Part<WorkHistory> = {
  name: 'work',
  version: 1,
  create: () => ({ work: new RuntimeModel(), profiles: [] }),
  restore: (json) => ({ ...(json as WorkHistory), work: RuntimeModel.fromJSON((json as WorkHistory).work) }),
  learn: learnWork,
};

/** Everything that is learnt of a job. */
export const PARTS: readonly Part<unknown>[] = [
  TALLY,
  SCORECARD,
  DEFAULT_MODEL,
  EXECUTIONS,
  USAGE,
  STARTS,
  WORK,
];

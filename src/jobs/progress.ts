import type { Conditions, CpuTrace } from '../core/run.js';
import type { Prediction } from '../model/prediction.js';
import { followRun } from '../model/progress.js';
import { type TimeLeft, timeLeft } from '../model/time-left.js';
import type { JobState } from './history/job-state.js';

/** What is known of a run under way, beside the time. */
export interface Evidence {
  state?: JobState;
  cpuTrace?: CpuTrace;
  /** A prediction for the whole job under the conditions now. */
  fresh?: Prediction;
}

/** From the run's CPU time where that is known, and otherwise from wall time. */
export function timeLeftOf(
  conditions: Conditions,
  predicted: Prediction,
  elapsedSeconds: number,
  { state, cpuTrace, fresh }: Evidence = {},
): TimeLeft {
  const byWallTime = timeLeft(predicted, elapsedSeconds, fresh);
  return state && cpuTrace ? followRun(state.work, conditions, cpuTrace, byWallTime) : byWallTime;
}

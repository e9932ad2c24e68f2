import { clamp } from '../core/statistics.js';
import type { JobState } from './history/job-state.js';

/** Runs that are all probed, so that the model can tell whether probes help. */
const FIRST_RUNS = 30;
/** Of the job's own time. */
const SHARE = 0.02;
/** Probes that remove this much of the error get the whole share. */
const FULL_GAIN = 0.03;
/** Probes that seem useless keep this part of the share, or nobody would notice when they start to help. */
const LEAST_PART = 0.25;

export interface BudgetFacts {
  tally: JobState['tally'];
  /** The model's `probeGain`. */
  gain: number | undefined;
  /** How long the coming run should take. */
  expectedSeconds: number;
  /** How long the last probe took. */
  costSeconds: number;
}

/** Whether the runs since the last probe, with the coming one, have earned another. */
export function probeIsDue({ tally, gain = FULL_GAIN, expectedSeconds, costSeconds }: BudgetFacts): boolean {
  const earnedSeconds = tally.seconds - tally.secondsWhenProbed + expectedSeconds;
  return (
    tally.runs < FIRST_RUNS || earnedSeconds * SHARE * clamp(gain / FULL_GAIN, LEAST_PART, 1) >= costSeconds
  );
}

// A batch system runs many of a job's runs at once. Errors are scored as runs end, when their siblings are known,
// but runs are predicted before any sibling has ended. So ranges that are right in hindsight are too narrow.
import { mean } from '../../../core/statistics.js';
import { type Effects, totalEffect } from './effects.js';
import { type Example, rounded } from './examples.js';

/** Load and drift spread a steady job's log times this far, and its errors tell of that well enough. */
const STEADY_DEVIATION = 0.3;
/** The standard deviation to add for each unit of spread beyond that, when all runs overlap. */
const WIDENING = 3;
/** Starts are kept in whole seconds. */
const SLACK_SECONDS = 1;

/** Whether `run` was still running at `time`, in epoch seconds. False where either is unknown. */
export function outlasts(run: Example, time: number | null): boolean {
  if (run.start === null || time === null) return false;
  return run.start + Math.exp(Math.min(run.logSeconds, run.logLimit ?? Infinity)) > time + SLACK_SECONDS;
}

/** The standard deviation in log time to add, from the runs' overlap and the spread that nothing known explains. */
export function overlapDeviationOf(runs: readonly Example[], effects: Effects): number {
  const overlapping = runs.filter((run, index) => index > 0 && outlasts(runs[index - 1]!, run.start)).length;
  if (overlapping === 0) return 0;
  const logs = runs.map((run) => run.logSeconds - effects.sizeSlope * (run.logSize ?? 0));
  const spread = Math.min(
    deviationOf(runs.map((run, index) => logs[index]! - totalEffect(effects, run).effect)),
    deviationOf(runs.map((run, index) => logs[index]! - (run.logLimit ?? 0))),
  );
  return rounded((WIDENING * Math.max(spread - STEADY_DEVIATION, 0) * overlapping) / runs.length);
}

function deviationOf(values: readonly number[]): number {
  const centre = mean(values);
  return Math.sqrt(mean(values.map((value) => (value - centre) ** 2)));
}

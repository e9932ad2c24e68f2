import {
  type Check,
  checkCount,
  checkFinite,
  checkNonNegative,
  checkPositive,
  checkText,
} from '../../core/checks.js';
import { fields, list, nullable, where } from '../../core/shapes.js';
import { type Readings, READINGS_FIELDS } from './readings.js';
import { TIMEOUT_STREAK, type TimeoutStreak } from './timeouts.js';

/** A run as the model remembers it. */
export interface PastRun extends Readings {
  /** Its start in epoch milliseconds. */
  time: number | null;
  /** Log of one plus the seconds since the start of the run before. */
  gap: number;
  size: number | null;
  /** Log seconds. */
  log: number;
  /** Log seconds less the effect of size. This is what the experts predict, and what "work" means in this folder. */
  work: number;
  /** How much of `log` the readings accounted for at the time. */
  effect: number;
  /** The absolute error of its prediction, in log time. */
  error: number;
}

/** A sliding window over the runs of one host, or of all hosts together. */
export interface RunWindow {
  host: string;
  /** Oldest first. */
  pastRuns: PastRun[];
  /** Running mean of the runs' gaps. */
  usualGap: number | null;
  /** Runs since the last step change in level. */
  runsSinceStep: number;
  /** The size of that step if it led to a new level and no run has gone back. 0 for a level that comes and goes. */
  lastingStep: number;
  /** How far each run of a suspected step lay from the level. */
  deviations: number[];
  /** The ensemble's scatter before the first of `deviations`. */
  scatterBeforeStep: number;
  /** How much of a recent outlier's log time is left out of estimates. */
  outlierExcess: number;
  runsSinceOutlier: number;
  /** The runs of this streak are in `pastRuns` with imputed times. */
  timeouts: TimeoutStreak | null;
}

export const WINDOW_LENGTH = 128;
/** The weight of the latest gap in `usualGap`. */
const GAP_RATE = 0.1;
/** After a pause this many times the usual one, the last runs have half their usual weight. */
const HALF_WEIGHT_PAUSE = 50;

const PAST_RUN: Check<PastRun> = fields({
  ...READINGS_FIELDS,
  time: nullable(checkFinite),
  gap: checkNonNegative,
  size: nullable(checkNonNegative),
  log: checkFinite,
  work: checkFinite,
  effect: checkFinite,
  error: checkNonNegative,
});

export const RUN_WINDOW: Check<RunWindow> = fields({
  host: checkText,
  pastRuns: where(list(PAST_RUN), `at most ${WINDOW_LENGTH} runs`, ({ length }) => length <= WINDOW_LENGTH),
  usualGap: nullable(checkNonNegative),
  runsSinceStep: checkCount,
  lastingStep: checkFinite,
  deviations: list(checkFinite),
  scatterBeforeStep: checkPositive,
  outlierExcess: checkFinite,
  runsSinceOutlier: checkCount,
  timeouts: nullable(TIMEOUT_STREAK),
});

export function newWindow(host: string): RunWindow {
  return {
    host,
    pastRuns: [],
    usualGap: null,
    runsSinceStep: 0,
    lastingStep: 0,
    deviations: [],
    scatterBeforeStep: 1,
    outlierExcess: 0,
    runsSinceOutlier: 0,
    timeouts: null,
  };
}

/** The gap of a run that starts at `time`; the usual one if either time is unknown. */
export function gapAt({ pastRuns, usualGap }: RunWindow, time: number | undefined): number {
  const last = pastRuns[pastRuns.length - 1]?.time ?? undefined;
  if (time === undefined || last === undefined) return usualGap ?? 0;
  return Math.log1p(Math.abs(time - last) / 1000);
}

/** The weight of the last runs: about 1 after the usual pause, and towards 0 after a far longer one. */
export function recencyAt({ usualGap }: RunWindow, gap: number): number {
  return usualGap === null ? 1 : 1 / (1 + Math.exp(gap - usualGap) / HALF_WEIGHT_PAUSE);
}

/** How many of the last runs belong to the present level: all, unless a lasting step came before the last batch. */
export function runsAtLevel({ pastRuns, lastingStep, runsSinceStep }: RunWindow, batchRuns = 0): number {
  return lastingStep === 0 ? pastRuns.length : Math.min(Math.max(runsSinceStep, batchRuns), pastRuns.length);
}

export function addRun(window: RunWindow, run: PastRun): void {
  const { pastRuns, usualGap } = window;
  if (run.time !== null && pastRuns.length > 0)
    window.usualGap = usualGap === null ? run.gap : usualGap + GAP_RATE * (run.gap - usualGap);
  if (pastRuns.push(run) > WINDOW_LENGTH) pastRuns.shift();
  window.runsSinceStep++;
}

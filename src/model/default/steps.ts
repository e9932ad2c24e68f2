import { median } from '../../core/statistics.js';
import type { RunEstimate } from './estimate.js';
import type { PastRun, RunWindow } from './run-window.js';
import { type BlendState, windowsOf } from './state.js';
import { suggestsStep } from './timeouts.js';

/** The fewest and the most runs over which a step is confirmed. */
const FEWEST_STEP_RUNS = 3;
const MOST_STEP_RUNS = 8;
/** The cumulative sum's slack, its cap on one run's evidence, and its threshold, in units of scatter. */
const SLACK = 1.5;
const MOST_EVIDENCE = 2.5;
const THRESHOLD = 6;
/** However steady the job, a step is measured against at least this scatter. */
const LEAST_SCATTER = 0.03;
/** A run undoes a step if it goes this share of the way back. */
const UNDOES = 0.6;
/** A level has been seen before if this share of past runs lay within `SAME_LEVEL` steps of it. */
const SEEN_SHARE = 0.03;
const SAME_LEVEL = 0.3;

/**
 * Looks for a step change in level, on the run's host and on all hosts together, before the run joins their windows.
 * Returns whether the run confirms one.
 */
export function watchForSteps(
  state: BlendState,
  { own, best }: RunEstimate,
  run: { host: string; work: number; extraError: number; finished: boolean },
): boolean {
  const { pooled, recentHosts } = state;
  const { host, work, extraError, finished } = run;
  const deviation = work - best.summary.base;
  if (recentHosts.push(host) > MOST_STEP_RUNS) recentHosts.shift();
  // Once runs have gone back to the old level and forth again, the job has two modes, and there is no step to undo.
  if (pooled.lastingStep === 0 && deviation / state.sharedStep > -UNDOES) state.sharedStep = 0;
  let stepped = false;
  for (const window of own ? [own, pooled] : [pooled]) {
    if (window.lastingStep !== 0 && deviation / window.lastingStep < -UNDOES) window.lastingStep = 0;
    const { timeouts } = window;
    if (finished && suggestsStep(timeouts) && work > timeouts.bound && deviation > 0) {
      for (const each of window === pooled ? windowsOf(state) : [window]) replaceImputed(each, work);
      window.deviations = Array<number>(Math.min(timeouts.runs + 1, MOST_STEP_RUNS)).fill(deviation);
    } else if (!isStep(window, deviation, best.ensemble.scatter, extraError)) continue;
    const { deviations } = window;
    restartLevel(window, work - best.summary.effect);
    if (window === pooled) shareStep(state, deviations);
    stepped = true;
  }
  return stepped;
}

/** The first run to finish after a streak of timeouts shows what they would have taken. */
function replaceImputed(window: RunWindow, work: number): void {
  if (window.timeouts)
    for (const run of window.pastRuns.slice(-window.timeouts.runs)) move(run, work - run.work);
  window.timeouts = null;
  window.outlierExcess = window.runsSinceOutlier = 0;
}

/** Page's cumulative sum test. Each run's evidence is capped, so that no one or two outliers make a step. */
function isStep(window: RunWindow, deviation: number, scatter: number, extraError: number): boolean {
  const evidence = (): number => {
    const unit = Math.max(window.scatterBeforeStep, LEAST_SCATTER) + extraError;
    const side = Math.sign(window.deviations[0]!);
    return window.deviations.reduce(
      (total, each) => total + Math.min((side * each) / unit - SLACK, MOST_EVIDENCE),
      0,
    );
  };
  if (
    window.deviations.push(deviation) > MOST_STEP_RUNS ||
    deviation * window.deviations[0]! < 0 ||
    evidence() <= 0
  )
    window.deviations = [deviation];
  // The scatter grows during a step, and would hide it.
  if (window.deviations.length === 1) window.scatterBeforeStep = scatter;
  const total = evidence();
  if (total <= 0) window.deviations = [];
  return window.deviations.length >= FEWEST_STEP_RUNS && total >= THRESHOLD;
}

/** The level starts afresh, while the older runs stay on as neighbours in case the step is undone. */
function restartLevel(window: RunWindow, level: number): void {
  const { pastRuns, deviations } = window;
  const levels = pastRuns.map(({ work, effect }) => work - effect);
  // Medians, since a mean of runs from two modes is a level that no run has had.
  const reached = median([...levels.splice(1 - deviations.length), level]);
  const step = median(deviations);
  const alike = levels.filter((each) => Math.abs((each - reached) / step) < SAME_LEVEL);
  const seenBefore = alike.length >= Math.max(2, SEEN_SHARE * levels.length);
  // A step that carries on from a lasting one is part of it.
  window.lastingStep = window.lastingStep * step > 0 ? window.lastingStep + step : seenBefore ? 0 : step;
  window.runsSinceStep = deviations.length - 1;
  window.deviations = [];
}

/**
 * A step to a new level on several hosts is the job's own, as after a release. The hosts that have not found it yet
 * have their earlier runs moved to that level, and moved back if the step is undone.
 */
function shareStep(state: BlendState, deviations: number[]): void {
  const involved = state.recentHosts.slice(-deviations.length);
  const step = median(deviations);
  const undoes = state.sharedStep * step < 0;
  if (new Set(involved).size < 2 || (state.pooled.lastingStep === 0 && !undoes)) return;
  // A run at the old level among them points to a job with two modes.
  if (deviations.some((each) => each / step < SAME_LEVEL)) return;
  state.sharedStep = undoes ? 0 : step;
  // The run that confirmed the step is not in its window yet.
  involved.pop();
  for (const window of state.hosts) {
    if (window.lastingStep * step > 0 && window.runsSinceStep < 2 * MOST_STEP_RUNS) continue;
    const since = involved.filter((host) => host === window.host).length;
    for (const run of window.pastRuns.slice(0, Math.max(0, window.pastRuns.length - since))) move(run, step);
    window.deviations = [];
    if (window.runsSinceOutlier < since) window.outlierExcess = window.runsSinceOutlier = 0;
  }
}

function move(run: PastRun, change: number): void {
  run.log += change;
  run.work += change;
}

import { succeeded, type Tuple } from '../../core/run.js';
import { type RunDistribution, scoreDistribution } from './distribution.js';
import { addErrors, combineExperts, noiseOf, train } from './ensemble.js';
import type { RunEstimate } from './estimate.js';
import { HOST_PROBE_VARIANCE } from './new-host.js';
import { outlierExcessOf } from './outliers.js';
import { rounded } from './readings.js';
import { dot, update } from './regression.js';
import type { PastRun } from './run-window.js';
import { addPair, sizeError } from './size-curve.js';
import { type BlendState, FALLBACK_VARIANCE } from './state.js';
import { watchForSteps } from './steps.js';

/** What was expected of a run, before any streak of timeouts is allowed for. */
export interface Expectation {
  estimate: RunEstimate;
  /** The error expected from an unfamiliar size, signal or host. */
  extraError: number;
  distribution: RunDistribution;
}

/** The forgetting factor of the running losses that compare two ways of estimating. */
const FORGETTING = 0.98;
const WEIGHT_DRIFT = 1e-4;
/** The weight of the latest error in the spread between hosts. */
const SPREAD_RATE = 0.15;
/** There, an error counts as at most this many spreads, or as twice the time if that is more. */
const LARGEST_SPREADS = 4;
/** The squared mean size of a normal error, as a share of its mean square. */
const SQUARED_MEAN_SHARE = 0.6;
/** A past run's error is remembered as at most this many times the error expected. */
const LARGEST_KEPT_ERROR = 4;
/** Caps on one run's loss: for a new host in units of the error expected, and for probes in log time. */
const LARGEST_HOST_LOSS = 10;
const LARGEST_PROBE_LOSS = 2;
/** The simpler ensembles learn from every run until the best informed one has this many. */
const WARM_RUNS = 30;
/** After that the next simpler one learns from one run in this many, and the simplest half as often. */
const STANDBY_INTERVAL = 3;
/** How many runs back the second partner of a pair of sizes is. */
const OLDER_PARTNER = 20;

/**
 * Trains everything that compares a run with its estimate. Returns whether the size curve is due for a refit, and
 * the run's excess if it is an outlier.
 */
export function learnFromError(
  state: BlendState,
  { estimate, extraError, distribution }: Expectation,
  run: PastRun,
  tuple: Tuple,
): { refitDue: boolean; excess: number } {
  const { best, own, fallback } = estimate;
  const { host = '', size } = tuple;
  const measured = run.work;
  const error = measured - best.work;
  const fromSize = sizeError(state.curve, size);

  if (size === undefined && fromSize > 0) {
    // Without its size, most of a run's error may be due to the size, and that part says nothing of the host.
    const sizePart = error * (fromSize / addErrors(best.scale, fromSize)) ** 2;
    run.log -= sizePart;
    run.work -= sizePart;
  }
  run.effect = rounded(best.summary.effect);
  run.error = rounded(
    Math.min(
      Math.abs(error) * (best.scale / addErrors(best.scale, extraError)),
      LARGEST_KEPT_ERROR * best.scale,
    ),
  );
  learnOfHosts(state, estimate, measured);
  scoreDistribution(distribution, estimate, measured);
  const { work } = run;
  const stepped = watchForSteps(state, estimate, { host, work, extraError, finished: succeeded(tuple) });
  const excess = outlierExcessOf(own ?? state.pooled, state.outliers, best, { work, extraError, stepped });
  const cleaned = work - excess;
  if (fallback) {
    const inputs = [fallback.simpler - fallback.informed];
    const residual = cleaned - fallback.informed - dot(state.fallback.weights, inputs);
    update(
      state.fallback,
      inputs,
      residual,
      noiseOf(residual, best.scale, extraError),
      WEIGHT_DRIFT,
      FALLBACK_VARIANCE,
    );
  }
  trainEnsembles(state, estimate, measured, cleaned, extraError);
  const refitDue = size !== undefined && addPairs(state, estimate, run, size);
  return { refitDue, excess };
}

/** Learns how far new hosts lie from the others, what their probes tell, and how far to trust their first runs. */
function learnOfHosts(state: BlendState, estimate: RunEstimate, measured: number): void {
  const { best, hostError, newHost, probesBeyond } = estimate;
  const error = measured - best.median;
  if (probesBeyond) {
    const noise = noiseOf(error, addErrors(best.scale, state.hostSpread), 0, false);
    update(state.hostProbes, probesBeyond, error, noise, WEIGHT_DRIFT, HOST_PROBE_VARIANCE);
  }
  if (hostError > 0) {
    const bounded = Math.min(Math.abs(error), Math.max(LARGEST_SPREADS * state.hostSpread, Math.LN2));
    const beyondUsual = SQUARED_MEAN_SHARE * (bounded ** 2 - 2 * best.scale ** 2);
    const variance = state.hostSpread ** 2;
    const rate = Math.max(SPREAD_RATE, 1 / (state.hosts.length + 2));
    state.hostSpread = Math.sqrt(Math.max(1e-6, variance + rate * (beyondUsual - variance)));
  }
  if (!newHost) return;
  for (const source of ['own', 'pooled'] as const) {
    const loss = Math.min(Math.abs(measured - newHost[source]) / best.scale, LARGEST_HOST_LOSS);
    state.newHostLosses[source] = FORGETTING * state.newHostLosses[source] + loss;
  }
}

/** The simpler ensembles stand by for runs with fewer readings. Once they are warm they take turns, to save time. */
function trainEnsembles(
  state: BlendState,
  estimate: RunEstimate,
  measured: number,
  cleaned: number,
  extraError: number,
): void {
  const { ensembles, best, window, query } = estimate;
  const { runs, method } = best.ensemble;
  const next = ensembles.length - 2;
  for (let index = 0; index <= next; index++) {
    const turn = index === next ? runs % STANDBY_INTERVAL === 0 : runs % (2 * STANDBY_INTERVAL) === 1;
    if (runs >= WARM_RUNS && !turn) continue;
    const simpler = combineExperts(ensembles[index]!, window, query);
    if (method !== null && index === next) {
      const losses = state.probeLosses;
      const loss = (work: number): number => Math.min(Math.abs(cleaned - work), LARGEST_PROBE_LOSS);
      losses.runs++;
      losses.probed = FORGETTING * losses.probed + loss(estimate.newHost?.own ?? best.work);
      losses.unprobed = FORGETTING * losses.unprobed + loss(simpler.work);
    }
    train(simpler, measured, cleaned, extraError);
  }
  train(best, measured, cleaned, extraError);
}

/** Pairs a run with the last one, and with an older one, from which a slowly growing size differs more. */
function addPairs({ curve }: BlendState, { window }: RunEstimate, run: PastRun, size: number): boolean {
  const { pastRuns, runsSinceStep } = window;
  let due = false;
  for (let back = 1, older = Math.min(OLDER_PARTNER, runsSinceStep, pastRuns.length); ; back = older) {
    const other = pastRuns[pastRuns.length - back]!;
    const logRatio = run.log - run.effect - (other.log - other.effect);
    if (addPair(curve, other.size ?? size, size, rounded(logRatio))) due = true;
    if (back >= older) return due;
  }
}

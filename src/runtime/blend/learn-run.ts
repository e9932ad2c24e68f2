import type { Tuple } from '../../core/run.js';
import { addErrors, combineExperts, newEnsemble, noiseOf, resetSlot, train } from './ensemble.js';
import type { RunEstimate } from './estimate.js';
import { follow, observe, PROBE_SLOTS, type Readings, rounded } from './readings.js';
import { dot, update } from './regression.js';
import { addRun, gapAt, newWindow, type PastRun, WINDOW_LENGTH } from './run-window.js';
import { addPair, addSize, refit, sizeEffect, sizeError } from './size-curve.js';
import { type BlendState, FALLBACK_VARIANCE, informedEnsembles, windowsOf } from './state.js';
import { outlierExcessOf } from './steps.js';

const MOST_HOSTS = 64;
const MOST_METHODS = 4;
/** Shared out between the hosts, which bounds a snapshot at a few hundred kilobytes. */
const MOST_PAST_RUNS = 1280;
/** The forgetting factor of the running losses that compare two ways of estimating. */
const FORGETTING = 0.98;
const FALLBACK_DRIFT = 1e-4;
/** The weight of the latest new host in `hostSpread`. */
const HOST_SPREAD_RATE = 0.15;
/** The simpler ensembles learn from every run until the best informed one has this many. */
const WARM_RUNS = 30;
/** How many runs back the second partner of a pair of sizes is. */
const OLDER_PARTNER = 20;

/** Makes room for the signals, probe method and size of a run. Returns whether that changed anything. */
export function prepare(state: BlendState, { signals, probe, size }: Tuple): boolean {
  const { curve, probed } = state;
  const taken = follow(state.signals, signals, state.runs);
  for (const slot of taken) {
    for (const ensemble of informedEnsembles(state)) resetSlot(ensemble, slot);
    for (const { pastRuns } of windowsOf(state)) for (const run of pastRuns) run.present &= ~(1 << slot);
  }
  const slots = PROBE_SLOTS + state.signals.length;
  if (taken.length > 0) state.passive ??= newEnsemble(null, slots, state.history);
  let changed = taken.length > 0;
  if ((probe?.cpu ?? probe?.memory ?? probe?.disk) !== undefined) {
    const method = probe?.method ?? '';
    const index = probed.findLastIndex((ensemble) => ensemble.method === method);
    changed ||= index < 0;
    putLast(
      probed,
      index,
      index < 0 ? newEnsemble(method, slots, state.history) : probed[index]!,
      MOST_METHODS,
    );
  }
  if (size !== undefined && curve.sizes.length === 0) {
    addSize(curve, size);
    for (const { pastRuns } of windowsOf(state)) for (const run of pastRuns) run.size = size;
    removeSizeEffects(state);
    changed = true;
  }
  return changed;
}

/** Learns a successful run. `estimate` is what was expected of it, unless it is the first. */
export function learnRun(
  state: BlendState,
  tuple: Tuple,
  readings: Readings,
  estimate: RunEstimate | undefined,
): void {
  const { curve, pooled, hosts } = state;
  const { host = '', time, size } = tuple;
  const log = Math.log(tuple.seconds);
  const { method, present, values } = readings;
  const run: PastRun = {
    method,
    present,
    values,
    time: time ?? null,
    gap: 0,
    size: size ?? curve.usual,
    log,
    work: log - sizeEffect(curve, size),
    effect: 0,
    error: 0,
  };
  const refitDue = estimate !== undefined && learnFromError(state, estimate, run, size);

  const index = hosts.findLastIndex((window) => window.host === host);
  const own = hosts[index] ?? newWindow(host);
  putLast(hosts, index, own, MOST_HOSTS);
  addRun(pooled, { ...run, gap: rounded(gapAt(pooled, time)) });
  run.gap = rounded(gapAt(own, time));
  addRun(own, run);
  if (estimate?.window === own) {
    // A step or an outlier that was found on the host holds for the pooled runs too.
    if (own.runsSinceStep < own.pastRuns.length)
      pooled.runsSinceStep = Math.min(pooled.runsSinceStep, own.runsSinceStep * hosts.length);
    const mirrored = own.runsSinceOutlier === 0 || hosts.length === 1;
    pooled.outlierExcess = mirrored ? own.outlierExcess : 0;
    pooled.runsSinceOutlier = mirrored ? own.runsSinceOutlier : 0;
  }
  const share = Math.min(WINDOW_LENGTH, Math.floor(MOST_PAST_RUNS / hosts.length));
  for (const { pastRuns } of index < 0 ? hosts : [own]) while (pastRuns.length > share) pastRuns.shift();

  if (size !== undefined) addSize(curve, size);
  else if (curve.usual !== null) addSize(curve, curve.usual);
  if (refitDue) {
    refit(curve);
    removeSizeEffects(state);
  }
  observe(state.signals, readings, state.runs++);
}

/** Trains everything that compares a run with its estimate. Returns whether the size curve is due for a refit. */
function learnFromError(
  state: BlendState,
  estimate: RunEstimate,
  run: PastRun,
  size: number | undefined,
): boolean {
  const { best, window, newHost, fallback } = estimate;
  const measured = run.work;
  const error = measured - best.work;
  const fromSize = sizeError(state.curve, size);
  const extraError = addErrors(fromSize, estimate.hostError);
  if (size === undefined && fromSize > 0) {
    // Without its size, most of a run's error may be due to the size, and that part says nothing of the host.
    const sizePart = error * (fromSize / addErrors(best.scale, fromSize)) ** 2;
    run.log -= sizePart;
    run.work -= sizePart;
  }
  run.effect = rounded(best.summary.effect);
  run.error = rounded(
    Math.min(Math.abs(error) * (best.scale / addErrors(best.scale, extraError)), 4 * best.scale),
  );
  if (estimate.hostError > 0) {
    // The squared error beyond the usual one, as a squared mean absolute error.
    const beyond = 0.6 * (Math.min(Math.abs(error), 3) ** 2 - best.scale ** 2 * 2);
    const variance = state.hostSpread ** 2;
    state.hostSpread = Math.sqrt(Math.max(1e-6, variance + HOST_SPREAD_RATE * (beyond - variance)));
  }
  if (newHost) {
    for (const source of ['own', 'pooled'] as const) {
      const loss = Math.min(Math.abs(measured - newHost[source]) / best.scale, 10);
      state.newHostLosses[source] = FORGETTING * state.newHostLosses[source] + loss;
    }
  }
  const cleaned = run.work - outlierExcessOf(window, state.outliers, best, run.work, extraError);
  if (fallback) {
    const inputs = [fallback.simpler - fallback.informed];
    const residual = cleaned - fallback.informed - dot(state.fallback.weights, inputs);
    update(
      state.fallback,
      inputs,
      residual,
      noiseOf(residual, best.scale, extraError),
      FALLBACK_DRIFT,
      FALLBACK_VARIANCE,
    );
  }
  trainEnsembles(state, estimate, measured, cleaned, extraError);
  return size !== undefined && addPairs(state, estimate, run, size);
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
    const turn = index === next ? runs % 3 === 0 : runs % 6 === 1;
    if (runs >= WARM_RUNS && !turn) continue;
    const simpler = combineExperts(ensembles[index]!, window, query);
    if (method !== null && index === next) {
      const losses = state.probeLosses;
      const loss = (work: number): number => Math.min(Math.abs(cleaned - work), 2);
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

/** Works out every remembered run's `work` anew, after the size curve has changed. */
function removeSizeEffects(state: BlendState): void {
  for (const { pastRuns } of windowsOf(state))
    for (const run of pastRuns) run.work = run.log - sizeEffect(state.curve, run.size ?? undefined);
}

/** Moves an item from `index` to the end, or adds it there if `index` is −1 and drops the first past `most`. */
function putLast<T>(items: T[], index: number, item: T, most: number): void {
  if (index >= 0 && index === items.length - 1) return;
  if (index >= 0) items.splice(index, 1);
  if (items.push(item) > most) items.shift();
}

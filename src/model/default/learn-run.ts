import { succeeded, type Tuple } from '../../core/run.js';
import { addToBatch } from './batches.js';
import { newEnsemble, resetSlot } from './ensemble.js';
import { ownWindow } from './estimate.js';
import { type Expectation, learnFromError } from './learn-error.js';
import { ALWAYS_OUTLIER } from './outliers.js';
import { follow, observe, PROBE_SLOTS, type Readings, rounded } from './readings.js';
import { addRun, gapAt, newWindow, type PastRun, type RunWindow, WINDOW_LENGTH } from './run-window.js';
import { addSize, refit, sizeEffect } from './size-curve.js';
import { type BlendState, informedEnsembles, windowsOf } from './state.js';

const MOST_HOSTS = 64;
const MOST_METHODS = 4;
/** Shared out between the hosts, which bounds a snapshot at a few hundred kilobytes. */
const MOST_PAST_RUNS = 1280;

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

/**
 * Learns a run, with an imputed time if it timed out. `expected` is what was expected of it, unless it is the first.
 * Returns the window of its host.
 */
export function learnRun(
  state: BlendState,
  tuple: Tuple,
  readings: Readings,
  expected: Expectation | undefined,
): RunWindow {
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
  const { refitDue = false, excess = 0 } = expected ? learnFromError(state, expected, run, tuple) : {};

  const known = ownWindow(state, tuple.host);
  const own = known ?? newWindow(host);
  const index = hosts.indexOf(own);
  own.host = host;
  // A first run that is an outlier among all hosts is held back until the host's next run repeats it.
  if (!known && Math.abs(excess) > ALWAYS_OUTLIER) own.outlierExcess = excess;
  if (succeeded(tuple)) own.timeouts = pooled.timeouts = null;
  putLast(hosts, index, own, MOST_HOSTS);
  addRun(pooled, { ...run, gap: rounded(gapAt(pooled, time)) });
  run.gap = rounded(gapAt(own, time));
  addRun(own, run);
  if (known) {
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
  addToBatch(state.batch, tuple, run.work, expected?.estimate.best.summary.base ?? null);
  observe(state.signals, readings, state.runs++);
  return own;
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

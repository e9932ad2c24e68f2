import type { Conditions } from '../../core/run.js';
import { clamp } from '../../core/statistics.js';
import { batchBefore } from './batches.js';
import { addErrors, combineExperts, type Ensemble, type EnsembleEstimate, moveTowards } from './ensemble.js';
import { type HostMatch, matchHost } from './new-host.js';
import { PROBE_BITS, PROBE_SLOTS, type Readings, signalError, slotScales, userSlots } from './readings.js';
import { dot } from './regression.js';
import type { RunWindow } from './run-window.js';
import type { BlendState } from './state.js';
import type { RunQuery } from './summary.js';

/** The model's estimate for one coming run, apart from its size, with what it needs to learn from that run. */
export interface RunEstimate {
  host: string | undefined;
  query: RunQuery;
  /** The host's own runs, if it has any. */
  own: RunWindow | undefined;
  /** The runs that the estimate rests on: the host's own, else a similar host's, else the pooled ones. */
  window: RunWindow;
  /** The ensembles that the readings allow, from history alone to the best informed. */
  ensembles: Ensemble[];
  /** Of the best informed ensemble. */
  best: EnsembleEstimate;
  /** When the last run lacked these readings: the estimates with and without them. */
  fallback?: { informed: number; simpler: number };
  /** For a host with few runs: the estimates from those alone and from all hosts' runs. */
  newHost?: { own: number; pooled: number };

  /** For a host without runs: how far its probes lie outside those known. */
  probesBeyond?: number[];
  /** The error expected because the host is unknown. */
  hostError: number;
  /** The error expected because a signal lies outside the values seen. */
  signalError: number;
}

/** A host with fewer runs than this is still shrunk towards the others. */
const NEW_HOST_RUNS = 12;
/** How fast, and how far in log odds, earlier new hosts shift the weight between own and pooled runs. */
const NEW_HOST_LEARNING_RATE = 0.3;
const LARGEST_POOLED_LEAD = 4;
/** The error of an estimate from probes beyond those known, as a share of what they add. */
const EXTRAPOLATION_ERROR = 0.3;

/** A history that names no host is taken to be of whichever host asks. */
export function ownWindow({ hosts }: BlendState, host: string | undefined): RunWindow | undefined {
  if (hosts.length === 1 && hosts[0]!.host === '') return hosts[0];
  return hosts.findLast((window) => window.host === (host ?? ''));
}

/** `state` must have learnt a run. */
export function estimateRun(state: BlendState, conditions: Conditions, readings: Readings): RunEstimate {
  const { host, time } = conditions;
  const own = ownWindow(state, host);
  const familiar = own !== undefined || (host === undefined && state.hosts.length === 1);
  const match = familiar ? undefined : matchHost(state.hosts, readings);
  const window = own ?? match?.similar ?? state.pooled;
  const ensembles = [state.history];
  if (state.passive && readings.present & ~PROBE_BITS) ensembles.push(state.passive);
  for (const ensemble of state.probed) if (ensemble.method === readings.method) ensembles.push(ensemble);
  const query = {
    readings,
    time,
    scales: slotScales(state.signals),
    userSlots: userSlots(state.signals),
    batchRuns: batchBefore(state.batch, conditions),
  };
  const estimate: RunEstimate = {
    host,
    query,
    own,
    window,
    ensembles,
    best: combineExperts(ensembles[ensembles.length - 1]!, window, query),
    hostError: familiar ? 0 : state.hostSpread,
    signalError: signalError(state.signals, readings),
  };
  if (query.batchRuns > 0) {
    // The experts' weights were learnt within batches, where each run is much like the one before.
    estimate.best.work = estimate.best.median = estimate.best.summary.base;
  }
  if (match) extrapolateProbes(state, estimate, match);
  blendWithSimpler(state, estimate);
  if (own && own.pastRuns.length < Math.min(NEW_HOST_RUNS, state.runs)) shrinkToPooled(state, estimate);
  return estimate;
}

/** A host's probes swing with its neighbours; beyond that range they show another type of machine. */
function extrapolateProbes(state: BlendState, estimate: RunEstimate, { beyond }: HostMatch): void {
  if (beyond.every((each) => each === 0)) return;
  const { best, window, query } = estimate;
  const values = query.readings.values.map((value, slot) =>
    slot < PROBE_SLOTS ? value - beyond[slot]! : value,
  );
  const inRange = combineExperts(best.ensemble, window, {
    ...query,
    readings: { ...query.readings, values },
  });
  const added = dot(state.hostProbes.weights, beyond);
  best.work = inRange.work + added;
  best.median = inRange.median + added;
  estimate.probesBeyond = beyond;
  estimate.hostError = addErrors(estimate.hostError, EXTRAPOLATION_ERROR * added);
}

/** With readings on few runs, the simpler ensemble has learnt from many more, and knows the recent ones better. */
function blendWithSimpler(state: BlendState, estimate: RunEstimate): void {
  const { best, window, ensembles, query } = estimate;
  const last = window.pastRuns[window.pastRuns.length - 1]!;
  const simpler = ensembles.findLast((each) =>
    each === state.passive ? last.present & ~PROBE_BITS : each.method === null || each.method === last.method,
  )!;
  if (simpler === best.ensemble || estimate.probesBeyond) return;
  const other = combineExperts(simpler, window, query);
  estimate.fallback = { informed: best.work, simpler: other.work };
  moveTowards(best, other, clamp(state.fallback.weights[0]!, 0, 1));
}

function shrinkToPooled(state: BlendState, estimate: RunEstimate): void {
  const { best, window, query } = estimate;
  const runs = window.pastRuns.length;
  const pooled = combineExperts(best.ensemble, state.pooled, query);
  estimate.newHost = { own: best.work, pooled: pooled.work };
  const losses = state.newHostLosses;
  const pooledLead = Math.min(NEW_HOST_LEARNING_RATE * (losses.own - losses.pooled), LARGEST_POOLED_LEAD);
  // A difference far beyond the noise is the host's own, whatever earlier hosts were like.
  const evidence = (runs * ((best.work - pooled.work) / best.scale) ** 2) / 4;
  moveTowards(best, pooled, 1 / (1 + 2 * runs * Math.exp(evidence - pooledLead)));
}

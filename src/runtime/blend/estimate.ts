import type { Conditions } from '../../core/run.js';
import { clamp } from '../../core/statistics.js';
import { combineExperts, type Ensemble, type EnsembleEstimate } from './ensemble.js';
import { PROBE_BITS, type Readings, slotScales } from './readings.js';
import type { RunWindow } from './run-window.js';
import type { BlendState } from './state.js';
import type { RunQuery } from './summary.js';

/** The model's estimate for one coming run, apart from its size, with what it needs to learn from that run. */
export interface RunEstimate {
  host: string | undefined;
  query: RunQuery;
  /** The host's own runs, or the pooled ones for a host without any. */
  window: RunWindow;
  /** The ensembles that the readings allow, from history alone to the best informed. */
  ensembles: Ensemble[];
  /** Of the best informed ensemble. */
  best: EnsembleEstimate;
  /** When the last run lacked these readings: the estimates with and without them. */
  fallback: { informed: number; simpler: number } | undefined;
  /** For a host with few runs: the estimates from those alone and from all hosts' runs. */
  newHost: { own: number; pooled: number } | undefined;
  /** The error expected because the host is unknown. */
  hostError: number;
}

/** A host with fewer runs than this is still shrunk towards the others. */
const NEW_HOST_RUNS = 12;
/** How fast, and how far in log odds, earlier new hosts shift the weight between own and pooled runs. */
const NEW_HOST_LEARNING_RATE = 0.3;
const LARGEST_POOLED_LEAD = 4;

/** `state` must have learnt a run. */
export function estimateRun(state: BlendState, { host, time }: Conditions, readings: Readings): RunEstimate {
  const own = state.hosts.findLast((window) => window.host === (host ?? ''));
  const window = own ?? state.pooled;
  const ensembles = [state.history];
  if (state.passive && readings.present & ~PROBE_BITS) ensembles.push(state.passive);
  for (const ensemble of state.probed) if (ensemble.method === readings.method) ensembles.push(ensemble);
  const query = { readings, time, scales: slotScales(state.signals) };
  const best = combineExperts(ensembles[ensembles.length - 1]!, window, query);

  let fallback: RunEstimate['fallback'];
  const last = window.pastRuns[window.pastRuns.length - 1]!;
  const simpler = ensembles.findLast((each) =>
    each === state.passive ? last.present & ~PROBE_BITS : each.method === null || each.method === last.method,
  )!;
  if (simpler !== best.ensemble) {
    // With readings on few runs, the simpler ensemble has learnt from many more, and knows the recent ones better.
    fallback = { informed: best.work, simpler: combineExperts(simpler, window, query).work };
    best.work += clamp(state.fallback.weights[0]!, 0, 1) * (fallback.simpler - fallback.informed);
  }

  let newHost: RunEstimate['newHost'];
  const runs = window.pastRuns.length;
  if (own && runs < NEW_HOST_RUNS && state.runs > runs) {
    newHost = { own: best.work, pooled: combineExperts(best.ensemble, state.pooled, query).work };
    const losses = state.newHostLosses;
    const pooledLead = Math.min(NEW_HOST_LEARNING_RATE * (losses.own - losses.pooled), LARGEST_POOLED_LEAD);
    // A difference far beyond the noise is the host's own, whatever earlier hosts were like.
    const evidence = (runs * ((newHost.own - newHost.pooled) / best.scale) ** 2) / 4;
    const pooledShare = 1 / (1 + 2 * runs * Math.exp(evidence - pooledLead));
    best.work += pooledShare * (newHost.pooled - newHost.own);
  }
  const familiar = own !== undefined || (host === undefined && state.hosts.length === 1);
  return {
    host,
    query,
    window,
    ensembles,
    best,
    fallback,
    newHost,
    hostError: familiar ? 0 : state.hostSpread,
  };
}

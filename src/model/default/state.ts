import { type Check, checkCount, checkFinite, checkNonNegative, checkText } from '../../core/checks.js';
import { fields, list, nullable, where } from '../../core/shapes.js';
import { LAST_BATCH, type LastBatch, newBatch } from './batches.js';
import { MOST_SIGNALS, PROBE_SLOTS, type Signal, SIGNAL } from './readings.js';
import { newRegression, type Regression, REGRESSION } from './regression.js';
import { newSizeCurve, SIZE_CURVE, type SizeCurve } from './size-curve.js';
import { HOST_PROBE_PRIOR, HOST_PROBE_VARIANCE } from './new-host.js';
import type { OutlierHistory } from './outliers.js';
import { newWindow, type RunWindow, RUN_WINDOW } from './run-window.js';
import { newEnsemble, type Ensemble, ENSEMBLE } from './ensemble.js';

/** All that a `Blend` knows, as plain data that JSON keeps exactly. */
export interface BlendState {
  /** The runs learnt, and how many of them timed out. */
  runs: number;
  timeouts: number;
  signals: Signal[];
  curve: SizeCurve;
  /** The runs of all hosts, for a host that has none of its own. */
  pooled: RunWindow;
  /** Least recently used first. */
  hosts: RunWindow[];
  /** The hosts of the last few runs, oldest first. */
  recentHosts: string[];
  /** The last step by which all hosts' runs were moved, until it is undone. */
  sharedStep: number;
  /** Log time against how far a new host's probes lie outside those known. */
  hostProbes: Regression;
  /** How far first runs on a host lay from the pooled estimate, beyond the usual error. */
  hostSpread: number;
  /** Running losses of the estimates for hosts with few runs: from their own runs, and from the pooled ones. */
  newHostLosses: { own: number; pooled: number };
  /** How far to move towards the simpler ensemble when the last run lacked the present readings. */
  fallback: Regression;
  outliers: OutlierHistory;
  batch: LastBatch;
  /** For runs without any reading. */
  history: Ensemble;
  /** For signals without timed probes. */
  passive: Ensemble | null;
  /** One for each probe method, least recently used first. */
  probed: Ensemble[];
  /** Running error with and without timed probes, on the same runs. */
  probeLosses: { runs: number; probed: number; unprobed: number };
}

export const FALLBACK_VARIANCE = 0.05;
const FIRST_FALLBACK_WEIGHT = 0.6;
const FIRST_HOST_SPREAD = 0.15;
const FIRST_PERSISTENCE = 0.3;

const STORED = fields<BlendState>({
  runs: checkCount,
  timeouts: checkCount,
  signals: list(SIGNAL),
  curve: SIZE_CURVE,
  pooled: RUN_WINDOW,
  hosts: list(RUN_WINDOW),
  recentHosts: list(checkText),
  sharedStep: checkFinite,
  hostProbes: where(REGRESSION, 'a weight for each probe', ({ weights }) => weights.length === PROBE_SLOTS),
  hostSpread: checkNonNegative,
  newHostLosses: fields({ own: checkNonNegative, pooled: checkNonNegative }),
  fallback: where(REGRESSION, 'one weight', ({ weights }) => weights.length === 1),
  outliers: fields({ persistence: checkNonNegative, lastError: checkFinite }),
  batch: LAST_BATCH,
  history: ENSEMBLE,
  passive: nullable(ENSEMBLE),
  probed: list(ENSEMBLE),
  probeLosses: fields({ runs: checkCount, probed: checkNonNegative, unprobed: checkNonNegative }),
});

/** Reads what `storedForm` gave. */
export const STATE: Check<BlendState> = where(
  (name, value) => {
    const state = STORED(name, value);
    if (state.hosts.length === 1) state.pooled.pastRuns = state.hosts[0]!.pastRuns.map((run) => ({ ...run }));
    return state;
  },
  'runs, readings and weights that belong together',
  isConsistent,
);

/** A copy for a snapshot. With one host the pooled runs are that host's, so they are left out, which halves it. */
export function storedForm(state: BlendState): BlendState {
  return structuredClone(
    state.hosts.length === 1 ? { ...state, pooled: { ...state.pooled, pastRuns: [] } } : state,
  );
}

function isConsistent(state: BlendState): boolean {
  const slots = PROBE_SLOTS + state.signals.length;
  return (
    state.timeouts <= state.runs &&
    state.signals.length <= MOST_SIGNALS &&
    state.history.sensitivity.weights.length === 0 &&
    informedEnsembles(state).every((ensemble) => ensemble.sensitivity.weights.length === slots) &&
    (state.runs === 0 || windowsOf(state).every(({ pastRuns }) => pastRuns.length > 0)) &&
    windowsOf(state).every(({ pastRuns }) =>
      pastRuns.every(({ present, values }) => present < 2 ** values.length),
    )
  );
}

export function newState(): BlendState {
  return {
    runs: 0,
    timeouts: 0,
    signals: [],
    curve: newSizeCurve(),
    pooled: newWindow(''),
    hosts: [],
    recentHosts: [],
    sharedStep: 0,
    hostProbes: newRegression(HOST_PROBE_PRIOR, HOST_PROBE_VARIANCE),
    hostSpread: FIRST_HOST_SPREAD,
    newHostLosses: { own: 0, pooled: 0 },
    fallback: newRegression([FIRST_FALLBACK_WEIGHT], FALLBACK_VARIANCE),
    outliers: { persistence: FIRST_PERSISTENCE, lastError: 0 },
    batch: newBatch(),
    history: newEnsemble(null, 0),
    passive: null,
    probed: [],
    probeLosses: { runs: 0, probed: 0, unprobed: 0 },
  };
}

/** The ensembles that use readings. */
export function informedEnsembles({ passive, probed }: BlendState): Ensemble[] {
  return passive ? [passive, ...probed] : probed;
}

export function windowsOf({ pooled, hosts }: BlendState): RunWindow[] {
  return [pooled, ...hosts];
}

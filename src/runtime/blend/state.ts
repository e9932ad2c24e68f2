import { type Check, checkCount, checkFinite, checkNonNegative } from '../../core/checks.js';
import { fields, list, nullable, where } from '../../core/shapes.js';
import { MOST_SIGNALS, PROBE_SLOTS, type Signal, SIGNAL } from './readings.js';
import { newRegression, type Regression, REGRESSION } from './regression.js';
import { newSizeCurve, SIZE_CURVE, type SizeCurve } from './size-curve.js';
import type { Temper } from './surprise.js';
import { newTrack, type Track, TRACK } from './track.js';
import { newView, type View, VIEW } from './view.js';

/** All that a `RuntimeModel` knows, as plain data that JSON keeps exactly. */
export interface State {
  runs: number;
  signals: Signal[];
  curve: SizeCurve;
  /** The runs of all hosts, for a host that has none of its own. */
  pooled: Track;
  /** Least recently used first. */
  hosts: Track[];
  /** How far first runs on a host lay from the pooled estimate, beyond the usual error. */
  hostSpread: number;
  /** Running losses of a young host's own runs, and of the pooled ones, as guides to its next run. */
  youth: { own: number; pooled: number };
  /** How far to move towards the simpler view when the last run lacked the present readings. */
  fallback: Regression;
  temper: Temper;
  history: View;
  /** For signals without timed probes. */
  passive: View | null;
  /** One for each probe method, least recently used first. */
  probed: View[];
  /** Running error with and without timed probes, on the same runs. */
  gain: { runs: number; probed: number; unprobed: number };
}

export const FALLBACK_VARIANCE = 0.05;

const STORED = fields<State>({
  runs: checkCount,
  signals: list(SIGNAL),
  curve: SIZE_CURVE,
  pooled: TRACK,
  hosts: list(TRACK),
  hostSpread: checkNonNegative,
  youth: fields({ own: checkNonNegative, pooled: checkNonNegative }),
  fallback: where(REGRESSION, 'one weight', ({ weights }) => weights.length === 1),
  temper: fields({ persistence: checkNonNegative, lastWild: checkFinite }),
  history: VIEW,
  passive: nullable(VIEW),
  probed: list(VIEW),
  gain: fields({ runs: checkCount, probed: checkNonNegative, unprobed: checkNonNegative }),
});

/** Reads what `storedForm` gave. */
export const STATE: Check<State> = where(
  (name, value) => {
    const state = STORED(name, value);
    if (state.hosts.length === 1)
      state.pooled.entries = state.hosts[0]!.entries.map((entry) => ({ ...entry }));
    return state;
  },
  'runs, readings and weights that belong together',
  isWhole,
);

/** A copy for a snapshot. With one host the pooled runs are that host's, so they are left out, which halves it. */
export function storedForm(state: State): State {
  return structuredClone(
    state.hosts.length === 1 ? { ...state, pooled: { ...state.pooled, entries: [] } } : state,
  );
}

function isWhole(state: State): boolean {
  const slots = PROBE_SLOTS + state.signals.length;
  return (
    state.signals.length <= MOST_SIGNALS &&
    state.history.sensitivity.weights.length === 0 &&
    informedViews(state).every((view) => view.sensitivity.weights.length === slots) &&
    (state.runs === 0 || tracksOf(state).every(({ entries }) => entries.length > 0)) &&
    tracksOf(state).every(({ entries }) =>
      entries.every(({ present, values }) => present < 2 ** values.length),
    )
  );
}

export function newState(): State {
  return {
    runs: 0,
    signals: [],
    curve: newSizeCurve(),
    pooled: newTrack(''),
    hosts: [],
    hostSpread: 0.15,
    youth: { own: 0, pooled: 0 },
    fallback: newRegression([0.6], FALLBACK_VARIANCE),
    temper: { persistence: 0.3, lastWild: 0 },
    history: newView(null, 0),
    passive: null,
    probed: [],
    gain: { runs: 0, probed: 0, unprobed: 0 },
  };
}

/** The views that use readings. */
export function informedViews({ passive, probed }: State): View[] {
  return passive ? [passive, ...probed] : probed;
}

export function tracksOf({ pooled, hosts }: State): Track[] {
  return [pooled, ...hosts];
}

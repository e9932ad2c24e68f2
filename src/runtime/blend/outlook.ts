import type { Conditions } from '../../core/run.js';
import { clamp } from '../../core/statistics.js';
import { PROBE_BITS, type Readings, slotScales } from './readings.js';
import type { State } from './state.js';
import type { Query } from './survey.js';
import type { Track } from './track.js';
import { type Forecast, forecast, type View } from './view.js';

/** The model's view of one coming run, apart from its size. */
export interface Outlook {
  host: string | undefined;
  query: Query;
  /** The host's own runs, or the pooled ones for a host without any. */
  track: Track;
  /** The views that the readings allow, from history alone to the best informed. */
  views: View[];
  /** Of the best informed view. */
  forecast: Forecast;
  /** When the last run lacked these readings: the estimates with and without them. */
  fallback: { informed: number; simpler: number } | undefined;
  /** For a host with few runs: the estimates from those alone and from all hosts' runs. */
  youth: { own: number; pooled: number } | undefined;
  /** The error expected because the host is unknown. */
  hostDoubt: number;
}

/** A host with fewer runs than this still leans on the others. */
const GROWN = 12;

/** `state` must have learnt a run. */
export function lookAhead(state: State, { host, time }: Conditions, readings: Readings): Outlook {
  const own = state.hosts.findLast((track) => track.host === (host ?? ''));
  const track = own ?? state.pooled;
  const views = [state.history];
  if (state.passive && readings.present & ~PROBE_BITS) views.push(state.passive);
  for (const view of state.probed) if (view.method === readings.method) views.push(view);
  const query = { readings, time, scales: slotScales(state.signals) };
  const made = forecast(views[views.length - 1]!, track, query);

  let fallback: Outlook['fallback'];
  const last = track.entries[track.entries.length - 1]!;
  const simpler = views.findLast((view) =>
    view === state.passive ? last.present & ~PROBE_BITS : view.method === null || view.method === last.method,
  )!;
  if (simpler !== made.view) {
    // With readings on few runs, the simpler view has learnt from many more, and knows the recent ones better.
    fallback = { informed: made.work, simpler: forecast(simpler, track, query).work };
    made.work += clamp(state.fallback.weights[0]!, 0, 1) * (fallback.simpler - fallback.informed);
  }

  let youth: Outlook['youth'];
  const runs = track.entries.length;
  if (own && runs < GROWN && state.runs > runs) {
    youth = { own: made.work, pooled: forecast(made.view, state.pooled, query).work };
    const lead = Math.min(state.youth.own - state.youth.pooled, 20);
    // A difference far beyond the noise is the host's own, whatever earlier hosts were like.
    const evidence = (runs * ((youth.own - youth.pooled) / made.scale) ** 2) / 4;
    const pooledShare = 1 / (1 + 2 * runs * Math.exp(evidence - Math.min(0.3 * lead, 4)));
    made.work += pooledShare * (youth.pooled - youth.own);
  }
  const familiar = own !== undefined || (host === undefined && state.hosts.length === 1);
  return {
    host,
    query,
    track,
    views,
    forecast: made,
    fallback,
    youth,
    hostDoubt: familiar ? 0 : state.hostSpread,
  };
}

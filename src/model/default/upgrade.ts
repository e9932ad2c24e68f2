import { newState } from './state.js';

/** The fields of a version 1 snapshot that have another name since. No key in a snapshot is the user's own. */
const RENAMED: ReadonlyMap<string, string> = new Map([
  ['entries', 'pastRuns'],
  ['miss', 'error'],
  ['settled', 'runsSinceStep'],
  ['departure', 'lastingStep'],
  ['streak', 'deviations'],
  ['calm', 'scatterBeforeStep'],
  ['excess', 'outlierExcess'],
  ['excessAge', 'runsSinceOutlier'],
  ['doubt', 'exponentError'],
  ['youth', 'newHostLosses'],
  ['temper', 'outliers'],
  ['lastWild', 'lastError'],
  ['gain', 'probeLosses'],
]);

/** A version 1 signal is taken to have ranged over this many spreads on either side of its centre. */
const SIGNAL_RANGE = 4;

/** A version 1 snapshot in today's layout, still unchecked. */
export function fromVersion1(json: unknown): unknown {
  if (Array.isArray(json)) return json.map(fromVersion1);
  if (typeof json !== 'object' || json === null) return json;
  const entries = Object.entries(json).map(
    ([key, value]) => [RENAMED.get(key) ?? key, fromVersion1(value)] as const,
  );
  const renamed = Object.fromEntries(entries);
  return { ...addedFields(renamed), ...renamed };
}

/** Each kind of object is told by a field that it alone has. */
function addedFields(old: Record<string, unknown>): object {
  if ('hostSpread' in old) {
    const { timeouts, recentHosts, sharedStep, hostProbes, batch } = newState();
    return { timeouts, recentHosts, sharedStep, hostProbes, batch };
  }
  if ('pastRuns' in old) return { timeouts: null };
  if ('stack' in old)
    return {
      medianStack: old.stack,
      medianLosses: old.losses,
      quantileLosses: { calibrated: 0, empirical: 0 },
    };
  if (!('centre' in old)) return {};
  const [centre, reach] = [Number(old.centre), SIGNAL_RANGE * Number(old.spread)];
  return { least: centre - reach, most: centre + reach };
}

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

/** A version 1 snapshot in today's layout, still unchecked. */
export function fromVersion1(json: unknown): unknown {
  if (Array.isArray(json)) return json.map(fromVersion1);
  if (typeof json !== 'object' || json === null) return json;
  return Object.fromEntries(
    Object.entries(json).map(([key, value]) => [RENAMED.get(key) ?? key, fromVersion1(value)]),
  );
}

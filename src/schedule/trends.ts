import { fields, optional } from '../core/shapes.js';
import type { Amounts } from './demand.js';
import { checkEpisodes, type Episodes, type Scale, withValue } from './episodes.js';
import type { Slice } from './load.js';

/** The resources whose demand comes and goes. Memory is held, not used in bursts. */
export const TRENDED = ['cpu', 'io'] as const;

/** The episodes of each resource. */
export type Trends = Partial<Record<(typeof TRENDED)[number], Episodes>>;

/** The scheduler's sense of time. */
export interface Timing {
  now: () => number;
  slices: readonly Slice[];
  lookaheadSeconds: number;
  staleSeconds: number;
}

/** The least change that starts an episode: a share of one core, or of a host's disk traffic. */
const LEAST_CHANGE = { cpu: 0.05, io: 0.01 };

export const checkTrends = fields<Trends>({ cpu: optional(checkEpisodes), io: optional(checkEpisodes) });

/** Undefined for a resource that the host gives no capacity for, which plays no part in decisions. */
export function scaleOf(resource: keyof Trends, capacities: Amounts, timing: Timing): Scale | undefined {
  const capacity = capacities[resource];
  if (capacity === undefined) return undefined;
  const leastChange = LEAST_CHANGE[resource] * (resource === 'cpu' ? Math.min(1, capacity) : capacity);
  return {
    capacity,
    leastChange,
    lookaheadSeconds: timing.lookaheadSeconds,
    staleSeconds: timing.staleSeconds,
  };
}

export function withAmounts(
  trends: Trends,
  time: number,
  amounts: Amounts,
  capacity: Amounts,
  timing: Timing,
): Trends {
  const next = { ...trends };
  for (const resource of TRENDED) {
    const [value, scale] = [amounts[resource], scaleOf(resource, capacity, timing)];
    if (value !== undefined && scale) next[resource] = withValue(trends[resource], time, value, scale);
  }
  return next;
}

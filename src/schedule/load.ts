import { type Resource, RESOURCES } from '../sample.js';
import type { Outlook, Profile } from './demand.js';

/** A stretch of the future over which demand counts as constant. */
export interface Slice {
  aheadSeconds: number;
  seconds: number;
}

/** How the affinity between two workloads is looked up. */
export interface Labelled {
  kind?: string;
  profile?: Profile;
}

/** A workload's demand in the form that is quick to add up: one cell for each slice and resource. */
export interface Load extends Labelled {
  means: number[];
  variances: number[];
  /** One bit for each resource that was measured. */
  measured: number;
}

export const RESOURCE_COUNT = RESOURCES.length;
export const PRESENT: readonly Slice[] = [{ aheadSeconds: 0, seconds: 1 }];

/** Near slices are shorter, because forecasts change fastest there. */
const SLICE_EDGES = [0, 0.08, 0.2, 0.4, 0.65, 1];

export function slicesOf(startSeconds: number, lengthSeconds: number): Slice[] {
  return SLICE_EDGES.slice(1).map((end, index) => {
    const start = SLICE_EDGES[index]!;
    return {
      aheadSeconds: startSeconds + (lengthSeconds * (start + end)) / 2,
      seconds: lengthSeconds * (end - start),
    };
  });
}

export function loadOf(
  outlook: Omit<Outlook, 'time'>,
  slices: readonly Slice[],
  kind?: string,
  secondsLeft = Infinity,
): Load {
  const load: Load = { kind, profile: outlook.profile, means: [], variances: [], measured: 0 };
  for (const { aheadSeconds } of slices) {
    RESOURCES.forEach((resource, index) => {
      if (outlook.demand[resource] !== undefined) load.measured |= 1 << index;
      const [mean, spread] = aheadSeconds > secondsLeft ? [0, 0] : demandAt(outlook, resource, aheadSeconds);
      load.means.push(mean);
      load.variances.push(spread * spread);
    });
  }
  return load;
}

function demandAt(
  { demand, ahead = [] }: Omit<Outlook, 'time'>,
  resource: Resource,
  aheadSeconds: number,
): [mean: number, spread: number] {
  let [seconds, mean, spread] = [0, demand[resource] ?? 0, 0];
  for (const next of ahead) {
    const nextMean = next.demand[resource];
    if (nextMean === undefined) continue;
    const nextSpread = next.spread?.[resource] ?? 0;
    if (next.aheadSeconds >= aheadSeconds) {
      const way = (aheadSeconds - seconds) / (next.aheadSeconds - seconds);
      return [mean + way * (nextMean - mean), spread + way * (nextSpread - spread)];
    }
    [seconds, mean, spread] = [next.aheadSeconds, nextMean, nextSpread];
  }
  return [mean, spread];
}

/** `factors` has one entry for each resource. */
export function scaledLoad(load: Load, factors: readonly number[]): Load {
  return { ...load, means: load.means.map((mean, cell) => mean * factors[cell % RESOURCE_COUNT]!) };
}

/** The mean and variance of a workload drawn at random from `loads`, which must not be empty. */
export function typicalLoad(loads: readonly Load[]): Load {
  const first = loads[0]!;
  const average = (of: (load: Load) => number): number =>
    loads.reduce((total, load) => total + of(load), 0) / loads.length;
  const means = first.means.map((_, cell) => average((load) => load.means[cell]!));
  return {
    kind: first.kind,
    profile: loads.every(({ profile }) => profile === first.profile) ? first.profile : undefined,
    means,
    variances: means.map((mean, cell) =>
      average((load) => load.variances[cell]! + (load.means[cell]! - mean) ** 2),
    ),
    measured: loads.reduce((bits, load) => bits | load.measured, 0),
  };
}

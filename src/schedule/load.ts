import { RESOURCES } from '../core/sample.js';
import { filled, mean } from '../core/statistics.js';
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
  const means = filled(slices.length * RESOURCE_COUNT);
  const load: Load = { kind, profile: outlook.profile, means, variances: means.slice(), measured: 0 };
  const ahead = outlook.ahead ?? [];
  for (let index = 0; index < RESOURCE_COUNT; index++) {
    const resource = RESOURCES[index]!;
    const present = outlook.demand[resource];
    if (present === undefined) continue;
    load.measured |= 1 << index;
    // Walks the slices and the moments together, drawing a line from each moment to the next.
    let slice = 0;
    let from = { seconds: 0, mean: present, spread: 0 };
    for (let moment = 0; moment <= ahead.length && slice < slices.length; moment++) {
      const next = ahead[moment];
      const level = next ? next.demand[resource] : from.mean;
      if (level === undefined) continue;
      const spread = next ? (next.spread?.[resource] ?? 0) : from.spread;
      const seconds = next?.aheadSeconds ?? Infinity;
      const end = Math.min(seconds, secondsLeft);
      for (; slice < slices.length && slices[slice]!.aheadSeconds <= end; slice++) {
        const way = (slices[slice]!.aheadSeconds - from.seconds) / (seconds - from.seconds);
        const deviation = from.spread + way * (spread - from.spread);
        means[slice * RESOURCE_COUNT + index] = from.mean + way * (level - from.mean);
        load.variances[slice * RESOURCE_COUNT + index] = deviation * deviation;
      }
      from = { seconds, mean: level, spread };
    }
  }
  return load;
}

/** The mean and variance of a workload drawn at random from `loads`, which must not be empty. */
export function typicalLoad(loads: readonly Load[]): Load {
  const first = loads[0]!;
  const means = first.means.map((_, cell) => mean(loads.map((load) => load.means[cell]!)));
  return {
    kind: first.kind,
    profile: loads.every(({ profile }) => profile === first.profile) ? first.profile : undefined,
    means,
    variances: means.map((centre, cell) =>
      mean(loads.map((load) => load.variances[cell]! + (load.means[cell]! - centre) ** 2)),
    ),
    measured: loads.reduce((bits, load) => bits | load.measured, 0),
  };
}

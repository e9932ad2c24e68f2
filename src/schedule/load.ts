import { type Resource, RESOURCES } from '../core/sample.js';
import type { Amounts, Outlook, Profile } from './demand.js';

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
  const means: number[] = [];
  for (let cell = 0; cell < slices.length * RESOURCE_COUNT; cell++) means.push(0);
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
      const mean = next ? next.demand[resource] : from.mean;
      if (mean === undefined) continue;
      const spread = next ? (next.spread?.[resource] ?? 0) : from.spread;
      const seconds = next?.aheadSeconds ?? Infinity;
      for (
        ;
        slice < slices.length && slices[slice]!.aheadSeconds <= Math.min(seconds, secondsLeft);
        slice++
      ) {
        const way = (slices[slice]!.aheadSeconds - from.seconds) / (seconds - from.seconds);
        const deviation = from.spread + way * (spread - from.spread);
        means[slice * RESOURCE_COUNT + index] = from.mean + way * (mean - from.mean);
        load.variances[slice * RESOURCE_COUNT + index] = deviation * deviation;
      }
      from = { seconds, mean, spread };
    }
  }
  return load;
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

// On a full host, use without waiting says only that demand is higher. This guesses by how much.

/** Measured use never quite adds up to the capacity. */
export const FULL_SHARE = 0.95;

/**
 * Demand / use for each cell of a load; absent where nothing is hidden. Two contenders may each want all of a full
 * resource, while many fill it by chance and only just, so n of them are taken to want 1 + 1 / (n − 1)² times the
 * capacity. They are counted by size (the inverse Simpson index), so that idle ones do not count. A slice in which
 * the host is not forecast to be full is left alone.
 */
export function hiddenFactors(
  loads: readonly (Load | undefined)[],
  capacities: Amounts,
  full: readonly Resource[],
  sliceCount: number,
): number[] {
  const factors: number[] = [];
  for (const resource of full) {
    const capacity = capacities[resource]!;
    for (let cell = RESOURCES.indexOf(resource); cell < sliceCount * RESOURCE_COUNT; cell += RESOURCE_COUNT) {
      let total = 0;
      let squares = 0;
      for (const load of loads) {
        total += load?.means[cell] ?? 0;
        squares += (load?.means[cell] ?? 0) ** 2;
      }
      const contenders = Math.max(2, (total * total) / squares);
      const factor = ((1 + 1 / (contenders - 1) ** 2) * capacity) / total;
      if (total >= FULL_SHARE * capacity && factor > 1) factors[cell] = factor;
    }
  }
  return factors;
}

/** The load raised by `factors`, in the resources whose waiting was not measured. */
export function withHidden(load: Load, floors: readonly Resource[], factors: readonly number[]): Load {
  const hides = (cell: number): boolean => floors.includes(RESOURCES[cell % RESOURCE_COUNT]!);
  return {
    ...load,
    means: load.means.map((mean, cell) => (hides(cell) ? mean * (factors[cell] ?? 1) : mean)),
  };
}

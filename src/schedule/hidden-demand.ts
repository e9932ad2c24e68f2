// On a full host, use without waiting says only that demand is higher. This guesses by how much.
import { type Resource, RESOURCES } from '../core/sample.js';
import type { Amounts } from './demand.js';
import { type Load, RESOURCE_COUNT } from './load.js';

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

import { selectInPlace } from '../../core/statistics.js';

/** Median of the first `length` values, which it reorders. O(length), and allocates nothing. */
export function medianInPlace(values: Float64Array, length: number): number {
  const middle = length >> 1;
  selectInPlace(values, length, middle);
  if (length % 2 === 1) return values[middle]!;
  let below = values[0]!;
  for (let index = 1; index < middle; index++) if (values[index]! > below) below = values[index]!;
  return below / 2 + values[middle]! / 2;
}

const scratch = new Float64Array(256);

/** Median of the `count` values before `end`, or of as many as there are. */
export function medianOfLast(values: ArrayLike<number>, end: number, count: number): number {
  const length = Math.min(count, end);
  const copy = scratch;
  for (let index = 0; index < length; index++) copy[index] = values[end - length + index]!;
  return medianInPlace(copy, length);
}

/**
 * The value with half the weight on either side, among the first `length`, or else with the weight `needed` up to
 * it. Overwrites both arrays; O(length).
 */
export function weightedMedianInPlace(
  values: Float64Array,
  weights: Float64Array,
  length: number,
  needed = 0,
): number {
  if (needed === 0) for (let index = 0; index < length; index++) needed += weights[index]! / 2;
  for (;;) {
    const pivot = values[length >> 1]!;
    let below = 0;
    let equal = 0;
    for (let index = 0; index < length; index++) {
      // Products in place of branches, which on unordered values the processor would mispredict half the time.
      below += weights[index]! * +(values[index]! < pivot);
      equal += weights[index]! * +(values[index]! === pivot);
    }
    const side = below >= needed ? -1 : 1;
    if (side > 0) needed -= below + equal;
    if (side > 0 && needed <= 0) return pivot;
    let kept = 0;
    for (let index = 0; index < length; index++) {
      const value = (values[kept] = values[index]!);
      weights[kept] = weights[index]!;
      kept += +(side * (value - pivot) > 0);
    }
    if (kept === 0) return pivot;
    length = kept;
  }
}

export function clamp(value: number, least: number, most: number): number {
  return value < least ? least : value > most ? most : value;
}

const ZEROS = [0.5].slice(1);

/** Zeros that the engine keeps as floating-point numbers, so that loops over all such lists stay quick. */
export function filled(length: number): number[] {
  if (length > 4096) return Array<number>(length).fill(0);
  while (ZEROS.length < length) ZEROS.push(0);
  return ZEROS.slice(0, length);
}

export function sum(values: ArrayLike<number>): number {
  let total = 0;
  for (let index = 0; index < values.length; index++) total += values[index]!;
  return total;
}

/** The sum of products, over the length of `weights`. */
export function dot(weights: ArrayLike<number>, values: ArrayLike<number>): number {
  let total = 0;
  for (let index = 0; index < weights.length; index++) total += weights[index]! * values[index]!;
  return total;
}

/** `values` must not be empty. */
export function mean(values: ArrayLike<number>): number {
  return sum(values) / values.length;
}

/** Quantile of ascending, non-empty values, interpolated linearly (Hyndman and Fan's type 7, as NumPy). O(1). */
export function quantileOfSorted(sorted: ArrayLike<number>, q: number): number {
  const place = q * (sorted.length - 1);
  const below = Math.floor(place);
  const low = sorted[below]!;
  return place === below ? low : low + (place - below) * (sorted[below + 1]! - low);
}

/** As {@link quantileOfSorted}, for values in any order. O(n log n). */
export function quantile(values: ArrayLike<number>, q: number): number {
  return quantileOfSorted(new Float64Array(values).sort(), q);
}

export function median(values: ArrayLike<number>): number {
  return quantile(values, 0.5);
}

/** The items by their key, in the order of first appearance, as `Map.groupBy` gives them from Node 21 on. */
export function groupBy<Item, Key>(items: Iterable<Item>, keyOf: (item: Item) => Key): Map<Key, Item[]> {
  const groups = new Map<Key, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

/** Median of the first `length` values, which it reorders. Hoare's selection: O(length), and allocates nothing. */
export function medianInPlace(values: Float64Array, length: number): number {
  const middle = length >> 1;
  for (let left = 0, right = length - 1; left < right;) {
    const pivot = values[middle]!;
    let up = left;
    let down = right;
    while (up <= down) {
      while (values[up]! < pivot) up++;
      while (values[down]! > pivot) down--;
      if (up > down) break;
      const held = values[up]!;
      values[up++] = values[down]!;
      values[down--] = held;
    }
    if (down < middle) left = up;
    if (middle < up) right = down;
  }
  if (length % 2 === 1) return values[middle]!;
  let below = values[0]!;
  for (let index = 1; index < middle; index++) if (values[index]! > below) below = values[index]!;
  return (below + values[middle]!) / 2;
}

const scratch = new Float64Array(256);

/** Median of the `count` values before `end`, or of as many as there are. */
export function medianOfLast(values: ArrayLike<number>, end: number, count: number): number {
  const length = Math.min(count, end);
  for (let index = 0; index < length; index++) scratch[index] = values[end - length + index]!;
  return medianInPlace(scratch, length);
}

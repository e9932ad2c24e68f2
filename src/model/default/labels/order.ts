/** Room for an index in a sort key. No list of runs or neighbours is as long. */
const INDEXES = 2 ** 14;
/** Log times closer than one part in this many count as equal. */
const STEPS = 2 ** 20;

/**
 * The indexes of log times, from the least to the greatest. Each is packed with its index into one number, because
 * a typed array sorts several times quicker than an array with a comparison function.
 */
export function orderOf(logs: readonly number[]): number[] {
  const keys = new Float64Array(logs.length);
  for (let index = 0; index < logs.length; index++)
    keys[index] = Math.round(logs[index]! * STEPS) * INDEXES + index;
  keys.sort();
  return logs.map((_, place) => keys[place]! - Math.floor(keys[place]! / INDEXES) * INDEXES);
}

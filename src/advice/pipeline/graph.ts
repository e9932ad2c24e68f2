import { ForerunError } from '../../core/errors.js';

/** A pipeline's steps by their index. */
export interface Graph {
  /** For each step, the steps that wait for it. */
  next: number[][];
  /** Every step, after all that it waits for. */
  sorted: number[];
}

const MOST_NAMED = 8;

function refuse(message: string): never {
  throw new ForerunError('INVALID_ARGUMENT', message);
}

/** Checks the steps' ids and edges, and sorts them by Kahn's method. O(steps + edges). */
export function graphOf(steps: readonly { id: string; after?: readonly string[] }[]): Graph {
  const indexes = new Map<string, number>();
  steps.forEach(({ id }, index) => {
    if (indexes.set(id, index).size === index) refuse(`The pipeline has two steps with the id "${id}"`);
  });
  const next = steps.map((): number[] => []);
  const waiting = steps.map(({ id, after = [] }, index) => {
    for (const earlier of after)
      next[
        indexes.get(earlier) ??
          refuse(`The step "${id}" comes after "${earlier}", which is not in the pipeline`)
      ]!.push(index);
    return after.length;
  });
  const sorted = waiting.flatMap((count, index) => (count === 0 ? index : []));
  for (const index of sorted)
    for (const later of next[index]!) if (--waiting[later]! === 0) sorted.push(later);
  if (sorted.length === steps.length) return { next, sorted };

  // Each step that is left waits for another that is left, so walking back from any of them comes round.
  const path = new Set<string>();
  let step = steps[waiting.findIndex((count) => count > 0)]!;
  for (
    ;
    !path.has(step.id);
    step = steps[indexes.get(step.after!.find((id) => waiting[indexes.get(id)!]! > 0)!)!]!
  )
    path.add(step.id);
  const cycle = [...path].slice([...path].indexOf(step.id)).map((id) => `"${id}"`);
  const named = cycle.length > MOST_NAMED ? [...cycle.slice(0, MOST_NAMED), '…'] : cycle;
  return refuse(`The pipeline has a cycle: ${[...named, cycle[0]].join(' after ')}`);
}

/** For each step, the longest path from its start to the pipeline's end: its upward rank, as in HEFT. */
export function pathsToEnd({ next, sorted }: Graph, seconds: ArrayLike<number>): Float64Array {
  const lengths = new Float64Array(sorted.length);
  for (const index of sorted.toReversed())
    lengths[index] =
      seconds[index]! + next[index]!.reduce((longest, later) => Math.max(longest, lengths[later]!), 0);
  return lengths;
}

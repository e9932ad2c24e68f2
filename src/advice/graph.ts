/** Tasks that wait for one another, by their index. */
export interface Graph {
  /** For each task, those that wait for it. */
  next: number[][];
  /** The tasks that can ever start, each after all that it waits for. */
  sorted: number[];
  /** Why some cannot: a cycle or an unknown id. */
  fault?: string;
}

const MOST_NAMED = 8;

/**
 * Sorts tasks with distinct ids by Kahn's method. O(tasks + edges).
 *
 * @param isKnown - Whether an id that is not among them is that of an earlier task.
 */
export function graphOf(
  tasks: readonly { id: string; after?: readonly string[] }[],
  isKnown: (id: string) => boolean = () => false,
): Graph {
  const indexes = new Map(tasks.map(({ id }, index) => [id, index]));
  const next = tasks.map((): number[] => []);
  let fault: string | undefined;
  const waiting = tasks.map(({ id, after = [] }, index) => {
    const open = after.filter((earlier) => indexes.has(earlier) || !isKnown(earlier));
    for (const earlier of open)
      if (indexes.has(earlier)) next[indexes.get(earlier)!]!.push(index);
      else fault ??= `"${id}" comes after "${earlier}", which is an unknown id`;
    return open.length;
  });
  const sorted = waiting.flatMap((count, index) => (count === 0 ? index : []));
  for (const index of sorted)
    for (const later of next[index]!) if (--waiting[later]! === 0) sorted.push(later);
  if (fault !== undefined || sorted.length === tasks.length) return { next, sorted, fault };

  // Each task that is left waits for another that is left, so walking back from any of them comes round.
  const isLeft = (id: string): boolean => waiting[indexes.get(id)!]! > 0;
  const path = new Set<string>();
  let { id } = tasks.find((task) => isLeft(task.id))!;
  for (; !path.has(id); id = tasks[indexes.get(id)!]!.after!.find(isLeft)!) path.add(id);
  const cycle = [...path].slice([...path].indexOf(id)).map((each) => `"${each}"`);
  const named = cycle.length > MOST_NAMED ? [...cycle.slice(0, MOST_NAMED), '…'] : cycle;
  return { next, sorted, fault: `There is a cycle: ${[...named, cycle[0]].join(' after ')}` };
}

/** For each task, the longest path from its start to the end: its upward rank, as in HEFT. */
export function pathsToEnd({ next, sorted }: Graph, seconds: ArrayLike<number>): Float64Array {
  const lengths = new Float64Array(sorted.length);
  for (const index of sorted.toReversed())
    lengths[index] =
      seconds[index]! + next[index]!.reduce((longest, later) => Math.max(longest, lengths[later]!), 0);
  return lengths;
}

import { Heap } from './heap.js';

/** Room for tasks. Without `memory` or `cores`, those set no limit. */
export interface Capacity {
  slots: number;
  memory?: number;
  cores?: number;
}

/** Tasks, known by their index. One that is neither waiting nor running is done. */
export interface TaskSet {
  count: number;
  /** In the order in which they are offered a slot. */
  waiting: readonly number[];
  running: readonly (readonly [task: number, host: number])[];
  /** For each task, those that wait for it. */
  next?: readonly (readonly number[])[];
  memory?: ArrayLike<number>;
  cores?: ArrayLike<number>;
}

/** For how long a task holds its slot from `now`, with `others` on its host. Infinity leaves it to another host. */
export type Duration = (task: number, host: number, now: number, others: number) => number;

/**
 * Plays tasks on slots (list scheduling). A host with room takes the first ready task that fits, and where several
 * have room, the first host does. A play costs O((tasks + edges) log tasks), and O(hosts) when tasks become ready.
 */
export class Simulator {
  /** Of the latest play, in seconds from now. */
  readonly starts: Float64Array;
  readonly ends: Float64Array;
  readonly hostOf: Int32Array;
  readonly #tasks: TaskSet;
  readonly #hosts: readonly Capacity[];
  readonly #places: Int32Array;
  /** For a waiting task, how many unfinished tasks it waits for. Negative for any other, so that it never starts. */
  readonly #waitsFor: Int32Array;
  /** A tournament tree over `waiting`. A leaf is a ready task's memory or Infinity, and a node the least below it. */
  readonly #readyAtFirst: Float64Array;
  /** The task whose end let each one start, by freeing it or its slot; −1 for none. */
  readonly #causes: Int32Array;
  readonly #busy: Heap;
  /** What is in use on each host. A play leaves it at 0. */
  readonly #taken: Required<Capacity>[];
  #last = -1;

  constructor(tasks: TaskSet, hosts: readonly Capacity[]) {
    const { count, waiting, running, next, memory } = tasks;
    this.#tasks = tasks;
    this.#hosts = hosts;
    this.starts = new Float64Array(count);
    this.ends = new Float64Array(count);
    this.hostOf = new Int32Array(count);
    this.#places = new Int32Array(count);
    this.#causes = new Int32Array(count).fill(-1);
    this.#taken = hosts.map(() => ({ slots: 0, memory: 0, cores: 0 }));
    this.#busy = new Heap(this.ends);
    this.#waitsFor = new Int32Array(count).fill(-count);
    for (const task of waiting) this.#waitsFor[task] = 0;
    for (const task of next ? [...waiting, ...running.map(([task]) => task)] : [])
      for (const later of next![task]!) this.#waitsFor[later]!++;
    this.#readyAtFirst = new Float64Array(2 << Math.ceil(Math.log2(waiting.length || 1))).fill(Infinity);
    waiting.forEach((task, place) => {
      this.#places[task] = place;
      if ((next ?? memory) && this.#waitsFor[task] === 0)
        setLeaf(this.#readyAtFirst, place, memory?.[task] ?? 0);
    });
  }

  /** When the last task ends. */
  play(duration: Duration): number {
    const { starts, ends, hostOf } = this;
    const { waiting, running, next, memory, cores } = this.#tasks;
    const hosts = this.#hosts;
    const busy = this.#busy;
    const taken = this.#taken;
    // Where no task can be held up by itself, they start strictly in order, and counting them is quicker than a tree.
    const ready = (next ?? memory) && this.#readyAtFirst.slice();
    const waitsFor = next && this.#waitsFor.slice();
    for (const [task, host] of running) {
      ends[task] = duration(task, host, 0, taken[host]!.slots);
      this.#count(task, (hostOf[task] = host), 1);
      busy.push(task);
    }
    for (let now = 0, cause = -1, begun = 0, first = 0, last = hosts.length - 1; ;) {
      for (let host = first; host <= last && ready?.[1] !== Infinity; host++) {
        const limits = hosts[host]!;
        for (const use = taken[host]!; use.slots < limits.slots && begun < waiting.length; begun++) {
          const place = ready ? firstWithin(ready, (limits.memory ?? Number.MAX_VALUE) - use.memory) : begun;
          if (place < 0) break;
          const task = waiting[place]!;
          if (cores && use.slots > 0 && use.cores + cores[task]! > (limits.cores ?? Infinity)) break;
          const seconds = duration(task, host, now, use.slots);
          if (seconds === Infinity) break;
          if (ready) setLeaf(ready, place, Infinity);
          starts[task] = now;
          ends[task] = now + seconds;
          this.#causes[task] = cause;
          this.#count(task, (hostOf[task] = host), 1);
          busy.push(task);
        }
      }
      this.#last = cause;
      if (busy.size === 0) return now;
      cause = busy.pop();
      now = ends[cause]!;
      this.#count(cause, (first = last = hostOf[cause]!), -1);
      if (waitsFor)
        for (const later of next[cause]!) {
          if (--waitsFor[later]! !== 0) continue;
          // Other hosts have no room for what was ready already, so only a smaller task is news to them.
          if ((memory?.[later] ?? 0) < ready![1]!) [first, last] = [0, hosts.length - 1];
          setLeaf(ready!, this.#places[later]!, memory?.[later] ?? 0);
        }
    }
  }

  /** Adds 1 for each task on the latest play's critical path. */
  countCritical(counts: Float64Array): void {
    for (let task = this.#last; task >= 0; task = this.#causes[task]!) counts[task]!++;
  }

  #count(task: number, host: number, sign: number): void {
    const { memory, cores } = this.#tasks;
    const use = this.#taken[host]!;
    use.slots += sign;
    // Rounding must leave nothing behind on an empty host.
    if (memory) use.memory = use.slots && use.memory + sign * memory[task]!;
    if (cores) use.cores = use.slots && use.cores + sign * cores[task]!;
  }
}

function setLeaf(tree: Float64Array, place: number, value: number): void {
  for (let node = tree.length / 2 + place, least = value; node > 0 && tree[node] !== least; node >>= 1) {
    tree[node] = least;
    least = Math.min(least, tree[node ^ 1]!);
  }
}

/** The place of the first leaf that is at most `room`, or −1. */
function firstWithin(tree: Float64Array, room: number): number {
  if (tree[1]! > room) return -1;
  const leaves = tree.length >> 1;
  let node = 1;
  while (node < leaves) node = 2 * node + Number(tree[2 * node]! > room);
  return node - leaves;
}

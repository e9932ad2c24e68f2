import { Heap } from '../heap.js';
import type { Graph } from './graph.js';

export type Status = 'waiting' | 'running' | 'done';

/** Plays a pipeline out on so many workers. Each free worker takes the ready step that comes first in `order`. */
export class Player {
  /** Of the latest play, in seconds from now. */
  readonly starts: Float64Array;
  readonly ends: Float64Array;
  readonly #next: number[][];
  readonly #workers: number;
  readonly #running: number[];
  /** For a waiting step, how many unfinished steps it waits for. Negative for any other, so that it never starts. */
  readonly #waitsFor: Int32Array;
  readonly #first: number[];
  /** The step whose end let each one start, by freeing it or a worker; −1 for none. */
  readonly #causes: Int32Array;
  readonly #ready: Heap;
  readonly #busy: Heap;
  #last = -1;

  constructor({ next }: Graph, status: Status[], order: number[], workers: number) {
    this.#next = next;
    this.#workers = workers;
    this.starts = new Float64Array(next.length);
    this.ends = new Float64Array(next.length);
    this.#causes = new Int32Array(next.length).fill(-1);
    this.#waitsFor = new Int32Array(next.length);
    next.forEach(
      (later, step) => status[step] !== 'done' && later.forEach((each) => this.#waitsFor[each]!++),
    );
    status.forEach((each, step) => each !== 'waiting' && (this.#waitsFor[step] = -1));
    this.#running = status.flatMap((each, step) => (each === 'running' ? step : []));
    this.#first = order.filter((step) => this.#waitsFor[step] === 0);
    const places = new Float64Array(next.length);
    order.forEach((step, place) => (places[step] = place));
    this.#ready = new Heap(places);
    this.#busy = new Heap(this.ends);
  }

  /** When the last step ends, if each has `seconds` still to run. O((steps + edges) log steps). */
  play(seconds: Float64Array): number {
    const { starts, ends } = this;
    const [ready, busy, waitsFor] = [this.#ready, this.#busy, this.#waitsFor.slice()];
    let free = this.#workers - this.#running.length;
    for (const step of this.#running) {
      ends[step] = seconds[step]!;
      busy.push(step);
    }
    for (const step of this.#first) ready.push(step);
    for (let now = 0, cause = -1; ;) {
      for (; free > 0 && ready.size > 0; free--) {
        const step = ready.pop();
        starts[step] = now;
        ends[step] = now + seconds[step]!;
        this.#causes[step] = cause;
        busy.push(step);
      }
      this.#last = cause;
      if (busy.size === 0) return now;
      cause = busy.pop();
      now = ends[cause]!;
      free++;
      for (const later of this.#next[cause]!) if (--waitsFor[later]! === 0) ready.push(later);
    }
  }

  /** Adds 1 for each step on the latest play's critical path. */
  countCritical(counts: Float64Array): void {
    for (let step = this.#last; step >= 0; step = this.#causes[step]!) counts[step]!++;
  }
}

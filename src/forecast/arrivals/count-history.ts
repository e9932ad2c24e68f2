/** What a {@link CountHistory} holds. Null stands for a step or block that was not observed. */
export interface StoredCounts {
  /** The step at which `blocks` begins. */
  first: number;
  /** The totals of older steps, a block at a time. */
  blocks: (number | null)[];
  /** The count of each step since. */
  steps: (number | null)[];
}

/** At least this many steps are kept one by one. */
export const RECENT_STEPS = 8192;
/** With blocks of a minute, a little over three weeks. */
const MOST_BLOCKS = 32_768;
/** About this many steps are merged into blocks at a time. */
const STEPS_PER_MERGE = 2048;

/** Counts by step, in bounded memory, with the mean of any stretch in O(1) from prefix sums. */
export class CountHistory {
  #counts: StoredCounts;
  /** The first step that is kept by itself. */
  #recentFrom = 0;
  #blocks = 0;
  /** Prefix sums over the blocks and then the steps: of counts, observed steps, and squared changes. */
  #totals = [0];
  #observed = [0];
  #squares = [0];

  constructor(
    readonly blockSteps: number,
    counts: StoredCounts = { first: 0, blocks: [], steps: [] },
  ) {
    this.#counts = counts;
    this.#sumFrom(0);
  }

  get first(): number {
    return this.#counts.first;
  }

  get recentFrom(): number {
    return this.#recentFrom;
  }

  /** The step after the last one. */
  get end(): number {
    return this.#recentFrom + this.#counts.steps.length;
  }

  /** Sets a step from `recentFrom` on. Steps that are skipped count as not observed. */
  set(step: number, count: number | null): void {
    if (step - this.#recentFrom >= RECENT_STEPS + STEPS_PER_MERGE + this.blockSteps)
      this.#mergeUpTo(step - RECENT_STEPS);
    const { blocks, steps } = this.#counts;
    const index = step - this.#recentFrom;
    const changedFrom = Math.min(index, steps.length);
    while (steps.length < index) steps.push(null);
    steps[index] = count;
    this.#sumFrom(blocks.length + changedFrom);
  }

  /** Forgets the steps from `step` on, which must not be before `first`. A block is forgotten whole. */
  truncate(step: number): void {
    const { first, blocks, steps } = this.#counts;
    const kept = blocks.slice(0, Math.floor((step - first) / this.blockSteps));
    this.#counts = { first, blocks: kept, steps: steps.slice(0, Math.max(0, step - this.#recentFrom)) };
    this.#sumFrom(0);
  }

  /** How many steps from `from` up to `to` were observed. The bounds may be fractions, here and below. */
  observed(from: number, to: number): number {
    return between(this.#observed, this.#placeOf(from), this.#placeOf(to));
  }

  total(from: number, to: number): number {
    return between(this.#totals, this.#placeOf(from), this.#placeOf(to));
  }

  /** The mean count of a step. NaN where none was observed. */
  mean(from: number, to: number): number {
    const start = this.#placeOf(from);
    const stop = this.#placeOf(to);
    const low = start | 0;
    const high = stop | 0;
    // Whole steps are by far the commonest case, and this is the model's hot path.
    if (low === start && high === stop)
      return (this.#totals[high]! - this.#totals[low]!) / (this.#observed[high]! - this.#observed[low]!);
    return Math.max(0, between(this.#totals, start, stop)) / (between(this.#observed, start, stop) || NaN);
  }

  /** The standard deviation of a step's noise, from the changes between steps. NaN where only blocks are left. */
  noise(from: number, to: number): number {
    if (this.blockSteps > 1 && to <= this.#recentFrom) return NaN;
    const start = this.#placeOf(this.blockSteps > 1 ? Math.max(from, this.#recentFrom) : from);
    const stop = this.#placeOf(to);
    return Math.sqrt(between(this.#squares, start, stop) / (2 * between(this.#observed, start, stop)));
  }

  /** Whether the recent counts before `end` are all whole numbers. */
  areWhole(end: number): boolean {
    const { steps } = this.#counts;
    return steps.every((count, index) => index >= end - this.#recentFrom || (count ?? 0) % 1 === 0);
  }

  toJSON(): StoredCounts {
    const { first, blocks, steps } = this.#counts;
    return { first, blocks: [...blocks], steps: [...steps] };
  }

  /** A step's index in the prefix sums. */
  #placeOf(step: number): number {
    const blocks = this.#blocks;
    const offset = step - this.#recentFrom;
    if (offset >= 0) return Math.min(blocks + offset, this.#totals.length - 1);
    return Math.max(0, blocks + offset / this.blockSteps);
  }

  #mergeUpTo(step: number): void {
    const { blockSteps: size } = this;
    const until = Math.floor(step / size) * size;
    const first = Math.max(this.first, until - MOST_BLOCKS * size);
    const blocks = this.#counts.blocks.slice((first - this.first) / size);
    for (let from = Math.max(first, this.#recentFrom); from < until; from += size) {
      const total = size * this.mean(from, from + size);
      blocks.push(Number.isNaN(total) ? null : total);
    }
    this.#counts = { first, blocks, steps: this.#counts.steps.slice(until - this.#recentFrom) };
    this.#sumFrom(0);
  }

  #sumFrom(place: number): void {
    const { first, blocks, steps } = this.#counts;
    const at = (index: number): number | null =>
      (index < blocks.length ? blocks[index] : steps[index - blocks.length]) ?? null;
    this.#blocks = blocks.length;
    this.#recentFrom = first + blocks.length * this.blockSteps;
    if (place === 0) [this.#totals, this.#observed, this.#squares] = [[0], [0], [0]];
    for (let index = place; index < blocks.length + steps.length; index++) {
      const count = at(index);
      const before = index === blocks.length && this.blockSteps > 1 ? null : at(index - 1);
      const width = index < blocks.length ? this.blockSteps : 1;
      this.#totals[index + 1] = this.#totals[index]! + (count ?? 0);
      this.#observed[index + 1] = this.#observed[index]! + (count === null ? 0 : width);
      this.#squares[index + 1] =
        this.#squares[index]! + (count === null ? 0 : (count - (before ?? count)) ** 2);
    }
  }
}

function between(sums: number[], start: number, stop: number): number {
  return valueAt(sums, stop) - valueAt(sums, start);
}

function valueAt(sums: number[], place: number): number {
  const below = place | 0;
  return place === below ? sums[below]! : sums[below]! + (place - below) * (sums[below + 1]! - sums[below]!);
}

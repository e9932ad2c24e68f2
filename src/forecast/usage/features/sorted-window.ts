/** The latest values of a series in ascending order. An update is O(log n) comparisons and one block move. */
export class SortedWindow {
  readonly size: number;
  count = 0;
  private readonly sorted: Float64Array;

  constructor(size: number) {
    this.size = size;
    this.sorted = new Float64Array(size);
  }

  /** Adds a value. Once the window is full, `leaving` must be the value added `size` steps ago. */
  slide(entering: number, leaving: number): void {
    const { sorted } = this;
    const place = this.countBelow(entering);
    const hole = this.count < this.size ? this.count++ : this.countBelow(leaving);
    if (hole < place) {
      if (place - hole > SHORT_MOVE) sorted.copyWithin(hole, hole + 1, place);
      else for (let index = hole; index < place - 1; index++) sorted[index] = sorted[index + 1]!;
      sorted[place - 1] = entering;
    } else {
      if (hole - place > SHORT_MOVE) sorted.copyWithin(place + 1, place, hole);
      else for (let index = hole; index > place; index--) sorted[index] = sorted[index - 1]!;
      sorted[place] = entering;
    }
  }

  countBelow(value: number): number {
    let low = 0;
    let high = this.count;
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.sorted[middle]! < value) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  median(): number {
    return (this.sorted[(this.count - 1) >> 1]! + this.sorted[this.count >> 1]!) / 2;
  }

  /** The nearest order statistic, so always a value that occurred. */
  quantile(q: number): number {
    return this.sorted[Math.round(q * (this.count - 1))]!;
  }
}

/** Up to here a loop beats the call into the engine. */
const SHORT_MOVE = 24;

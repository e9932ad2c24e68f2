/** The latest values of a series, in a ring. */
export class Recent {
  /** Values ever added. */
  count = 0;
  private readonly ring: Float64Array;
  private newest = -1;

  constructor(readonly size: number) {
    this.ring = new Float64Array(size);
  }

  add(value: number): void {
    if (++this.newest === this.size) this.newest = 0;
    this.ring[this.newest] = value;
    this.count++;
  }

  /** The value added `steps` before the newest, or the oldest one kept. */
  ago(steps: number): number {
    const place = this.newest - Math.min(steps, this.count - 1, this.size - 1);
    return this.ring[place < 0 ? place + this.size : place]!;
  }
}

/** The latest values of a series in ascending order. An update is O(size). */
export class SortedWindow {
  count = 0;
  private readonly sorted: Float64Array;

  constructor(readonly size: number) {
    this.sorted = new Float64Array(size);
  }

  /** Adds a value. Once the window is full, `leaving` must be the value added `size` steps ago. */
  slide(entering: number, leaving = NaN): void {
    const { sorted } = this;
    let place = this.count < this.size ? this.count++ : this.countBelow(leaving);
    for (; place > 0 && sorted[place - 1]! > entering; place--) sorted[place] = sorted[place - 1]!;
    for (; place < this.count - 1 && sorted[place + 1]! < entering; place++)
      sorted[place] = sorted[place + 1]!;
    sorted[place] = entering;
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

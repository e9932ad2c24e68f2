/** The latest values of a series, in a ring. */
export class Recent {
  readonly size: number;
  /** Values ever added. */
  count = 0;
  private readonly ring: Float64Array;
  private newest = -1;

  constructor(size: number) {
    this.size = size;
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

/** A binary min-heap of the whole numbers that index `keys`. */
export class Heap {
  readonly #keys: ArrayLike<number>;
  readonly #items: number[] = [];

  constructor(keys: ArrayLike<number>) {
    this.#keys = keys;
  }

  /** The index with the least key. */
  get top(): number | undefined {
    return this.#items[0];
  }

  clear(): void {
    this.#items.length = 0;
  }

  push(item: number): void {
    const items = this.#items;
    let place = items.length;
    while (place > 0 && this.#keys[items[(place - 1) >> 1]!]! > this.#keys[item]!) {
      items[place] = items[(place - 1) >> 1]!;
      place = (place - 1) >> 1;
    }
    items[place] = item;
  }

  pop(): number | undefined {
    const { top } = this;
    const last = this.#items.pop()!;
    if (this.#items.length > 0) {
      this.#items[0] = last;
      this.sinkTop();
    }
    return top;
  }

  /** Restores the order after the top's key has risen. */
  sinkTop(): void {
    const items = this.#items;
    const keys = this.#keys;
    const item = items[0]!;
    let place = 0;
    for (let child = 1; child < items.length; child = 2 * place + 1) {
      if (child + 1 < items.length && keys[items[child + 1]!]! < keys[items[child]!]!) child++;
      if (keys[items[child]!]! >= keys[item]!) break;
      items[place] = items[child]!;
      place = child;
    }
    items[place] = item;
  }
}

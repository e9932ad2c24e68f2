/** A binary min-heap of the whole numbers that index `keys`. Each may be in it once. */
export class Heap {
  readonly #keys: Float64Array;
  readonly #items: Int32Array;
  #size = 0;

  constructor(keys: Float64Array) {
    this.#keys = keys;
    this.#items = new Int32Array(keys.length);
  }

  /** The index with the least key. */
  get top(): number | undefined {
    return this.#size > 0 ? this.#items[0] : undefined;
  }

  get size(): number {
    return this.#size;
  }

  push(item: number): void {
    const items = this.#items;
    const keys = this.#keys;
    const key = keys[item]!;
    let place = this.#size++;
    while (place > 0 && keys[items[(place - 1) >> 1]!]! > key) {
      items[place] = items[(place - 1) >> 1]!;
      place = (place - 1) >> 1;
    }
    items[place] = item;
  }

  /** Removes the top of a heap that is not empty. */
  pop(): number {
    const items = this.#items;
    const keys = this.#keys;
    const top = items[0]!;
    const size = --this.#size;
    const item = items[size]!;
    const key = keys[item]!;
    let place = 0;
    for (let child = 1; child < size; child = 2 * place + 1) {
      // Adding the comparison avoids a branch that the processor cannot predict.
      if (child + 1 < size) child += Number(keys[items[child + 1]!]! < keys[items[child]!]!);
      if (keys[items[child]!]! >= key) break;
      items[place] = items[child]!;
      place = child;
    }
    items[place] = item;
    return top;
  }
}

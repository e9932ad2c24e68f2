/** A map that holds the `most` keys that were set last, and at times a few more. */
export class RecentMap<Key, Value> extends Map<Key, Value> {
  readonly #most: number;

  constructor(most: number) {
    super();
    this.#most = most;
  }

  override set(key: Key, value: Value): this {
    this.delete(key);
    super.set(key, value);
    // Finding the oldest key means passing all that were deleted before it, so a large map drops many in one go.
    if (this.size > this.#most * (17 / 16))
      for (const oldest of this.keys()) {
        if (this.size === this.#most) break;
        this.delete(oldest);
      }
    return this;
  }

  /** The key's value, made if there is none. The key now counts as the last one set. */
  touch(key: Key, create: () => Value): Value {
    const value = this.get(key) ?? create();
    this.set(key, value);
    return value;
  }
}

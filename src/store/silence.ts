/** Measures how long calls have been waiting without any of them succeeding. */
export class Silence {
  #waiting = 0;
  #since = 0;

  get seconds(): number {
    return this.#waiting === 0 ? 0 : (performance.now() - this.#since) / 1000;
  }

  async during<T>(call: Promise<T>): Promise<T> {
    if (this.#waiting++ === 0) this.#since = performance.now();
    try {
      const result = await call;
      this.#since = performance.now();
      return result;
    } finally {
      this.#waiting--;
    }
  }
}

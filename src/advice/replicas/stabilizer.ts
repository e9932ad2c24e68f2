/** Damps a number of replicas as the Kubernetes Horizontal Pod Autoscaler does. */
export class Stabilizer {
  readonly #tolerance: number;
  readonly #windowMs: number;
  /** Falling in replicas, so the first is the highest of the window. */
  #recent: { time: number; replicas: number }[] | undefined;

  constructor(tolerance: number, stabilizationSeconds: number) {
    this.#tolerance = tolerance;
    this.#windowMs = 1000 * stabilizationSeconds;
  }

  /** Ignores a change within the tolerance, and scales down only to the highest wish of the window. */
  next(time: number, current: number, needed: number): { replicas: number; heldBy?: 'tolerance' | 'window' } {
    const wish = Math.abs(needed - current) <= this.#tolerance * current ? current : needed;
    // What is running at first sight counts as a wish, so that a restart does not scale down at once.
    const earlier = this.#recent ?? [{ time, replicas: current }];
    this.#recent = earlier.filter((past) => past.time > time - this.#windowMs && past.replicas > wish);
    this.#recent.push({ time, replicas: wish });
    const replicas = Math.max(wish, Math.min(current, this.#recent[0]!.replicas));
    if (replicas === needed) return { replicas };
    return { replicas, heldBy: replicas === wish ? 'tolerance' : 'window' };
  }
}

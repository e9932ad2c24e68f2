import { type Resource, RESOURCES } from '../../sample.js';
import type { Amounts } from '../demand.js';

/** The exponentially weighted mean and variance of each resource. */
export class Smoother {
  readonly means: Amounts = {};
  readonly #variances: Amounts = {};
  readonly #alpha: number;

  constructor(alpha: number) {
    this.#alpha = alpha;
  }

  add(demand: Amounts): void {
    for (const resource of RESOURCES) {
      const value = demand[resource];
      if (value === undefined) continue;
      const mean = this.means[resource] ?? value;
      const step = this.#alpha * (value - mean);
      this.means[resource] = mean + step;
      this.#variances[resource] =
        (1 - this.#alpha) * ((this.#variances[resource] ?? 0) + step * (value - mean));
    }
  }

  deviation(resource: Resource): number {
    return Math.sqrt(this.#variances[resource] ?? 0);
  }
}

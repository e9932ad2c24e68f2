import { type Resource, RESOURCES } from '../../sample.js';
import type { Amounts } from '../demand.js';

export interface Moments {
  mean: number;
  variance: number;
}

/** The exponentially weighted mean and variance of each resource. The first values are simply averaged. */
export class Smoother {
  readonly #alpha: number;
  readonly #moments = RESOURCES.map(() => ({ count: 0, mean: 0, variance: 0 }));

  constructor(alpha: number) {
    this.#alpha = alpha;
  }

  add(demand: Amounts): void {
    for (const resource of RESOURCES) {
      const value = demand[resource];
      if (value === undefined) continue;
      const moments = this.#moments[RESOURCES.indexOf(resource)]!;
      const weight = Math.max(this.#alpha, 1 / ++moments.count);
      const surprise = value - moments.mean;
      moments.mean += weight * surprise;
      moments.variance = (1 - weight) * (moments.variance + weight * surprise * surprise);
    }
  }

  /** Zeros until the resource has had a value. */
  of(resource: Resource): Readonly<Moments> {
    return this.#moments[RESOURCES.indexOf(resource)]!;
  }
}

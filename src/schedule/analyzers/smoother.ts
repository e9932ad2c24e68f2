import { type Resource, RESOURCES } from '../../core/sample.js';
import type { Amounts } from '../demand.js';

export interface Moments {
  mean: number;
  variance: number;
}

/** A peak is remembered this many times as long as the mean. */
const PEAK_MEMORY = 4;

/** The exponentially weighted mean and variance, and the fading peak, of each resource. The first values are simply averaged. */
export class Smoother {
  readonly #alpha: number;
  readonly #moments = RESOURCES.map(() => ({ count: 0, mean: 0, variance: 0, peak: 0 }));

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
      moments.peak = Math.max(value, moments.peak * (1 - this.#alpha / PEAK_MEMORY));
      moments.variance = (1 - weight) * (moments.variance + weight * surprise * surprise);
    }
  }

  /** Zeros until the resource has had a value. */
  of(resource: Resource): Readonly<Moments & { peak: number }> {
    return this.#moments[RESOURCES.indexOf(resource)]!;
  }
}

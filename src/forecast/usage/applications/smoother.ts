import { type Resource, RESOURCES } from '../../../core/sample.js';

export interface Moments {
  mean: number;
  variance: number;
}

/** The weight of the newest sample in the average that stands in for a forecast. */
export const RECENT_ALPHA = 0.2;
/** A peak is remembered this many times as long as the mean. */
const PEAK_MEMORY = 4;

/** The exponentially weighted mean and variance, and the fading peak, of each resource. */
export class Smoother {
  readonly #alpha: number;
  readonly #averageFirst: boolean;
  readonly #moments = RESOURCES.map(() => ({ count: 0, mean: 0, variance: 0, peak: 0 }));

  /** The first values are simply averaged, unless `averageFirst` is false: then the very first is the starting point. */
  constructor(alpha: number, { averageFirst = true } = {}) {
    this.#averageFirst = averageFirst;
    this.#alpha = alpha;
  }

  add(amounts: Partial<Record<Resource, number>>): void {
    for (const resource of RESOURCES) {
      const value = amounts[resource];
      if (value === undefined) continue;
      const moments = this.#moments[RESOURCES.indexOf(resource)]!;
      moments.count++;
      const plain = this.#averageFirst || moments.count === 1;
      const weight = plain ? Math.max(this.#alpha, 1 / moments.count) : this.#alpha;
      const error = value - moments.mean;
      moments.mean += weight * error;
      moments.peak = Math.max(value, moments.peak * (1 - this.#alpha / PEAK_MEMORY));
      moments.variance = (1 - weight) * (moments.variance + weight * error * error);
    }
  }

  /** Zeros until the resource has had a value. */
  of(resource: Resource): Readonly<Moments & { peak: number; count: number }> {
    return this.#moments[RESOURCES.indexOf(resource)]!;
  }
}

import { probabilityOf, scoreOf } from '../../../core/distribution.js';
import { type Resource, RESOURCES, type Sample } from '../../../core/sample.js';
import type { Forecast, Tracker } from '../forecast.js';
import { useOf } from '../history.js';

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
  readonly #moments = RESOURCES.map(() => ({ count: 0, mean: 0, variance: 0, peak: 0 }));

  /** The first values are simply averaged. */
  constructor(alpha: number) {
    this.#alpha = alpha;
  }

  add(amounts: Partial<Record<Resource, number>>): void {
    for (const resource of RESOURCES) {
      const value = amounts[resource];
      if (value === undefined) continue;
      const moments = this.#moments[RESOURCES.indexOf(resource)]!;
      const weight = Math.max(this.#alpha, 1 / ++moments.count);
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

/** A spread needs more samples than a mean. */
const SPREAD_RATE = 0.05;
/** Standard deviations from the median to the 90 % quantile of a normal distribution. */
const NORMAL_90 = scoreOf(0.9);

/** Forecasts, at every horizon, an exponential moving average with the spread of its recent errors. Takes checked samples in order. */
export class MovingAverage implements Tracker {
  private readonly levels = new Map<Resource, number>();
  private readonly squaredErrors = new Smoother(SPREAD_RATE);
  private time: number | undefined;
  private steps = 0;

  constructor(
    private readonly resources: readonly Resource[],
    private readonly horizons: readonly number[],
    private stepSeconds: number,
  ) {}

  push(sample: Sample): Forecast[] {
    if (this.time !== undefined)
      this.stepSeconds +=
        Math.max(SPREAD_RATE, 1 / ++this.steps) * ((sample.time - this.time) / 1000 - this.stepSeconds);
    this.time = sample.time;
    return this.resources.flatMap((resource) => {
      const value = useOf(sample, resource);
      if (Number.isNaN(value)) return [];
      const before = this.levels.get(resource);
      if (before !== undefined) this.squaredErrors.add({ [resource]: (value - before) ** 2 });
      const median = before === undefined ? value : before + RECENT_ALPHA * (value - before);
      this.levels.set(resource, median);
      const deviation = Math.sqrt(this.squaredErrors.of(resource).mean);
      const probability = deviation > 0 ? probabilityOf((median - value) / deviation) : 0.5;
      return this.horizons.map((horizon) => ({
        resource,
        horizon,
        aheadSeconds: horizon * this.stepSeconds,
        rises: probability >= 0.5,
        probability,
        level: {
          low: Math.max(0, median - NORMAL_90 * deviation),
          median,
          high: median + NORMAL_90 * deviation,
        },
      }));
    });
  }
}

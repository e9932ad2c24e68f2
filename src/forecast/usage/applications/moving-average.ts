import type { Resource, Sample } from '../../../core/sample.js';
import { sigmoid } from '../boosting/losses.js';
import type { Forecast, Tracker } from '../forecast.js';
import { useOf } from '../history.js';
import { RECENT_ALPHA, Smoother } from './smoother.js';

/** A spread needs more samples than a mean. */
const SPREAD_RATE = 0.05;
/** Standard deviations from the median to the 90 % quantile of a normal distribution. */
const NORMAL_90 = 1.2816;
/** The logistic curve of this slope is within 0.01 of the normal distribution's. */
const NORMAL_SLOPE = 1.702;

/** Forecasts, at every horizon, an exponential moving average with the spread of its recent errors. Takes checked samples in order. */
export class MovingAverage implements Tracker {
  private readonly levels = new Smoother(RECENT_ALPHA, { averageFirst: false });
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
      const { level: median, variance } = this.update(resource, value);
      const deviation = Math.sqrt(variance);
      const probability = deviation > 0 ? sigmoid((NORMAL_SLOPE * (median - value)) / deviation) : 0.5;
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

  private update(resource: Resource, value: number): { level: number; variance: number } {
    const { count, mean } = this.levels.of(resource);
    if (count > 0) this.squaredErrors.add({ [resource]: (value - mean) ** 2 });
    this.levels.add({ [resource]: value });
    return { level: this.levels.of(resource).mean, variance: this.squaredErrors.of(resource).mean };
  }
}

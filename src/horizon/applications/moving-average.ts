import type { Resource, Sample } from '../../core/sample.js';
import { sigmoid } from '../boosting/losses.js';
import type { Forecast, Tracker } from '../forecast.js';
import { useOf } from '../history.js';

const LEVEL_RATE = 0.2;
/** A spread needs more samples than a mean. */
const SPREAD_RATE = 0.05;
/** Standard deviations from the median to the 90 % quantile of a normal distribution. */
const NORMAL_90 = 1.2816;
/** The logistic curve of this slope is within 0.01 of the normal distribution's. */
const NORMAL_SLOPE = 1.702;

/** Forecasts, at every horizon, an exponential moving average with the spread of its recent errors. Takes checked samples in order. */
export class MovingAverage implements Tracker {
  private readonly states = new Map<Resource, { level: number; variance: number; errors: number }>();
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
    const state = this.states.get(resource);
    if (!state) return this.states.set(resource, { level: value, variance: 0, errors: 0 }).get(resource)!;
    const error = value - state.level;
    state.variance += Math.max(SPREAD_RATE, 1 / ++state.errors) * (error ** 2 - state.variance);
    state.level += LEVEL_RATE * error;
    return state;
  }
}

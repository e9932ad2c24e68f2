import type { Range } from '../../core/distribution.js';
import type { Resource, Sample } from '../../core/sample.js';

/** The range in which a resource's use is expected, in the unit of the samples. */
export interface Level extends Range {
  /** The 10 % quantile. */
  low: number;
  median: number;
  /** The 90 % quantile. */
  high: number;
}

/** What is expected of one resource at one horizon. */
export interface Forecast {
  resource: Resource;
  /** How far ahead, in samples. */
  horizon: number;
  /** `horizon` times the usual step between samples. */
  aheadSeconds: number;
  /** Whether use will be at least what it is now. A tie counts as a rise. */
  rises: boolean;
  /** The chance of a rise. Only `boosted` calibrates it. */
  probability: number;
  /** Given by `boosted`, and by the moving average of a new application. */
  level?: Level;
}

/** Follows one workload, in bounded time and memory per sample. */
export interface Tracker {
  /**
   * Takes the next sample and forecasts from it, by resource and then by horizon. A resource that the sample
   * lacks gets no forecast. A sample that repeats the latest time is ignored, and an earlier one is refused.
   */
  push(sample: Sample): Forecast[];
}

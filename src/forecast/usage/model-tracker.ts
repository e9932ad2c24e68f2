import { checkSample, type Sample } from '../../core/sample.js';
import type { Layout } from './features/layout.js';
import { FeatureStream } from './features/rich-features.js';
import type { Forecast, Tracker } from './forecast.js';
import { succession, useOf } from './history.js';
import { type Fitted, levelOf, probabilityOf } from './model.js';

/** What all the trackers of one training share. */
export interface Forecaster {
  fitted: Fitted;
  layout: Layout;
  maxGapSeconds: number | undefined;
  /** Scratch space for one row of features. */
  row: Float64Array;
}

export class ModelTracker implements Tracker {
  private stream: FeatureStream | undefined;
  private time: number | undefined;
  /** The latest sample's use by resource; NaN where it had none. */
  private readonly current: number[];

  constructor(private readonly forecaster: Forecaster) {
    this.current = forecaster.fitted.resources.map(() => NaN);
  }

  push(sample: Sample): Forecast[] {
    checkSample(sample);
    this.observe(sample);
    return this.forecast();
  }

  /** Takes in a checked sample. */
  observe(sample: Sample): void {
    const { fitted, layout, maxGapSeconds } = this.forecaster;
    const step = succession(this.time, sample.time, maxGapSeconds);
    if (step === 'repeats') return;
    if (step === 'starts') this.stream = new FeatureStream(layout);
    this.time = sample.time;
    for (let resource = 0; resource < this.current.length; resource++) {
      this.current[resource] = useOf(sample, fitted.resources[resource]!);
      this.stream!.add(resource, this.current[resource]!);
    }
  }

  forecast(): Forecast[] {
    const { fitted, row } = this.forecaster;
    this.stream?.write(row, 0);
    const forecasts: Forecast[] = [];
    for (const { resource, horizon, direction, levels } of fitted.models) {
      const current = this.current[fitted.resources.indexOf(resource)]!;
      if (Number.isNaN(current)) continue;
      const probability = probabilityOf(direction, row, 0);
      const aheadSeconds = horizon * fitted.stepSeconds;
      const forecast: Forecast = { resource, horizon, aheadSeconds, rises: probability >= 0.5, probability };
      if (levels) forecast.level = levelOf(levels, current, row, 0);
      forecasts.push(forecast);
    }
    return forecasts;
  }
}

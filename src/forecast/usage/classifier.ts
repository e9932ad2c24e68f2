import { ForerunError } from '../../core/errors.js';
import { readOptions } from '../../core/options.js';
import { checkSample, type Sample } from '../../core/sample.js';
import { fields, list } from '../../core/shapes.js';
import { FeatureStream } from './features/features.js';
import type { Forecast, Tracker } from './forecast.js';
import { succession, trainingData, unbrokenRuns, type UsageHistory, useOf } from './history.js';
import { type Fitted, layoutOf, levelOf, probabilityOf } from './model.js';
import type { FitOptions, HorizonModelSummary, HorizonOptions } from './options.js';
import { FIT_OPTIONS, HORIZON_OPTIONS, type Settings } from './settings.js';
import { type HorizonSnapshot, readSnapshot, SUMMARY, writeSnapshot } from './snapshot.js';
import { fitOnPool } from './threads.js';

/** Forecasts whether a workload's use of each resource will rise, and to what level, at several horizons. */
export class HorizonClassifier {
  readonly #settings: Settings;
  readonly #environment: Pick<HorizonOptions, 'pool' | 'onWarning'>;
  #fitted: Fitted | undefined;
  #fitsStarted = 0;
  #fitInUse = 0;

  constructor(options: HorizonOptions = {}) {
    const { pool, onWarning, ...settings } = readOptions('HorizonClassifier', options, HORIZON_OPTIONS);
    this.#settings = settings;
    this.#environment = { pool, onWarning };
  }

  /** Restores what {@link HorizonClassifier.toJSON} gave. Functions are not saved, so they are given again. */
  static fromJSON(
    json: unknown,
    options: Pick<HorizonOptions, 'pool' | 'onWarning'> = {},
  ): HorizonClassifier {
    const { pool, onWarning } = readOptions('HorizonClassifier.fromJSON', options, HORIZON_OPTIONS);
    const { settings, fitted } = readSnapshot(json);
    const classifier = new HorizonClassifier({ ...settings, pool, onWarning });
    classifier.#fitted = fitted ?? undefined;
    return classifier;
  }

  /** Whether it can forecast. */
  get fitted(): boolean {
    return this.#fitted !== undefined;
  }

  /** What was trained, by resource and then by horizon. */
  get models(): HorizonModelSummary[] {
    return list(fields(SUMMARY))('models', this.#fitted?.models ?? []);
  }

  /**
   * Trains afresh on one run, or on several runs of one application, oldest first. The earlier models serve
   * until it is done, and stay if it fails or is aborted.
   */
  async fit(samples: UsageHistory, options: FitOptions = {}): Promise<void> {
    const control = readOptions('fit', options, FIT_OPTIONS);
    const job = { settings: this.#settings, data: trainingData(samples, this.#settings) };
    const fitNumber = ++this.#fitsStarted;
    const fitted = await fitOnPool(job, this.#environment, control);
    // When calls overlap, the one that started last wins, even if it ends first.
    if (fitNumber < this.#fitInUse) return;
    this.#fitInUse = fitNumber;
    this.#fitted = fitted;
  }

  /** Forecasts from the last sample of `history`, as a tracker that was pushed all of it would. */
  predict(history: readonly Sample[]): Forecast[] {
    const tracker = this.#trackerAfter(history);
    if (history.length === 0) throw new ForerunError('NOT_ENOUGH_DATA', 'history needs at least one sample');
    return tracker.forecast();
  }

  /** Follows one workload, from the end of `history` if given. The tracker keeps its models when `fit` runs again. */
  track(history: readonly Sample[] = []): Tracker {
    return this.#trackerAfter(history);
  }

  /** The settings and the trained models. */
  toJSON(): HorizonSnapshot {
    return writeSnapshot(this.#settings, this.#fitted);
  }

  #trackerAfter(history: readonly Sample[]): ModelTracker {
    if (!this.#fitted)
      throw new ForerunError('NOT_ENOUGH_DATA', 'the classifier is not trained: await fit(samples) first');
    const tracker = new ModelTracker(this.#settings, this.#fitted);
    for (const sample of unbrokenRuns(history, this.#settings.maxGapSeconds).at(-1) ?? [])
      tracker.observe(sample);
    return tracker;
  }
}

class ModelTracker implements Tracker {
  private stream: FeatureStream | undefined;
  private time: number | undefined;
  /** The latest sample's use by resource; NaN where it had none. */
  private current: number[] = [];

  constructor(
    private readonly settings: Settings,
    private readonly fitted: Fitted,
  ) {}

  push(sample: Sample): Forecast[] {
    checkSample(sample);
    this.observe(sample);
    return this.forecast();
  }

  /** Takes in a checked sample. */
  observe(sample: Sample): void {
    const step = succession(this.time, sample.time, this.settings.maxGapSeconds);
    if (step === 'repeats') return;
    if (step === 'starts') this.stream = new FeatureStream(layoutOf(this.settings, this.fitted));
    this.time = sample.time;
    this.current = this.fitted.resources.map((resource) => useOf(sample, resource));
    this.current.forEach((use, resource) => this.stream!.add(resource, use));
  }

  /** Needs one sample. */
  forecast(): Forecast[] {
    const { models, resources, stepSeconds } = this.fitted;
    const row = this.stream!.row();
    const forecasts: Forecast[] = [];
    for (const { resource, horizon, direction, levels } of models) {
      const current = this.current[resources.indexOf(resource)]!;
      if (Number.isNaN(current)) continue;
      const probability = probabilityOf(direction, row);
      const aheadSeconds = horizon * stepSeconds;
      const forecast: Forecast = { resource, horizon, aheadSeconds, rises: probability >= 0.5, probability };
      if (levels) forecast.level = levelOf(levels, current, row);
      forecasts.push(forecast);
    }
    return forecasts;
  }
}

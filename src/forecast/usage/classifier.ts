import { ForerunError } from '../../core/errors.js';
import { readOptions } from '../../core/options.js';
import { checkSample, type Resource, type Sample } from '../../core/sample.js';
import { fields, list } from '../../core/shapes.js';
import { FeatureStream, JUDGED_FORECASTS } from './features/features.js';
import type { Forecast, Tracker } from './forecast.js';
import { succession, trainingData, unbrokenRuns, type UsageHistory, useOf } from './history.js';
import { LevelTracker } from './levels.js';
import { type Fitted, layoutOf, probabilityOf } from './model.js';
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
    const run = unbrokenRuns(history, this.#settings.maxGapSeconds).at(-1) ?? [];
    return new ModelTracker(this.#settings, this.#fitted, run);
  }
}

class ModelTracker implements Tracker {
  private stream!: FeatureStream;
  /** By model. */
  private levels: (LevelTracker | undefined)[] = [];
  private time: number | undefined;
  /** The resources that the latest sample had, and its features. */
  private measured: Resource[] = [];
  private row!: Float64Array;

  /** `run` is what the workload has had so far, checked and unbroken. */
  constructor(
    private readonly settings: Settings,
    private readonly fitted: Fitted,
    run: Sample[],
  ) {
    const firstJudged = run.length - settings.horizons.at(-1)! - JUDGED_FORECASTS;
    run.forEach((sample, index) => this.observe(sample, index >= firstJudged));
  }

  push(sample: Sample): Forecast[] {
    checkSample(sample);
    this.observe(sample, true);
    return this.forecast();
  }

  /** Needs one sample. */
  forecast(): Forecast[] {
    const forecasts: Forecast[] = [];
    for (const [index, { resource, horizon, direction }] of this.fitted.models.entries()) {
      if (!this.measured.includes(resource)) continue;
      const probability = probabilityOf(direction, this.row);
      const aheadSeconds = horizon * this.fitted.stepSeconds;
      const forecast: Forecast = { resource, horizon, aheadSeconds, rises: probability >= 0.5, probability };
      const level = this.levels[index]?.level(this.row);
      if (level) forecast.level = level;
      forecasts.push(forecast);
    }
    return forecasts;
  }

  /** A sample too early for its forecast to be judged only feeds the features, which is far quicker. */
  private observe(sample: Sample, isJudged: boolean): void {
    const { resources, models } = this.fitted;
    const step = succession(this.time, sample.time, this.settings.maxGapSeconds);
    if (step === 'repeats') return;
    if (step === 'starts') {
      this.stream = new FeatureStream(layoutOf(this.settings, this.fitted));
      this.levels = models.map(
        ({ levels, horizon, resource }) =>
          levels && new LevelTracker(levels, horizon, this.stream.recent[resources.indexOf(resource)]!),
      );
    }
    this.time = sample.time;
    resources.forEach((resource, index) => this.stream.add(index, useOf(sample, resource)));
    if (!isJudged) return;
    this.measured = resources.filter((resource) => sample[resource] !== undefined);
    this.row = this.stream.row();
    models.forEach(({ resource }, index) =>
      this.levels[index]?.add(this.row, this.measured.includes(resource)),
    );
  }
}

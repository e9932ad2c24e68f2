import { HorizonClassifier } from '../classifier.js';
import {
  type Check,
  checkCount,
  checkInteger,
  checkName,
  checkPositive,
  checkText,
} from '../../../core/checks.js';
import { checkOptions } from '../../../core/options.js';
import { checkedBy, fields, list, nullable, restore } from '../../../core/shapes.js';
import type { Tracker } from '../forecast.js';
import { unbrokenRuns, type UsageHistory } from '../history.js';
import { HORIZON_OPTIONS, type Settings, settingsOf } from '../settings.js';
import type { HorizonSnapshot } from '../snapshot.js';
import { ApplicationTracker } from './application-tracker.js';
import {
  Application,
  type ApplicationModelsOptions,
  type ApplicationOptions,
  type ForecastSource,
  type Trainee,
} from './application.js';
import { MovingAverage } from './moving-average.js';
import { samplesForTrial, Trainer } from './trainer.js';

const FORMAT = 'forerun-application-models';
const VERSION = 1;
const OPTIONS = [...HORIZON_OPTIONS, 'maxSamples', 'stepSeconds', 'signal'] as const;

/**
 * Forecasts applications from their first sample. Each is served by its class's model, or else by a moving
 * average, until a model of its own proves better. Models are trained again in the background as history grows.
 */
export class ApplicationModels {
  readonly #settings: Settings & { maxSamples: number; stepSeconds: number };
  readonly #leastSamples: number;
  readonly #trainer: Trainer;

  constructor(options: ApplicationModelsOptions = {}) {
    const {
      maxSamples: given,
      stepSeconds = 3,
      signal,
      pool,
      onWarning,
    } = checkOptions('ApplicationModels', options, OPTIONS);
    const settings = settingsOf(options);
    const newClassifier = (): HorizonClassifier => new HorizonClassifier({ ...settings, pool, onWarning });
    // The classifiers are built much later, and bad options should be refused now.
    newClassifier();
    this.#leastSamples = samplesForTrial(settings.horizons.at(-1)!);
    const maxSamples = given ?? Math.max(20_000, 2 * this.#leastSamples);
    this.#settings = {
      ...settings,
      maxSamples: checkInteger('maxSamples', maxSamples, this.#leastSamples),
      stepSeconds: checkPositive('stepSeconds', stepSeconds),
    };
    const newAverage = (): Tracker => this.#newAverage();
    this.#trainer = new Trainer({
      maxSamples,
      leastSamples: this.#leastSamples,
      signal,
      onWarning,
      newClassifier,
      newAverage,
    });
  }

  /** Restores what {@link ApplicationModels.toJSON} gave. Functions and the signal are not saved, so they are given again. */
  static fromJSON(
    json: unknown,
    options: Pick<ApplicationModelsOptions, 'pool' | 'onWarning' | 'signal'> = {},
  ): ApplicationModels {
    const { pool, onWarning, signal } = checkOptions('ApplicationModels.fromJSON', options, OPTIONS);
    const model: Check<HorizonClassifier | undefined> = (_name, value) =>
      value === null ? undefined : HorizonClassifier.fromJSON(value);
    const trainee = { name: checkText, fresh: checkCount, due: checkCount, model };
    const state = fields({
      settings: checkedBy((settings: ApplicationModelsOptions) => new ApplicationModels(settings).#settings),
      applications: list(
        fields({
          ...trainee,
          class: nullable(checkText),
          runs: checkedBy((runs: UsageHistory) => unbrokenRuns(runs)),
        }),
      ),
      classes: list(fields(trainee)),
    });
    const { settings, applications, classes } = restore(json, FORMAT, VERSION, fields({ state })).state;
    const restored = new ApplicationModels({ ...settings, pool, onWarning, signal });
    for (const { name, class: className, runs, ...progress } of applications) {
      const application = restored.#application(name, className ?? undefined);
      application.addRuns(runs);
      Object.assign(application, progress);
    }
    for (const { name, ...progress } of classes) restored.#trainer.classes.set(name, progress);
    return restored;
  }

  /** Follows one run of an application. Its samples join the application's history. */
  track(application: string, options: ApplicationOptions = {}): Tracker {
    const entry = this.#application(application, classOf(application, options));
    return new ApplicationTracker({
      maxGapSeconds: this.#settings.maxGapSeconds,
      model: () => entry.model ?? this.#trainer.classModel(entry),
      newAverage: () => this.#newAverage(),
      record: (run, sample) => {
        entry.add(run, sample);
        this.#trainer.trainIfDue(application);
      },
    });
  }

  /** Adds earlier runs, such as stored ones, and waits for the training that they make due. */
  async learn(application: string, samples: UsageHistory, options: ApplicationOptions = {}): Promise<void> {
    const className = classOf(application, options);
    const runs = unbrokenRuns(samples, this.#settings.maxGapSeconds);
    this.#application(application, className).addRuns(runs);
    this.#trainer.trainIfDue(application);
    await this.settled();
  }

  /** What an application's next forecasts will come from. */
  sourceOf(application: string): ForecastSource {
    const entry = this.#trainer.applications.get(application);
    if (entry?.model) return 'own';
    return entry && this.#trainer.classModel(entry) ? 'class' : 'moving-average';
  }

  /** Drops an application's history and model. Its open trackers go on, but nothing more is learnt from them. */
  forget(application: string): void {
    this.#trainer.applications.delete(application);
  }

  /** Waits until no training is running or due, or the constructor's signal has ended it. A failed training is a warning. */
  async settled(): Promise<void> {
    while (this.#trainer.working) await this.#trainer.working;
  }

  /** The settings, histories and models. */
  toJSON(): HorizonSnapshot {
    const saved = (name: string, { fresh, due, model }: Trainee): object => ({
      name,
      fresh,
      due,
      model: model ?? null,
    });
    const state = {
      settings: this.#settings,
      applications: [...this.#trainer.applications].map(([name, each]) => ({
        ...saved(name, each),
        class: each.className ?? null,
        runs: each.runs,
      })),
      classes: [...this.#trainer.classes].map(([name, each]) => saved(name, each)),
    };
    return { format: FORMAT, version: VERSION, state: JSON.parse(JSON.stringify(state)) };
  }

  #application(name: string, className: string | undefined): Application {
    const { applications } = this.#trainer;
    const application =
      applications.get(name) ?? new Application(this.#leastSamples, this.#settings.maxSamples);
    applications.set(name, application);
    application.className = className ?? application.className;
    return application;
  }

  #newAverage(): Tracker {
    const { resources = ['cpu', 'io'], horizons, stepSeconds } = this.#settings;
    return new MovingAverage(resources, horizons, stepSeconds);
  }
}

function classOf(application: string, options: ApplicationOptions): string | undefined {
  checkName('application', application);
  const className = checkOptions('An application', options, ['class']).class;
  return className === undefined ? undefined : checkName('class', className);
}

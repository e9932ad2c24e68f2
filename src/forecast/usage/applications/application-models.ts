import {
  type Check,
  checkCount,
  checkInteger,
  checkName,
  checkPositive,
  checkText,
} from '../../../core/checks.js';
import { Notices } from '../../../core/notices.js';
import { checkOptions, orDefault, readOptions } from '../../../core/options.js';
import type { Sample } from '../../../core/sample.js';
import { checkedBy, fields, list, nullable, optional, restore } from '../../../core/shapes.js';
import { clamp } from '../../../core/statistics.js';
import { HorizonClassifier } from '../classifier.js';
import type { Tracker } from '../forecast.js';
import { countSamples, firstSamples, unbrokenRuns, type UsageHistory } from '../history.js';
import type { HorizonOptions } from '../options.js';
import type { Method } from '../scores.js';
import { FIT_OPTIONS, HORIZON_OPTIONS, type Settings } from '../settings.js';
import type { HorizonSnapshot } from '../snapshot.js';
import { ApplicationTracker } from './application-tracker.js';
import {
  Application,
  type ApplicationModelsOptions,
  type ApplicationOptions,
  type ForecastSource,
  provesBetter,
  samplesForTrial,
  type Trainee,
} from './application.js';
import { MovingAverage } from './moving-average.js';

const FORMAT = 'forerun-application-models';
const VERSION = 1;
const OPTIONS = {
  ...HORIZON_OPTIONS,
  maxSamples: optional(checkPositive),
  stepSeconds: orDefault(checkPositive, 3),
  signal: FIT_OPTIONS.signal,
};
/** A moving average has forgotten what came before this many samples. */
const AVERAGED_SAMPLES = 200;

/**
 * Forecasts applications from their first sample. Each is served by its class's model, or else by a moving
 * average, until a model of its own proves better. Models are trained again in the background as history grows.
 */
export class ApplicationModels {
  /** Those of the classifiers. */
  readonly #options: Settings & HorizonOptions;
  readonly #maxSamples: number;
  readonly #stepSeconds: number;
  /** What the first trial needs. */
  readonly #leastSamples: number;
  readonly #signal: AbortSignal | undefined;
  readonly #notices: Notices;
  readonly #applications = new Map<string, Application>();
  readonly #classes = new Map<string, Trainee>();
  /** The applications that wait for their turn to be trained. */
  readonly #queue = new Set<string>();
  /** Settles when the queue is empty, and never rejects. */
  #working: Promise<void> | undefined;

  constructor(options: ApplicationModelsOptions = {}) {
    const { maxSamples, stepSeconds, signal, ...others } = readOptions('ApplicationModels', options, OPTIONS);
    const least = samplesForTrial(others.horizons.at(-1)!);
    this.#leastSamples = least;
    this.#maxSamples = checkInteger('maxSamples', maxSamples ?? Math.max(20_000, 2 * least), least);
    this.#options = others;
    this.#stepSeconds = stepSeconds;
    this.#signal = signal;
    this.#notices = new Notices(others.onWarning);
  }

  /** Restores what {@link ApplicationModels.toJSON} gave. Functions and the signal are not saved, so they are given again. */
  static fromJSON(
    json: unknown,
    options: Pick<ApplicationModelsOptions, 'pool' | 'onWarning' | 'signal'> = {},
  ): ApplicationModels {
    const { pool, onWarning, signal } = readOptions('ApplicationModels.fromJSON', options, OPTIONS);
    const model: Check<HorizonClassifier | undefined> = (_name, value) =>
      value === null ? undefined : HorizonClassifier.fromJSON(value);
    const trainee = { name: checkText, fresh: checkCount, due: checkCount, model };
    const state = fields({
      settings: checkedBy((stored: object) => new ApplicationModels({ ...stored, pool, onWarning, signal })),
      applications: list(
        fields({
          ...trainee,
          class: nullable(checkText),
          runs: checkedBy((runs: UsageHistory) => unbrokenRuns(runs)),
        }),
      ),
      classes: list(fields(trainee)),
    });
    const stored = restore(json, FORMAT, VERSION, fields({ state })).state;
    const restored = stored.settings;
    for (const { name, class: className, runs, ...progress } of stored.applications) {
      const application = restored.#application(name, className ?? undefined);
      application.addRuns(runs);
      Object.assign(application, progress);
    }
    for (const { name, ...progress } of stored.classes) restored.#classes.set(name, progress);
    return restored;
  }

  /** Follows one run of an application. Its samples join the application's history. */
  track(application: string, options: ApplicationOptions = {}): Tracker {
    const entry = this.#application(application, classOf(application, options));
    return new ApplicationTracker({
      maxGapSeconds: this.#options.maxGapSeconds,
      model: () => entry.model ?? this.#classModel(entry),
      newAverage: () => this.#newAverage(),
      record: (run, sample) => {
        entry.add(run, sample);
        this.#trainIfDue(application);
      },
    });
  }

  /** Adds earlier runs, such as stored ones, and waits for the training that they make due. */
  async learn(application: string, samples: UsageHistory, options: ApplicationOptions = {}): Promise<void> {
    const className = classOf(application, options);
    const runs = unbrokenRuns(samples, this.#options.maxGapSeconds);
    this.#application(application, className).addRuns(runs);
    this.#trainIfDue(application);
    await this.settled();
  }

  /** What an application's next forecasts will come from. */
  sourceOf(application: string): ForecastSource {
    const entry = this.#applications.get(application);
    if (entry?.model) return 'own';
    return entry && this.#classModel(entry) ? 'class' : 'moving-average';
  }

  /** Drops an application's history and model. Its open trackers go on, but nothing more is learnt from them. */
  forget(application: string): void {
    this.#applications.delete(application);
  }

  /** Waits until no training is running or due, or the constructor's signal has ended it. A failed training is a warning. */
  async settled(): Promise<void> {
    while (this.#working) await this.#working;
  }

  /** The settings, histories and models. */
  toJSON(): HorizonSnapshot {
    const saved = (name: string, { fresh, due, model }: Trainee): object => ({
      name,
      fresh,
      due,
      model: model ?? null,
    });
    // JSON leaves out the options that are functions.
    const state = {
      settings: { ...this.#options, maxSamples: this.#maxSamples, stepSeconds: this.#stepSeconds },
      applications: [...this.#applications].map(([name, each]) => ({
        ...saved(name, each),
        class: each.className ?? null,
        runs: [...each.runs],
      })),
      classes: [...this.#classes].map(([name, each]) => saved(name, each)),
    };
    return { format: FORMAT, version: VERSION, state: JSON.parse(JSON.stringify(state)) };
  }

  #application(name: string, className: string | undefined): Application {
    const application = this.#applications.get(name) ?? new Application(this.#leastSamples, this.#maxSamples);
    this.#applications.set(name, application);
    application.className = className ?? application.className;
    return application;
  }

  /** `start` is what the run has had so far. */
  #newAverage(start: Sample[] = []): Tracker {
    const { resources = ['cpu', 'io'], horizons } = this.#options;
    const average = new MovingAverage(resources, horizons, this.#stepSeconds);
    for (const sample of start.slice(-AVERAGED_SAMPLES)) average.push(sample);
    return average;
  }

  #classModel({ className }: Application): HorizonClassifier | undefined {
    return className === undefined ? undefined : this.#classes.get(className)?.model;
  }

  #isDue(application: Application | undefined): application is Application {
    return application !== undefined && application.fresh >= application.due && !this.#signal?.aborted;
  }

  #trainIfDue(name: string): void {
    if (!this.#isDue(this.#applications.get(name))) return;
    this.#queue.add(name);
    this.#working ??= Promise.resolve().then(() => this.#work());
  }

  /** Trains one application, and then its class, at a time. */
  async #work(): Promise<void> {
    for (const name of this.#queue) {
      this.#queue.delete(name);
      const application = this.#applications.get(name);
      if (!this.#isDue(application)) continue;
      const { fresh, className, model } = application;
      const runs = Array.from(application.runs, (run) => [...run]);
      const classModel = this.#classModel(application);
      const incumbent: Method = (start) => classModel?.track(start) ?? this.#newAverage(start);
      await this.#train(`application ${name}`, application, runs, model ? undefined : incumbent);
      if (className !== undefined) await this.#trainClass(className, fresh);
    }
    this.#working = undefined;
  }

  async #trainClass(className: string, added: number): Promise<void> {
    const trainee = this.#classes.get(className) ?? { fresh: 0, due: 0 };
    this.#classes.set(className, trainee);
    trainee.fresh += added;
    if (trainee.fresh < trainee.due) return;
    // A member's fresh samples are held back, because its next trial against this model is scored on them.
    const runs = [...this.#applications.values()]
      .filter((member) => member.className === className)
      .flatMap(({ runs, kept, model, fresh }) =>
        firstSamples([...runs], Math.max(0, kept - (model ? 0 : fresh))),
      );
    await this.#train(`class ${className}`, trainee, runs);
  }

  /** Gives `trainee` a new model, unless that fails to beat an `incumbent`. */
  async #train(what: string, trainee: Trainee, runs: Sample[][], incumbent?: Method): Promise<void> {
    const signal = this.#signal;
    trainee.fresh = 0;
    // Waiting for half as much again keeps all the training together linear in the history.
    trainee.due = Math.ceil(clamp(countSamples(runs), this.#leastSamples, this.#maxSamples) / 2);
    try {
      const model = new HorizonClassifier(this.#options);
      if (incumbent && !(await provesBetter(model, incumbent, runs, signal))) return;
      await model.fit(runs, { signal });
      trainee.model = model;
    } catch (error) {
      if (!signal?.aborted)
        this.#notices.warn(error, `${what} will be trained when it has more history`, 'TRAINING_FAILED');
    }
  }
}

function classOf(application: string, options: ApplicationOptions): string | undefined {
  checkName('application', application);
  const className = checkOptions('An application', options, ['class']).class;
  return className === undefined ? undefined : checkName('class', className);
}

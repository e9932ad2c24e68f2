import type { HorizonClassifier } from '../classifier.js';
import { Notices } from '../../../core/notices.js';
import type { Sample } from '../../../core/sample.js';
import { sum } from '../../../core/statistics.js';
import type { Tracker } from '../forecast.js';
import { countSamples, firstSamples } from '../history.js';
import { type Method, scoreMethod, type UsageCaseScore } from '../scores.js';
import type { Application, ApplicationModelsOptions, Trainee } from './application.js';

interface TrainerOptions extends Pick<ApplicationModelsOptions, 'signal' | 'onWarning'> {
  maxSamples: number;
  /** The least growth that is worth a training. */
  leastSamples: number;
  newClassifier(): HorizonClassifier;
  newAverage(): Tracker;
}

/** Trains applications and their classes in the background, one at a time. */
export class Trainer {
  readonly applications = new Map<string, Application>();
  readonly classes = new Map<string, Trainee>();
  /** Settles when the queue is empty, and never rejects. */
  working: Promise<void> | undefined;
  private readonly queue = new Set<string>();
  private readonly notices: Notices;

  constructor(private readonly options: TrainerOptions) {
    this.notices = new Notices(options.onWarning);
  }

  classModel({ className }: Application): HorizonClassifier | undefined {
    return className === undefined ? undefined : this.classes.get(className)?.model;
  }

  trainIfDue(name: string): void {
    if (!this.dueApplication(name)) return;
    this.queue.add(name);
    this.working ??= Promise.resolve().then(() => this.work());
  }

  private dueApplication(name: string): Application | undefined {
    const application = this.applications.get(name);
    return application && application.fresh >= application.due && !this.options.signal?.aborted
      ? application
      : undefined;
  }

  private async work(): Promise<void> {
    for (const name of this.queue) {
      this.queue.delete(name);
      const application = this.dueApplication(name);
      if (!application) continue;
      const { fresh, className } = application;
      await this.attempt(`application ${name}`, () => this.trainOwn(application));
      if (className !== undefined)
        await this.attempt(`class ${className}`, () => this.trainClass(className, fresh));
    }
    this.working = undefined;
  }

  private async attempt(what: string, train: () => Promise<void>): Promise<void> {
    try {
      await train();
    } catch (error) {
      if (!this.options.signal?.aborted)
        this.notices.warn(error, `${what} will be trained when it has more history`, 'TRAINING_FAILED');
    }
  }

  private async trainOwn(application: Application): Promise<void> {
    const runs = application.runs.map((run) => [...run]);
    this.begin(application, runs);
    const model = this.options.newClassifier();
    if (
      !application.model &&
      !(await provesBetter(model, this.incumbent(application), runs, this.options.signal))
    )
      return;
    await model.fit(runs, { signal: this.options.signal });
    application.model = model;
  }

  private async trainClass(className: string, added: number): Promise<void> {
    const trainee = this.classes.get(className) ?? { fresh: 0, due: 0 };
    this.classes.set(className, trainee);
    trainee.fresh += added;
    if (trainee.fresh < trainee.due) return;
    // A member's fresh samples are held back, because its next trial against this model is scored on them.
    const runs = [...this.applications.values()].flatMap((member) =>
      member.className === className
        ? firstSamples(member.runs, Math.max(0, member.kept - (member.model ? 0 : member.fresh)))
        : [],
    );
    this.begin(trainee, runs);
    const model = this.options.newClassifier();
    await model.fit(runs, { signal: this.options.signal });
    trainee.model = model;
  }

  /** Waiting for half as much again keeps all the training together linear in the history. */
  private begin(trainee: Trainee, runs: Sample[][]): void {
    trainee.fresh = 0;
    trainee.due = Math.ceil(
      Math.max(this.options.leastSamples, Math.min(countSamples(runs), this.options.maxSamples)) / 2,
    );
  }

  private incumbent(application: Application): Method {
    const model = this.classModel(application);
    return (start) => {
      if (model) return model.track(start);
      const average = this.options.newAverage();
      for (const sample of start.slice(-200)) average.push(sample);
      return average;
    };
  }
}

/** Scored forecasts at the longest horizon that the first trial can count on. */
const LEAST_SCORED = 50;
/** A challenger's loss must be below this share of the incumbent's, so that chance alone seldom promotes it. */
const MARGIN = 0.97;

/** How many samples the first trial needs. */
export function samplesForTrial(longestHorizon: number): number {
  return 3 * (longestHorizon + LEAST_SCORED);
}

/**
 * Trains `challenger` on the first two thirds of the runs, and says whether it then forecasts the last third
 * better than the incumbent: by level error where both give levels, and by macro-F1 where not.
 */
async function provesBetter(
  challenger: HorizonClassifier,
  incumbent: Method,
  runs: Sample[][],
  signal: AbortSignal | undefined,
): Promise<boolean> {
  const starts = firstSamples(runs, Math.floor((2 * countSamples(runs)) / 3));
  await challenger.fit(starts, { signal });
  const ours = await scoreMethod('challenger', (start) => challenger.track(start), runs, starts, signal);
  const theirs = await scoreMethod('incumbent', incumbent, runs, starts, signal);
  const shares = ours.map((score) =>
    lossShare(
      score,
      theirs.find(({ resource, horizon }) => resource === score.resource && horizon === score.horizon),
    ),
  );
  // The shares of two losses in their sum are bounded, so that no one case decides.
  return sum(shares) < MARGIN * (shares.length - sum(shares));
}

function lossShare(ours: UsageCaseScore, theirs: UsageCaseScore | undefined): number {
  if (!theirs) return 0.5;
  const [our, their] =
    ours.levelError !== undefined && theirs.levelError !== undefined
      ? [ours.levelError, theirs.levelError]
      : [1 - ours.macroF1, 1 - theirs.macroF1];
  return our === their ? 0.5 : our / (our + their);
}

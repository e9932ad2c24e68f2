import { Notices } from '../../../core/notices.js';
import type { Sample } from '../../../core/sample.js';
import { HorizonClassifier } from '../classifier.js';
import type { Tracker } from '../forecast.js';
import { countSamples, firstSamples } from '../history.js';
import type { Method } from '../scores.js';
import type { Application, Trainee } from './application.js';
import type { ApplicationModelsOptions } from './options.js';
import { provesBetter } from './trial.js';

/** Trains applications and their classes in the background, one at a time. */
export class Trainer {
  readonly applications = new Map<string, Application>();
  readonly classes = new Map<string, Trainee>();
  /** Settles when the queue is empty, and never rejects. */
  working: Promise<void> | undefined;
  private readonly queue = new Set<string>();
  private readonly notices: Notices;

  /** `leastSamples` is the least growth that is worth a training. */
  constructor(
    private readonly options: ApplicationModelsOptions & { maxSamples: number },
    private readonly leastSamples: number,
    private readonly newAverage: () => Tracker,
  ) {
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
    const model = new HorizonClassifier(this.options);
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
    const model = new HorizonClassifier(this.options);
    await model.fit(runs, { signal: this.options.signal });
    trainee.model = model;
  }

  /** Waiting for half as much again keeps all the training together linear in the history. */
  private begin(trainee: Trainee, runs: Sample[][]): void {
    trainee.fresh = 0;
    trainee.due = Math.ceil(
      Math.max(this.leastSamples, Math.min(countSamples(runs), this.options.maxSamples)) / 2,
    );
  }

  private incumbent(application: Application): Method {
    const model = this.classModel(application);
    return (start) => {
      if (model) return model.track(start);
      const average = this.newAverage();
      for (const sample of start.slice(-200)) average.push(sample);
      return average;
    };
  }
}

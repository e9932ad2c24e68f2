import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { type PlannedTask, Rehearsal } from '../advice/dispatch/forecast.js';
import type { Run } from '../advice/dispatch/host.js';
import { RECALLED_RUNS } from '../advice/dispatch/host-review.js';
import { type Past, Policy } from '../advice/dispatch/policy.js';
import {
  checkHost,
  checkTask,
  type DispatchHost,
  type DispatchTask,
  type GivenUpTask,
  type Kind,
} from '../advice/dispatch/task.js';
import type { EndForecast } from '../advice/end-forecast.js';
import {
  checkCount,
  checkFlag,
  checkFunction,
  checkList,
  checkNonNegative,
  invalid,
} from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import { checkConditions, type Conditions, type Tuple } from '../core/run.js';
import { fields, optional } from '../core/shapes.js';
import type { Prediction } from '../model/prediction.js';
import { newId } from '../store/ids.js';
import { RUN_FIELDS } from './conditions.js';
import type { Launcher } from './launcher.js';
import type { FinishOptions } from './types.js';

/** Settings of {@link Forerun.dispatcher}. */
export interface DispatcherOptions {
  hosts: readonly DispatchHost[];
  /** How often a task that did not succeed is queued again. Default 0. */
  retries?: number;
  /** Runs a task that is too large for every host alone on the largest, in place of giving it up. Default false. */
  runTooLarge?: boolean;
  /** Hears of each task that is dropped without having been started. */
  onGiveUp?: (task: GivenUpTask) => void;
}

/** A task to start now. */
export interface Assignment {
  id: string;
  host: string;
  /** For this host and the tasks that are on it. Undefined on a job's first run. */
  prediction?: Prediction;
  /** The bytes set aside for it. Absent if its host does not limit memory. */
  memory?: number;
}

/** How a task is getting on. */
export interface TaskProgress {
  /** The most bytes that it has held so far. */
  memory?: number;
  /** What is left of it, if you know better than its prediction. */
  secondsLeft?: number;
}

/** A caller that never waits for anything else would leave the store no turn, so `done` gives it one this often. */
const TURN_EVERY_MS = 50;
/**
 * The dispatcher learns each run itself. The history that others share is brought up to date at most once in this
 * time, and not while runs end faster than `runs` in it. Whoever next asks about the job learns the rest.
 */
const SHARED_LEARNING = { ms: 500, runs: 40 };
const JOBS_READ_AT_ONCE = 16;
const checkProgress = fields<TaskProgress>({
  memory: optional(checkNonNegative),
  secondsLeft: optional(checkNonNegative),
});

/**
 * Holds the waiting tasks and those in flight, and says what to start where. It starts nothing itself. Trouble with
 * the store never stops it.
 */
export class Dispatcher {
  readonly #launcher: Launcher;
  readonly #policy: Policy;
  /** Jobs whose history has yet to be read, with one of their tasks. */
  readonly #unread: [DispatchTask, Kind][] = [];
  readonly #inTurn = pLimit(1);
  #turnAt = -Infinity;
  #period = { start: -Infinity, runs: 0 };

  /** @internal */
  constructor(launcher: Launcher, options: DispatcherOptions) {
    checkOptions('dispatcher', options, ['hosts', 'retries', 'runTooLarge', 'onGiveUp']);
    const onGiveUp = checkFunction('onGiveUp', options.onGiveUp ?? ((): void => undefined));
    this.#launcher = launcher;
    this.#policy = new Policy({
      retries: checkCount('retries', options.retries ?? 0),
      runTooLarge: checkFlag('runTooLarge', options.runTooLarge ?? false),
      // The listener may call back, so it is told only when the policy has finished its step.
      onGiveUp: (task) => queueMicrotask(() => launcher.notices.guard('onGiveUp', () => onGiveUp(task))),
    });
    for (const host of checkList('hosts', options.hosts)) {
      if (this.#policy.fleet.byId.has(checkHost(host).id)) throw invalid('id', 'unique among hosts', host.id);
      this.setHost(host);
    }
  }

  /** How many tasks have yet to start. */
  get waiting(): number {
    const { added, tasks } = this.#policy.queue;
    return added.size + tasks.size - this.running;
  }

  /** How many tasks `next` has given out that are not done. */
  get running(): number {
    return this.#policy.runs.size;
  }

  /** Queues a task. */
  add(task: DispatchTask): void {
    const checked = checkTask(task);
    const kind = this.#policy.queue.add(checked);
    if (kind) this.#unread.push([checked, kind]);
  }

  /** Adds a host, or changes its capacity. Tasks that run there go on. */
  setHost(host: DispatchHost): void {
    this.#policy.fleet.set(checkHost(host));
  }

  /** Starts nothing more on a host. Its tasks count as running until you call `done` for them. */
  removeHost(id: string): void {
    this.#policy.fleet.remove(id);
  }

  /** Takes a host's probe reading, which speaks for it for five minutes. */
  report(hostId: string, reading: Pick<Conditions, 'probe' | 'signals'>): void {
    const { probe, signals = (reading.probe as Conditions | undefined)?.signals } = checkOptions(
      'report',
      reading,
      ['probe', 'signals'],
    );
    this.#policy.fleet.report(hostId, checkConditions({ probe, signals }), this.#launcher.now());
  }

  /**
   * The tasks to start now, which count as running from here on. Call it after any other call, and every second or
   * so. It rejects once for a cycle, an unknown id in `after` or a task too large for every host; those tasks are
   * given up, and the next call goes on with the rest.
   */
  next(): Promise<Assignment[]> {
    return this.#whenRead((now) =>
      this.#policy.next(now).map(({ task, host, prediction, memory }) => ({
        id: task.id,
        host: host.id,
        ...(prediction && { prediction }),
        ...(host.memory < Infinity && { memory }),
      })),
    );
  }

  /** Tells how a running task is getting on. The memory of a job's first run lets its other tasks start early. */
  progress(id: string, progress: TaskProgress): void {
    const checked = checkProgress('', checkOptions('progress', progress, ['memory', 'secondsLeft']));
    this.#policy.update(this.#run(id), checked, this.#launcher.now());
  }

  /**
   * Learns how a task ended, and stores the run in the background; `Forerun.close` waits for that. A task that did
   * not succeed is queued again while `retries` allows, and after that the tasks that depend on it are given up.
   */
  done(id: string, result: FinishOptions = {}): Promise<{ retried: boolean }> {
    return this.doneAs(newId(), id, result);
  }

  /**
   * As `done`, for a run that has an id in the store already.
   * @internal
   */
  async doneAs(runId: string, id: string, result: FinishOptions): Promise<{ retried: boolean }> {
    const run = this.#run(id);
    checkOptions('done', result, [...RUN_FIELDS, 'outcome', 'seconds', 'usage']);
    const { tuple, retried } = this.#policy.done(run, result, this.#launcher.now());
    this.#launcher.histories.backgroundWrite = this.#store(run, tuple, runId);
    if (performance.now() - this.#turnAt > TURN_EVERY_MS) {
      await setImmediate();
      this.#turnAt = performance.now();
    }
    return { retried };
  }

  /** When all tasks will be done, if no more are added. Undefined without a host, or while no job has any history. */
  forecast(): Promise<EndForecast | undefined> {
    return this.#whenRead((now) => this.#rehearse(now)?.forecast());
  }

  /** Where and when each task is expected to run, the first first. A job with no history is guessed. It starts nothing. */
  plan(): Promise<PlannedTask[]> {
    return this.#whenRead((now) => this.#rehearse(now)?.plan() ?? []);
  }

  async #store({ task: { job }, time, prediction }: Run, tuple: Tuple, id: string): Promise<void> {
    const run = { ...tuple, id, time, outcome: tuple.outcome!, predicted: prediction?.toJSON() };
    const periods = (performance.now() - this.#period.start) / SHARED_LEARNING.ms;
    const isBusy = periods < 1 || this.#period.runs / periods > SHARED_LEARNING.runs;
    if (periods >= 1) this.#period = { start: performance.now(), runs: 0 };
    this.#period.runs++;
    await (
      isBusy
        ? this.#launcher.store(job, run)
        : this.#launcher.finish({ format: 'forerun-ticket', version: 1, job, ...run }, run)
    ).catch((error: unknown) => this.#launcher.notices.warn(error, `a run of ${job} was not stored`));
  }

  #rehearse(now: number): Rehearsal | undefined {
    this.#policy.queue.settle(now);
    const isStuck = this.waiting > 0 && this.#policy.fleet.summary.slots === 0;
    return isStuck ? undefined : new Rehearsal(this.#policy, now);
  }

  #run(id: string): Run {
    const run = this.#policy.runs.get(id);
    if (run) return run;
    throw new ForerunError('NOT_FOUND', `No running task has the id "${String(id)}"`);
  }

  /** Calls `act` once the history of every job that was added has been read. */
  #whenRead<T>(act: (now: number) => T): Promise<T> {
    return this.#inTurn(async () => {
      const pasts = [];
      while (this.#unread.length > 0) {
        const some = this.#unread.splice(-JOBS_READ_AT_ONCE);
        pasts.push(...(await Promise.all(some.map((each) => this.#read(...each)))));
      }
      this.#policy.recall(pasts);
      return act(this.#launcher.now());
    });
  }

  async #read({ job, size, labels }: DispatchTask, kind: Kind): Promise<Past> {
    const { histories, borrowing, link, notices } = this.#launcher;
    const state = await histories.forJob(job);
    if (!state) return { job, kind, runs: [] };
    const predictor = await borrowing.forJob(job, state, { size, labels });
    kind.estimates.adopt({
      model: state.model,
      usage: state.usage,
      predict: (conditions) => predictor.predict(conditions),
      predictByChosen: (conditions) => {
        try {
          return state.predictByChosen(conditions);
        } catch (error) {
          return void notices.warn(error, `${job} is placed by the default model`, 'TRAINING_FAILED');
        }
      },
    });
    if (state.model.learntRuns === 0) return { job, kind, runs: [] };
    const reading = link.forJob((store, signal) => store.read(job, { limit: RECALLED_RUNS, signal }));
    // They only make a better start, so it goes on without them.
    return { job, kind, runs: await reading.catch(() => []) };
  }
}

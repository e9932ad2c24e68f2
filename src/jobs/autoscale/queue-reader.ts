import { setMaxListeners } from 'node:events';
import type { Backlog, QueuedJobs } from '../../advice/backlog.js';
import {
  checkCount,
  checkFlag,
  checkInteger,
  checkObject,
  checkPositive,
  invalid,
} from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { Notices } from '../../core/notices.js';
import { RecentMap } from '../../core/recent-map.js';
import { withTimeout } from '../../core/time.js';
import { Prediction } from '../../model/prediction.js';
import type { Forerun } from '../forerun.js';
import {
  checkForerun,
  checkJobs,
  type Described,
  describer,
  JOB_READERS,
  type JobReaders,
  type QueueSource,
  type QueueState,
  type SourceJob,
  type WaitingJobs,
} from './source.js';

/** How a queue is read. */
export interface ReadQueueOptions<Job> extends JobReaders<Job> {
  /** Each job is to be done this long after it was added, or after its own delay. A function gives each its own. */
  withinSeconds?: number | ((job: Job) => number);
  /** True if you can choose which replicas stop, and spare those in `keep`. Running jobs must name their replica. */
  canSpare?: boolean;
  /** How many waiting jobs are read. Those behind them are taken to be the same mix. Default 500. */
  sampleSize?: number;
  /** The time limit of each call to the queue, the store or `scaleTo`. Default 10. */
  timeoutSeconds?: number;
  /** Hears of trouble, as when `size` throws. By default it goes to `process.emitWarning`. */
  onWarning?: (warning: ForerunError) => void;
  signal?: AbortSignal;
}

export const READ_OPTIONS = [
  ...JOB_READERS,
  ...(['withinSeconds', 'canSpare', 'sampleSize', 'timeoutSeconds', 'onWarning', 'signal'] as const),
] as const;

export type Predict = (job: Described | undefined, isRunning?: boolean) => Promise<Prediction | undefined>;

/** The deadline of a job for which `withinSeconds` fails, until it has given one for another job. */
const FALLBACK_WITHIN_SECONDS = 60;
const MOST_PREDICTIONS = 10_000;

/** Shared, so that a caller who polls does not print the same warning each time. */
let defaultNotices: Notices | undefined;

/** Reads a queue's jobs and limits, and turns them into a backlog with predictions. */
export class QueueReader<Job extends SourceJob> {
  readonly notices: Notices;
  readonly #describe: (job: Job) => Described;
  readonly #sampleSize: number;
  readonly #timeoutSeconds: number;
  readonly #latest = new RecentMap<string, Prediction>(MOST_PREDICTIONS);
  #tightestSeconds: number | undefined;
  #warned = false;

  constructor(
    readonly forerun: Forerun,
    readonly source: QueueSource<Job>,
    private readonly options: ReadQueueOptions<Job>,
  ) {
    checkForerun(forerun);
    // Only its type is shown: a queue that is given by mistake holds a password.
    if (typeof source?.read !== 'function' || typeof source.name !== 'string')
      throw invalid('source', 'an object with a name and a read method', typeof source);
    const { withinSeconds, canSpare = false, sampleSize = 500, timeoutSeconds = 10, onWarning } = options;
    if (withinSeconds !== undefined && typeof withinSeconds !== 'function')
      checkPositive('withinSeconds', withinSeconds);
    checkFlag('canSpare', canSpare);
    this.#describe = describer(options, ({ name }) => (name ? `${source.name}/${name}` : source.name));
    this.#sampleSize = checkInteger('sampleSize', sampleSize, 1);
    this.#timeoutSeconds = checkPositive('timeoutSeconds', timeoutSeconds);
    this.notices = onWarning === undefined ? (defaultNotices ??= new Notices()) : new Notices(onWarning);
  }

  /** Runs `work` within the time limit. `who` is named if it takes too long. */
  inTime<T>(who: string, work: (signal: AbortSignal) => Promise<T>, outer?: AbortSignal): Promise<T> {
    const seconds = this.#timeoutSeconds;
    const tooSlow = (): Error => new ForerunError('TIMEOUT', `${who} did not answer within ${seconds} s`);
    // Many jobs are predicted or stored at once, and each waits on the signal.
    const unlimited = (signal: AbortSignal): Promise<T> => {
      setMaxListeners(0, signal);
      return work(signal);
    };
    return withTimeout(seconds, tooSlow, unlimited, outer);
  }

  warn(error: unknown, consequence: string): void {
    this.notices.warn(error, `for ${this.source.name}, ${consequence}`, 'REMOTE_FAILED');
  }

  /** The queue's state, with the delayed jobs that fall due within `leadSeconds`. Its lists are all in `behind`, and `waiting` joins them. */
  async read(leadSeconds: number, signal: AbortSignal): Promise<QueueState<Job>> {
    const dueBy = new Date(Date.now() + Math.ceil(1000 * leadSeconds));
    const state = checkObject(
      'What read gives',
      await this.source.read({ limit: this.#sampleSize, dueBy, signal }),
    );
    const behind = [state, ...(state.behind ?? [])].map((list) => this.#sample(list, +dueBy));
    const running = checkJobs('running', state.running, 'startedAt');
    return { ...state, waiting: behind.flatMap(({ waiting }) => waiting), behind, running };
  }

  /** A worker runs a job that cannot be described, so one such job must not hide the rest of the queue. */
  describe(job: Job): Described | undefined {
    return this.#guard(() => this.#describe(job), 'counts as unknown');
  }

  /** The job's deadline, counted from when it was ready. */
  withinOf(job: Job): number | undefined {
    const { withinSeconds } = this.options;
    if (typeof withinSeconds !== 'function') return withinSeconds;
    const own = this.#guard(
      () => checkPositive('withinSeconds', withinSeconds(job)),
      'gets the tightest deadline',
    );
    if (own) this.#tightestSeconds = Math.min(own, this.#tightestSeconds ?? own);
    return this.withinOr(own);
  }

  /** The deadline that all jobs have, or else this one of a job's own, or else the tightest. */
  withinOr(own: number | undefined): number {
    const { withinSeconds } = this.options;
    if (typeof withinSeconds === 'number') return withinSeconds;
    return own ?? this.#tightestSeconds ?? FALLBACK_WITHIN_SECONDS;
  }

  /**
   * Predicts how long jobs hold a worker. Like jobs share a prediction, since each asks the store for new runs. Without
   * a signal it does not ask, and gives what was last predicted for a like job, or else for one of its name. That will
   * not do for a running job, since a large one that passed for a small one might be cut.
   */
  predictor(signal?: AbortSignal): Predict {
    this.#warned = false;
    const asked = new Map<string, Promise<Prediction | undefined>>();
    return async (job, isRunning) => {
      if (!job) return undefined;
      // Sizes within a few percent count as alike, and an execution says nothing of how long a job takes.
      const { name, size, signals, labels, limitSeconds } = job;
      const known = { size: size && +size.toPrecision(2), signals, labels, limitSeconds };
      const key = JSON.stringify([name, known]);
      if (!signal) return this.#latest.get(key) ?? (isRunning ? undefined : this.#latest.get(name));
      if (!asked.has(key))
        asked.set(
          key,
          this.forerun
            .predict(name, { ...known, probe: false, signal })
            .then((own) => own && untilNextPoll(own, this.source.pollSeconds)),
        );
      const prediction = await asked.get(key);
      if (prediction) this.#latest.set(key, prediction).set(name, prediction);
      return prediction;
    };
  }

  async backlog(state: QueueState<Job>, predict: Predict): Promise<Backlog> {
    const { paused, maxRunning, rateLimit } = state;
    const [lists, running] = await Promise.all([
      Promise.all(state.behind!.map((list) => this.#queued(list, predict))),
      Promise.all(
        state.running.map(async (job) => ({
          prediction: await predict(this.describe(job), true),
          elapsedSeconds: Math.max(0, Date.now() - +job.startedAt!) / 1000,
          replica: (this.options.canSpare && job.replica) || undefined,
        })),
      ),
    ]);
    const queued = lists.flat().sort((one, other) => (one.dueSeconds ?? 0) - (other.dueSeconds ?? 0));
    return { queued, running, maxRunning: paused ? 0 : maxRunning, rateLimit, alwaysAdvise: true };
  }

  /** The jobs of a list that are due in time, and how many they stand for. A source may give more than was asked for. */
  #sample({ waiting: given, waitingCount }: WaitingJobs<Job>, dueBy: number): WaitingJobs<Job> {
    const jobs = checkJobs('waiting', given, 'readyAt').filter(({ readyAt }) => +readyAt <= dueBy);
    return {
      waiting: jobs.filter((_, index) => index < this.#sampleSize || index === jobs.length - 1),
      waitingCount: jobs.length + Math.max(0, checkCount('waitingCount', waitingCount ?? 0) - given.length),
    };
  }

  /** An entry for each job, and then for the unread ones an entry for each kind, as often as it was read. */
  async #queued(
    { waiting: jobs, waitingCount: total = 0 }: WaitingJobs<Job>,
    predict: Predict,
  ): Promise<QueuedJobs[]> {
    const predictions = await Promise.all(jobs.map((job) => predict(this.describe(job))));
    const now = Date.now();
    const newest = jobs.reduce((latest, { readyAt }) => Math.max(latest, +readyAt), -Infinity);
    const unreadUpTo = (index: number): number => Math.round((index * (total - jobs.length)) / jobs.length);
    const unread: (QueuedJobs & { count: number })[] = [];
    const read = jobs.map((job, index) => {
      const prediction = predictions[index];
      const within = this.withinOf(job);
      const entryAt = (readyAt: number): QueuedJobs => ({
        prediction,
        deadlineSeconds: within && within + (readyAt - now) / 1000,
        ...(readyAt > now && { dueSeconds: (readyAt - now) / 1000 }),
      });
      const more = { ...entryAt(newest), count: unreadUpTo(index + 1) - unreadUpTo(index) };
      const like = unread.find(
        (one) => one.prediction === prediction && one.deadlineSeconds === more.deadlineSeconds,
      );
      if (like) like.count += more.count;
      else if (more.count > 0) unread.push(more);
      return { ...entryAt(+job.readyAt), count: 1 };
    });
    return [...read, ...unread];
  }

  /** Calls a function of the user's. Only its first failure for each predictor is reported. */
  #guard<T>(call: () => T, consequence: string): T | undefined {
    try {
      return call();
    } catch (error) {
      if (!this.#warned)
        this.notices.warn(error, `a job of ${this.source.name} ${consequence}`, 'INVALID_ARGUMENT');
      this.#warned = true;
      return undefined;
    }
  }
}

/** A worker that polls is held by a short job until its next poll. */
function untilNextPoll(own: Prediction, pollSeconds = 0): Prediction {
  if (own.low >= pollSeconds) return own;
  return Prediction.fromQuantiles(
    [0.05, 0.5, 0.95].map((q) => [q, Math.max(pollSeconds, own.quantile(q))] as const),
  );
}

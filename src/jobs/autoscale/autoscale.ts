import type { Backlog } from '../../advice/backlog.js';
import { turnSecondsFor } from '../../advice/replicas/coming-jobs.js';
import {
  ADVISOR_OPTIONS,
  advisorSettings,
  type ReplicaAdvice,
  ReplicaAdvisor,
  type ReplicaAdvisorOptions,
} from '../../advice/replicas/replica-advisor.js';
import {
  checkCount,
  checkFlag,
  checkFunction,
  checkObject,
  checkPositive,
  checkSignal,
} from '../../core/checks.js';
import { type ErrorCode, ForerunError } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { optional } from '../../core/shapes.js';
import { sleep } from '../../core/time.js';
import { checkStep } from '../../forecast/arrivals/arrival-model.js';
import type { Forerun } from '../forerun.js';
import { ArrivalLog } from './arrival-log.js';
import { FinishedJobs } from './finished-jobs.js';
import { type PoolCapacity, PoolWatch } from './pool-watch.js';
import { type Predict, QueueReader, READ_OPTIONS, type ReadQueueOptions } from './queue-reader.js';
import type { QueueSource, SourceJob } from './source.js';

/** Settings of {@link autoscale}. */
export interface AutoscaleOptions<Job = SourceJob>
  extends ReadQueueOptions<Job>, Omit<ReplicaAdvisorOptions, 'now'> {
  withinSeconds: number | ((job: Job) => number);
  /**
   * Sets the number of replicas, without waiting for them to start, and with `canSpare` stops none of those in `keep`.
   * It is called at first, on each change, after a failure, and while replicas are missing. Leave it out when something
   * else, such as KEDA, acts on the advice.
   */
  scaleTo?: (replicas: number, options: { keep: string[]; signal: AbortSignal }) => unknown;
  /** Learns and advises, but never calls `scaleTo`. */
  dryRun?: boolean;
  /** How many replicas there are, starting ones included. By default the advice is taken to have been followed. */
  replicas?: () => number | Promise<number>;
  /** The time between turns, and the step of the forecast. Default: about a tenth of `withinSeconds`, from 1 to 10. */
  intervalSeconds?: number;
  /** Hears the advice of every turn. */
  onAdvice?: (advice: ReplicaAdvice) => void;
}

/** A running {@link autoscale} loop. */
export interface Autoscaler {
  /** The latest advice. Undefined while the queue cannot be read, and once closed. */
  readonly advice: ReplicaAdvice | undefined;
  /** Stops the loop and saves what it learnt. The replicas stay as they are, and the queue stays open. */
  close(): Promise<void>;
}

const CALLBACKS = ['scaleTo', 'replicas', 'onAdvice'] as const;
/** Where each job has a deadline of its own, the tightest is not known in advance. */
const MIXED_INTERVAL = 2;
/** A turn comes this share of a step after the step begins, so that it sees the jobs of a cron that fired then. */
const TURN_DELAY = 0.1;

/**
 * Scales a queue's workers ahead of their work, until it is closed. It learns how long jobs take and when they arrive,
 * keeps that in the store, and advises for the jobs that wait and those to come. Run one for each queue. It resolves
 * after the first turn. Trouble is a warning: without the queue the replicas stay as they are, and without the store
 * it goes by the last predictions that it had.
 */
export async function autoscale<Job extends SourceJob>(
  forerun: Forerun,
  source: QueueSource<Job>,
  options: AutoscaleOptions<Job>,
): Promise<Autoscaler> {
  const stopping = new AbortController();
  const given = checkSignal(checkObject('options', options).signal);
  given?.throwIfAborted();
  const signal = given ? AbortSignal.any([stopping.signal, given]) : stopping.signal;
  const loop = new ScalingLoop(forerun, source, options, signal);
  let advice = await loop.turn();

  async function run(): Promise<void> {
    const stepMs = 1000 * loop.intervalSeconds;
    while (!signal.aborted) {
      const waitMs = stepMs - (Date.now() % stepMs) + TURN_DELAY * stepMs;
      await sleep(waitMs / 1000, signal).catch(() => undefined);
      advice = await loop.turn();
    }
    advice = undefined;
    await loop.close();
  }
  const ended = run();
  return {
    get advice() {
      return advice;
    },
    close() {
      stopping.abort();
      return ended;
    },
  };
}

/** The turns of an autoscaler. Each call to the queue, the store or `scaleTo` has a time limit, and fails with a warning. */
export class ScalingLoop<Job extends SourceJob> {
  readonly intervalSeconds: number;
  /** A replica that is asked for at the turn after next is ready this far ahead. */
  readonly #leadSeconds: number;
  readonly #maxReplicas: number;
  readonly #reader: QueueReader<Job>;
  readonly #arrivals: ArrivalLog<Job>;
  readonly #finished: FinishedJobs<Job>;
  readonly #pool: PoolWatch;
  readonly #advisor: ReplicaAdvisor;
  /** The number that `scaleTo` last accepted, or without one the last advice. */
  #scaledTo: number | undefined;
  /** When that was. Undefined after a call that failed, which may or may not have had its effect. */
  #scaledAt: number | undefined;
  /** The causes that have been warned of and still hold, by their consequence. */
  readonly #told = new Map<string, string | false>();

  constructor(
    forerun: Forerun,
    source: QueueSource<Job>,
    private readonly options: AutoscaleOptions<Job>,
    private signal?: AbortSignal,
  ) {
    checkOptions('autoscale', options, [
      ...READ_OPTIONS,
      ...ADVISOR_OPTIONS,
      ...CALLBACKS,
      'dryRun',
      'intervalSeconds',
    ]);
    for (const name of CALLBACKS) optional(checkFunction)(name, options[name]);
    optional(checkFlag)('dryRun', options.dryRun);
    const within = options.withinSeconds;
    const usual =
      typeof within === 'function' ? MIXED_INTERVAL : turnSecondsFor(checkPositive('withinSeconds', within));
    this.intervalSeconds = checkStep('intervalSeconds', options.intervalSeconds ?? usual);
    const settings = advisorSettings(options);
    this.#leadSeconds = settings.startupSeconds + 2 * this.intervalSeconds;
    this.#maxReplicas = settings.maxReplicas;
    this.#reader = new QueueReader(forerun, source, options);
    this.#arrivals = new ArrivalLog(this.#reader, this.intervalSeconds);
    this.#finished = new FinishedJobs(this.#reader);
    this.#pool = new PoolWatch(options, this.intervalSeconds, this.#leadSeconds, source.pollSeconds);
    this.#advisor = new ReplicaAdvisor({ ...settings, now: () => Date.now() });
  }

  /** Learns what arrived and ended, reads the queue, advises and scales. Undefined if the queue cannot be read. */
  async turn(): Promise<ReplicaAdvice | undefined> {
    const reader = this.#reader;
    const arrivals = this.#arrivals;
    const [finished = []] = await Promise.all([
      this.#try('The queue', 'run times are not learnt for now', (signal) => this.#finished.read(signal)),
      this.#try('The queue', 'arrivals are not learnt for now', (signal) =>
        arrivals.advance(this.#leadSeconds, signal),
      ),
    ]);
    await this.#try('The store', 'nothing is stored for now', (signal) =>
      Promise.all([arrivals.load(signal), this.#finished.store(signal), arrivals.save(Date.now(), signal)]),
    );
    const read = await this.#try('The queue', 'the replicas stay as they are', async (signal) => ({
      replicas: optional(checkCount)('The result of replicas()', await this.options.replicas?.()),
      state: await reader.read(this.#leadSeconds, signal),
    }));
    if (!read) return undefined;
    const { state, replicas } = read;
    arrivals.remember([...finished, ...state.running, ...state.waiting]);
    const backlogBy = async (predict: Predict): Promise<Backlog> => {
      const [backlog, coming] = await Promise.all([reader.backlog(state, predict), arrivals.coming(predict)]);
      return { ...backlog, coming };
    };
    try {
      const backlog =
        (await this.#try('The store', 'the last predictions stand', (signal) =>
          backlogBy(reader.predictor(signal)),
        )) ?? (await backlogBy(reader.predictor()));
      if (this.signal?.aborted) return undefined;
      return await this.#steer(backlog, this.#pool.see(state, finished, replicas ?? this.#scaledTo));
    } catch (error) {
      return void reader.warn(error, 'the replicas stay as they are');
    }
  }

  async close(): Promise<void> {
    // The signal that has ended the turns must not cut this short.
    this.signal = undefined;
    await Promise.all([
      this.#try('The store', 'the latest arrivals are not saved', (signal) =>
        this.#arrivals.save(Infinity, signal),
      ),
      this.#try('The queue', 'it was not closed cleanly', async () => this.#reader.source.close?.()),
    ]);
  }

  /** Asks for advice on the pool as its queue shows it to be, and has it followed. */
  async #steer(backlog: Backlog, seen: PoolCapacity): Promise<ReplicaAdvice> {
    const { options } = this;
    const { missing, dead, mayCut, usableSlots, ...pool } = seen;
    const { replicas, concurrency, readyReplicas = replicas } = pool;
    const advice = this.#advisor.advise({ ...backlog, maxRunning: backlog.maxRunning ?? usableSlots }, pool)!;
    checkCount('The advice', advice.replicas);
    // Asking for more makes up for a replica that has died, but would not help those that never arrive.
    const madeUp = Math.min(Math.max(1, advice.needed) + dead, this.#maxReplicas);
    if (dead > 0 && advice.replicas > 0 && madeUp > advice.replicas) {
      advice.replicas = madeUp;
      advice.reason += `; ${madeUp} are asked for, since ${dead} died`;
    }
    this.#warnWhile(
      advice.basis === 'queue-length' && 'Most jobs have no prediction yet',
      'the replicas follow the length of the queue',
      'NOT_ENOUGH_DATA',
    );
    this.#warnWhile(
      concurrency !== (options.concurrency ?? concurrency) &&
        `A replica runs ${concurrency} jobs at a time, but concurrency is ${options.concurrency}`,
      'the advice goes by what it runs',
      'INVALID_ARGUMENT',
    );
    this.#warnWhile(
      missing > 0 &&
        `${missing} of ${replicas} replicas take no jobs: they have died, cannot start, or need longer than startupSeconds`,
      'the advice counts the others',
      'REMOTE_FAILED',
    );
    this.#warnWhile(
      mayCut && !options.dryRun && "Without the replicas option, the pool's size is not known yet",
      'it stays as it is until jobs wait or none runs',
      'NOT_ENOUGH_DATA',
    );
    this.#reader.notices.guard('onAdvice', () => options.onAdvice?.(advice));
    if (options.dryRun || mayCut) return advice;

    const time = Date.now();
    const isDue =
      this.#scaledAt === undefined ||
      (readyReplicas < replicas && time - this.#scaledAt > 1000 * this.#leadSeconds);
    if (advice.replicas === replicas && replicas === this.#scaledTo && !isDue) return advice;
    this.#scaledAt = undefined;
    await this.#try('scaleTo', 'scaleTo is called again at the next turn', async (signal) => {
      await options.scaleTo?.(advice.replicas, { keep: advice.keep, signal });
      if (signal.aborted) return;
      this.#scaledTo = advice.replicas;
      this.#scaledAt = time;
    });
    return advice;
  }

  /** Work that fails, or that `who` is too slow for, is a warning that ends in `consequence`, and gives undefined. */
  #try<T>(
    who: string,
    consequence: string,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<T | undefined> {
    return this.#reader
      .inTime(who, work, this.signal)
      .catch((error: unknown) =>
        this.signal?.aborted ? undefined : void this.#reader.warn(error, consequence),
      );
  }

  /** Warns when there begins to be a cause, or it changes. */
  #warnWhile(cause: string | false, consequence: string, code: ErrorCode): void {
    if (cause && this.#told.get(consequence) !== cause)
      this.#reader.warn(new ForerunError(code, cause), consequence);
    this.#told.set(consequence, cause);
  }
}

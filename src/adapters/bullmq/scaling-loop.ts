import { checkStep } from '../../forecast/arrivals/arrival-model.js';
import {
  ADVISOR_OPTIONS,
  type ReplicaAdvice,
  ReplicaAdvisor,
} from '../../advice/replicas/replica-advisor.js';
import { checkFunction, checkPositive, ifGiven } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { withTimeout } from '../../core/time.js';
import type { Forerun } from '../../jobs/forerun.js';
import { ArrivalLog } from './arrival-log.js';
import type { AutoscaleOptions, ScaledQueue } from './autoscale.js';
import { checkQueue } from './jobs.js';
import { type Predict, QueueReader } from './queue-reader.js';

/** Steps that divide a minute, so that a cron job falls at the same point of a step each time. */
const INTERVALS = [1, 2, 5, 10];
const TURNS_PER_DEADLINE = 10;
/** How many of a step's jobs are read, to learn what kinds arrive. */
const SAMPLED_PER_STEP = 4;
const SAVE_SECONDS = 5;

/** One turn of an autoscaler: learn what arrived, read the backlog, advise and scale. */
export class ScalingLoop<Data> {
  readonly intervalSeconds: number;
  /** Undefined when the latest turn could not read the queue. */
  advice: ReplicaAdvice | undefined;
  readonly #queue: ScaledQueue<Data>;
  readonly #options: AutoscaleOptions<Data>;
  readonly #reader: QueueReader<Data>;
  readonly #advisor: ReplicaAdvisor;
  readonly #log: ArrivalLog;
  /** The number that `scaleTo` last accepted, or without one the last advice. */
  #scaledTo: number | undefined;
  /** The latest call of `scaleTo` failed, and may or may not have had its effect. */
  #unsure = false;
  #sampling = 0;

  constructor(forerun: Forerun, queue: ScaledQueue<Data>, options: AutoscaleOptions<Data>) {
    this.#reader = new QueueReader(forerun, queue, options);
    checkQueue(queue, 'getJob');
    const within = checkPositive('withinSeconds', options.withinSeconds);
    ifGiven(options.scaleTo, (value) => checkFunction('scaleTo', value));
    ifGiven(options.replicas, (value) => checkFunction('replicas', value));
    const fitting = INTERVALS.findLast((seconds) => seconds <= within / TURNS_PER_DEADLINE);
    this.intervalSeconds = checkStep('intervalSeconds', options.intervalSeconds ?? fitting ?? 1);
    this.#advisor = new ReplicaAdvisor({
      ...Object.fromEntries(ADVISOR_OPTIONS.map((name) => [name, options[name]])),
      now: Date.now,
    });
    this.#log = new ArrivalLog(forerun, queue.qualifiedName, this.intervalSeconds);
    [this.#queue, this.#options] = [queue, options];
  }

  /** A job has become ready to run. The first few of a step are read at once, since a finished job may be removed. */
  arrived(jobId: string): void {
    this.#log.count(Date.now());
    if (this.#sampling++ >= SAMPLED_PER_STEP) return;
    const remember = async (): Promise<void> => {
      const job = await this.#queue.getJob(jobId);
      const described = job && this.#reader.describe(job);
      if (described) this.#log.remember([described]);
    };
    // The next turn reports trouble with Redis.
    remember().catch(() => undefined);
  }

  lostEvents(error: unknown): void {
    this.#log.interrupt();
    this.#warn(error, 'arrivals are not counted for now');
  }

  /** It warns in place of rejecting. */
  async turn(signal: AbortSignal): Promise<void> {
    this.#sampling = 0;
    try {
      // Workers run without the store, so jobs that wait must get one while it is down.
      const { advice, current } = await this.#advise(signal, true).catch(async (error: unknown) => {
        const blind = await this.#advise(signal, false);
        this.#warn(error, 'jobs have no prediction for now');
        return blind;
      });
      this.advice = advice;
      this.#reader.notices.guard('onAdvice', () => this.#options.onAdvice?.(advice));
      await this.#scale(advice, current, signal);
    } catch (error) {
      this.advice = undefined;
      if (!signal.aborted) this.#warn(error, 'the replicas stay as they are');
    }
    await this.save(Date.now());
  }

  async save(time: number): Promise<void> {
    const tooSlow = (): Error => new ForerunError('TIMEOUT', 'The store did not answer in time');
    await withTimeout(SAVE_SECONDS, tooSlow, (signal) => this.#log.save(time, signal)).catch(
      (error: unknown) => this.#warn(error, 'the latest arrivals are not saved yet'),
    );
  }

  #advise(outer: AbortSignal, withStore: boolean): Promise<{ advice: ReplicaAdvice; current: number }> {
    const [reader, log, { withinSeconds, replicas }] = [this.#reader, this.#log, this.#options];
    return reader.read(async (predictByStore, signal) => {
      const predict: Predict = withStore ? predictByStore : () => Promise.resolve(undefined);
      try {
        if (withStore) await log.load(signal);
        log.advance(Date.now(), await reader.count('delayed'));
      } catch (error) {
        log.interrupt();
        if (!signal.aborted) this.#warn(error, 'arrivals are not learnt for now');
      }
      const [backlog, sample, current] = await Promise.all([
        reader.backlog(predict),
        Promise.all(log.sample.map(predict)),
        replicas ? replicas() : (this.#scaledTo ?? this.#queue.getWorkersCount()),
      ]);
      signal.throwIfAborted();
      const prediction = sample.filter((one) => one !== undefined);
      const coming = log.model && { arrivals: log.model, prediction, withinSeconds };
      return { advice: this.#advisor.advise({ ...backlog, coming }, { replicas: current })!, current };
    }, outer);
  }

  async #scale(advice: ReplicaAdvice, current: number, outer: AbortSignal): Promise<void> {
    const { scaleTo, timeoutSeconds = 10 } = this.#options;
    const { replicas } = advice;
    if (replicas === current && replicas === this.#scaledTo && !this.#unsure) return;
    const tooSlow = (): Error =>
      new ForerunError('TIMEOUT', `scaleTo did not return within ${timeoutSeconds} s`);
    this.#unsure = true;
    try {
      await withTimeout(timeoutSeconds, tooSlow, async (signal) => scaleTo?.(replicas, { signal }), outer);
      [this.#scaledTo, this.#unsure] = [replicas, false];
    } catch (error) {
      if (!outer.aborted) this.#warn(error, 'scaleTo is called again at the next turn');
    }
  }

  #warn(error: unknown, consequence: string): void {
    this.#reader.notices.warn(error, `for ${this.#queue.name}, ${consequence}`, 'REMOTE_FAILED');
  }
}

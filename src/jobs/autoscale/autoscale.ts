import type { Backlog } from '../../advice/backlog.js';
import type { ReplicaAdvice } from '../../advice/replicas/replica-advisor.js';
import { checkCount, ifGiven } from '../../core/checks.js';
import { sleep } from '../../core/time.js';
import type { Forerun } from '../forerun.js';
import { ArrivalLog } from './arrival-log.js';
import { FinishedJobs } from './finished-jobs.js';
import { type AutoscaleOptions, checkAutoscale } from './options.js';
import { type Predict, QueueReader } from './queue-reader.js';
import { Scaler } from './scaler.js';
import type { QueueSource, SourceJob } from './source.js';

/** A running {@link autoscale} loop. */
export interface Autoscaler {
  /** The latest advice. Undefined while the queue cannot be read, and once closed. */
  readonly advice: ReplicaAdvice | undefined;
  /** Stops the loop and saves what it learnt. The replicas stay as they are, and the queue stays open. */
  close(): Promise<void>;
}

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
  const loop = new ScalingLoop(forerun, source, options);
  const stopping = new AbortController();
  const { signal } = stopping;
  const stop = (): void => stopping.abort();
  options.signal?.addEventListener('abort', stop);
  let advice = await loop.turn(signal);

  async function run(): Promise<void> {
    const stepMs = 1000 * loop.intervalSeconds;
    while (!signal.aborted) {
      const waitMs = stepMs - (Date.now() % stepMs) + TURN_DELAY * stepMs;
      await sleep(waitMs / 1000, signal).catch(() => undefined);
      advice = await loop.turn(signal);
    }
    advice = undefined;
    options.signal?.removeEventListener('abort', stop);
    await loop.close();
  }
  const ended = run();
  return {
    get advice() {
      return advice;
    },
    close() {
      stop();
      return ended;
    },
  };
}

/** The turns of an autoscaler. Each call to the queue or the store has a time limit, and fails with a warning. */
export class ScalingLoop<Job extends SourceJob> {
  readonly intervalSeconds: number;
  readonly #reader: QueueReader<Job>;
  readonly #arrivals: ArrivalLog<Job>;
  readonly #finished: FinishedJobs<Job>;
  readonly #scaler: Scaler<Job>;

  constructor(
    forerun: Forerun,
    source: QueueSource<Job>,
    private readonly options: AutoscaleOptions<Job>,
  ) {
    this.intervalSeconds = checkAutoscale(options);
    this.#reader = new QueueReader(forerun, source, options);
    this.#arrivals = new ArrivalLog(this.#reader, this.intervalSeconds);
    this.#finished = new FinishedJobs(this.#reader);
    this.#scaler = new Scaler(this.#reader, options, this.intervalSeconds);
  }

  /** Learns what arrived and ended, reads the queue, advises and scales. Undefined if the queue cannot be read. */
  async turn(outer: AbortSignal): Promise<ReplicaAdvice | undefined> {
    const [reader, arrivals, { leadSeconds }] = [this.#reader, this.#arrivals, this.#scaler];
    const attempt = <T>(
      who: string,
      consequence: string,
      work: (signal: AbortSignal) => Promise<T>,
    ): Promise<T | undefined> => reader.attempt(who, consequence, work, outer);

    const [finished = []] = await Promise.all([
      attempt('The queue', 'run times are not learnt for now', (signal) => this.#finished.read(signal)),
      attempt('The queue', 'arrivals are not learnt for now', (signal) =>
        arrivals.advance(leadSeconds, signal),
      ),
    ]);
    await attempt('The store', 'nothing is stored for now', (signal) =>
      Promise.all([arrivals.load(signal), this.#finished.store(signal), arrivals.save(Date.now(), signal)]),
    );
    const read = await attempt('The queue', 'the replicas stay as they are', async (signal) => ({
      replicas: ifGiven(await this.options.replicas?.(), (count) =>
        checkCount('The result of replicas()', count),
      ),
      state: await reader.read(leadSeconds, signal),
    }));
    if (!read) return undefined;
    const { state } = read;
    arrivals.remember([...finished, ...state.running, ...state.waiting]);
    const backlogBy = async (predict: Predict): Promise<Backlog> => {
      const [backlog, coming] = await Promise.all([reader.backlog(state, predict), arrivals.coming(predict)]);
      return { ...backlog, coming };
    };
    try {
      const backlog =
        (await attempt('The store', 'the last predictions stand', (signal) =>
          backlogBy(reader.predictor(signal)),
        )) ?? (await backlogBy(reader.lastKnown));
      return outer.aborted ? undefined : await this.#scaler.steer({ ...read, backlog, finished }, outer);
    } catch (error) {
      return void reader.warn(error, 'the replicas stay as they are');
    }
  }

  async close(): Promise<void> {
    const reader = this.#reader;
    await Promise.all([
      reader.attempt('The store', 'the latest arrivals are not saved', (signal) =>
        this.#arrivals.save(Infinity, signal),
      ),
      reader.attempt('The queue', 'it was not closed cleanly', async () => reader.source.close?.()),
    ]);
  }
}

import type { QueueEventsOptions } from 'bullmq';
import type { ReplicaAdvice, ReplicaAdvisorOptions } from '../../advice/replicas/replica-advisor.js';
import { checkFunction, checkSignal, ifGiven } from '../../core/checks.js';
import { sleep } from '../../core/time.js';
import type { Forerun } from '../../jobs/forerun.js';
import { loadPeer } from '../../system/peer.js';
import type { QueueBacklogOptions } from './backlog.js';
import type { QueueJob } from './jobs.js';
import type { BacklogQueue } from './queue-reader.js';
import { ScalingLoop } from './scaling-loop.js';

/** What {@link autoscale} uses of a BullMQ `Queue`. */
export interface ScaledQueue<Data = unknown> extends BacklogQueue<Data> {
  qualifiedName: string;
  opts: { connection?: unknown; prefix?: string };
  getJob(id: string): Promise<QueueJob<Data> | undefined>;
  getWorkersCount(): Promise<number>;
}

/** Settings of {@link autoscale}. */
export interface AutoscaleOptions<Data = unknown>
  extends QueueBacklogOptions<Data>, Omit<ReplicaAdvisorOptions, 'now'> {
  /** Each job is to be done this long after it was added, or after its own delay. */
  withinSeconds: number;
  /**
   * Sets the number of replicas, without waiting for them to start. It is called at first and on each change, and
   * again at the next turn if it fails. Leave it out when something else, such as KEDA, acts on the advice.
   */
  scaleTo?: (replicas: number, options: { signal: AbortSignal }) => unknown;
  /** How many replicas there are, starting ones included. By default the advice is taken to have been followed. */
  replicas?: () => number | Promise<number>;
  /** The time between turns, and the step of the forecast. Default: about a tenth of `withinSeconds`, from 1 to 10. */
  intervalSeconds?: number;
  /** Hears the advice of every turn. */
  onAdvice?: (advice: ReplicaAdvice) => void;
  /** Closes the autoscaler. */
  signal?: AbortSignal;
}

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
 * Scales a queue's workers ahead of their work, until it is closed. It learns when jobs arrive, keeps that in the
 * store, and advises for the jobs that wait and those to come. Run one for each queue, and wrap the workers'
 * processor in `withForerun`. It resolves after the first turn. Trouble is a warning: without Redis the replicas
 * stay as they are, and without the store they stay, and are at least one, while there are jobs.
 */
export async function autoscale<Data>(
  forerun: Forerun,
  queue: ScaledQueue<Data>,
  options: AutoscaleOptions<Data>,
): Promise<Autoscaler> {
  const loop = new ScalingLoop(forerun, queue, options);
  ifGiven(options.onAdvice, (value) => checkFunction('onAdvice', value));
  const { QueueEvents } = await loadPeer<typeof import('bullmq')>('bullmq', 'autoscale');
  const outer = checkSignal(options.signal);
  outer?.throwIfAborted();

  const { connection, prefix } = queue.opts as QueueEventsOptions;
  const events = new QueueEvents(queue.name, { connection, prefix });
  events.on('waiting', ({ jobId }) => loop.arrived(jobId));
  events.on('error', (error) => loop.lostEvents(error));
  const stopping = new AbortController();
  const { signal } = stopping;
  const first = loop.turn(signal);

  async function run(): Promise<void> {
    const stepMs = 1000 * loop.intervalSeconds;
    for (await first; !signal.aborted; await loop.turn(signal)) {
      const waitMs = stepMs - (Date.now() % stepMs) + TURN_DELAY * stepMs;
      await sleep(waitMs / 1000, signal).catch(() => undefined);
    }
    loop.advice = undefined;
    outer?.removeEventListener('abort', stop);
    await Promise.all([loop.save(Infinity), events.close().catch(() => undefined)]);
  }
  const stop = (): void => stopping.abort();
  outer?.addEventListener('abort', stop);
  const ended = run();
  await first;
  return {
    get advice() {
      return loop.advice;
    },
    close() {
      stop();
      return ended;
    },
  };
}

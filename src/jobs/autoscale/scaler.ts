import type { Backlog } from '../../advice/backlog.js';
import {
  ADVISOR_OPTIONS,
  checkAdvisorOptions,
  type ReplicaAdvice,
  ReplicaAdvisor,
} from '../../advice/replicas/replica-advisor.js';
import { checkCount } from '../../core/checks.js';
import { type ErrorCode, ForerunError } from '../../core/errors.js';
import type { AutoscaleOptions } from './options.js';
import { PoolWatch } from './pool-watch.js';
import type { QueueReader } from './queue-reader.js';
import type { QueueState, SourceJob } from './source.js';

/** What a turn has read. */
export interface Reading<Job extends SourceJob> {
  state: QueueState<Job>;
  backlog: Backlog;
  /** The jobs that have lately ended. */
  finished: readonly Job[];
  /** What the `replicas` option gave. */
  replicas: number | undefined;
}

/** Asks for advice on the pool as its queue shows it to be, and has it followed. */
export class Scaler<Job extends SourceJob> {
  /** A replica that is asked for at the turn after next is ready this far ahead. */
  readonly leadSeconds: number;
  readonly #advisor: ReplicaAdvisor;
  readonly #pool: PoolWatch;
  readonly #maxReplicas: number;
  /** The number that `scaleTo` last accepted, or without one the last advice. */
  #scaledTo: number | undefined;
  #scaledAt = -Infinity;
  /** The latest call of `scaleTo` failed, and may or may not have had its effect. */
  #unsure = false;
  /** The causes that have been warned of and still hold, by their consequence. */
  readonly #told = new Map<string, string>();

  constructor(
    private readonly reader: QueueReader<Job>,
    private readonly options: AutoscaleOptions<Job>,
    private readonly intervalSeconds: number,
  ) {
    const settings = Object.fromEntries(ADVISOR_OPTIONS.map((name) => [name, options[name]]));
    this.#advisor = new ReplicaAdvisor({ ...settings, now: () => Date.now() });
    const { startupSeconds, concurrency, maxReplicas } = checkAdvisorOptions(options);
    this.#maxReplicas = maxReplicas;
    this.leadSeconds = startupSeconds + 2 * intervalSeconds;
    const patienceMs = 1000 * (2 * this.leadSeconds + (reader.source.pollSeconds ?? 0));
    this.#pool = new PoolWatch(concurrency, patienceMs, options.concurrency === undefined);
  }

  async steer(reading: Reading<Job>, signal: AbortSignal): Promise<ReplicaAdvice> {
    const { reader, options } = this;
    const { state, backlog } = reading;
    const [time, saturated, jobs] = [Date.now(), this.#isSaturated(state), this.#holdingWorkers(reading)];
    const known = reading.replicas ?? this.#scaledTo ?? (state.workers || undefined);
    const replicas = known ?? Math.ceil(jobs.length / this.#pool.concurrency);
    const { missing, dead, ...capacity } = this.#pool.see({
      time,
      replicas,
      workers: state.workers,
      jobs,
      saturated,
    });
    // If a queue holds jobs back while half of the slots are idle, more replicas would not help.
    const slots = (capacity.readyReplicas ?? 0) * capacity.concurrency;
    if (state.throttled && !state.rateLimit && 2 * jobs.length < slots && this.#hasWaited(state))
      backlog.maxRunning ??= slots;
    const advice = this.#advisor.advise(backlog, { replicas, ...capacity })!;
    checkCount('The advice', advice.replicas);
    // Asking for more makes up for a replica that has died, but would not help those that never arrive.
    const madeUp = Math.min(Math.max(1, advice.needed) + dead, this.#maxReplicas);
    if (dead > 0 && advice.replicas > 0 && madeUp > advice.replicas) {
      advice.replicas = madeUp;
      advice.reason += `; ${madeUp} are asked for, since ${dead} died`;
    }
    // Unless every slot is taken, the running jobs do not show the pool's size, and any number might shrink it.
    const mayCut =
      known === undefined &&
      !saturated &&
      options.drainSeconds !== Infinity &&
      jobs.some((job) => !job.replica);
    const { concurrency } = capacity;
    this.#warnWhile(
      advice.basis === 'queue-length' && advice.jobs > 0,
      'NOT_ENOUGH_DATA',
      'Most jobs have no prediction yet',
      'the replicas follow the length of the queue',
    );
    this.#warnWhile(
      concurrency !== (options.concurrency ?? concurrency),
      'INVALID_ARGUMENT',
      `A replica runs ${concurrency} jobs at a time, but concurrency is ${options.concurrency}`,
      'the advice goes by what it runs',
    );
    this.#warnWhile(
      missing > 0,
      'REMOTE_FAILED',
      `${missing} of ${replicas} replicas take no jobs: they have died, cannot start, or need longer than startupSeconds`,
      'the advice counts the others',
    );
    this.#warnWhile(
      mayCut && !options.dryRun,
      'NOT_ENOUGH_DATA',
      "Without the replicas option, the pool's size is not known yet",
      'it stays as it is until jobs wait or none runs',
    );
    reader.notices.guard('onAdvice', () => options.onAdvice?.(advice));
    if (options.dryRun || mayCut) return advice;

    const short =
      (capacity.readyReplicas ?? replicas) < replicas && time - this.#scaledAt > 1000 * this.leadSeconds;
    if (advice.replicas === replicas && replicas === this.#scaledTo && !this.#unsure && !short) return advice;
    this.#unsure = true;
    const call = async (limited: AbortSignal): Promise<void> => {
      await options.scaleTo?.(advice.replicas, { keep: advice.keep, signal: limited });
      if (!limited.aborted) [this.#scaledTo, this.#scaledAt, this.#unsure] = [advice.replicas, time, false];
    };
    await reader.attempt('scaleTo', 'scaleTo is called again at the next turn', call, signal);
    return advice;
  }

  #isSaturated(state: QueueState<Job>): boolean {
    const { running, paused, throttled, rateLimit, maxRunning = Infinity } = state;
    return !paused && !throttled && !rateLimit && running.length < maxRunning && this.#hasWaited(state);
  }

  /** Whether a job has waited for longer than a free worker would take to fetch it. */
  #hasWaited({ waiting }: QueueState<Job>): boolean {
    const since = Date.now() - 1000 * (this.intervalSeconds + (this.reader.source.pollSeconds ?? 0));
    return waiting.some(({ readyAt }) => +readyAt < since);
  }

  /** A worker that polls is held by a short job until its next poll. */
  #holdingWorkers({ state, finished }: Reading<Job>): { startedAt: number; replica?: string }[] {
    const { pollSeconds } = this.reader.source;
    const polled = pollSeconds
      ? finished.filter(({ startedAt }) => +startedAt! > Date.now() - 1000 * pollSeconds)
      : [];
    return [...state.running, ...polled].map((job) => ({
      startedAt: +job.startedAt!,
      replica: this.reader.replicaOf(job),
    }));
  }

  /** Warns when a condition begins to hold, or changes. */
  #warnWhile(holds: boolean, code: ErrorCode, cause: string, consequence: string): void {
    if (!holds) return void this.#told.delete(consequence);
    if (this.#told.get(consequence) !== cause) this.reader.warn(new ForerunError(code, cause), consequence);
    this.#told.set(consequence, cause);
  }
}

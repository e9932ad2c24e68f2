import { hostname } from 'node:os';
import { checkFunction, checkName, checkNonNegative, checkObject, checkPositive } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { Notices } from '../core/notices.js';
import type { Conditions, Outcome } from '../core/run.js';
import { optional } from '../core/shapes.js';
import { Prediction } from '../model/prediction.js';
import type { TimeLeft } from '../model/time-left.js';
import { newId } from '../store/ids.js';
import type { StoredRun } from '../store/types.js';
import { givenConditions, withReading } from './conditions.js';
import { Histories } from './history/histories.js';
import { Borrowing } from './history/first-runs/borrowing.js';
import type { Predictor, Situation } from './history/first-runs/predictor.js';
import type { RunningCommand } from './command/started.js';
import { Leases } from './leases.js';
import { Outbox } from './outbox.js';
import { timeLeftOf } from './progress.js';
import { Readings } from './readings.js';
import { StoreLink } from './history/store-link.js';
import { Stopwatch } from './stopwatch.js';
import { readClock, readTicket, runOf, SHORTEST_SECONDS, type Ticket } from './ticket.js';
import type {
  FinishedRun,
  FinishOptions,
  ForerunEvent,
  ForerunOptions,
  RunContext,
  RunOptions,
  StartOptions,
} from './types.js';

/** How long a call waits for the list of running jobs to be written. A sound store needs about a millisecond. */
export const LEASE_WAIT_SECONDS = 0.05;

/** What `around` gives to the work that it times. */
export interface WorkContext extends Omit<RunContext, 'signal'> {
  /** Hands over a command that has started. */
  onSpawn: (command: RunningCommand) => void;
  /** Where a command's supervisor is to report if this process dies. */
  reportPath: () => string;
  /** What `predicted` rests on. */
  situation: Situation | undefined;
}

/** The loop round a job: probe, predict, run, store, learn. Only bad arguments and aborts make it reject. */
export class Launcher {
  readonly host: string;
  readonly now: () => number;
  /** How long a host's published reading stands for that host. */
  readonly freshMs: number;
  readonly #simulated: boolean;
  readonly notices: Notices<ForerunEvent>;
  readonly link: StoreLink;
  readonly histories: Histories;
  readonly borrowing: Borrowing;
  readonly readings: Readings;
  readonly leases: Leases;
  readonly #outbox: Outbox;
  readonly #finishing = new Set<Promise<unknown>>();
  #closing?: Promise<void>;

  constructor(options: ForerunOptions) {
    const { store, model, host = hostname() || 'localhost', waitSeconds, onWarning } = options;
    this.host = checkName('host', host);
    this.now = checkFunction('now', options.now ?? (() => Date.now()));
    this.#simulated = options.now !== undefined;
    this.freshMs = 1000 * checkPositive('freshSeconds', options.freshSeconds ?? 60);
    this.notices = new Notices(onWarning);
    this.link = new StoreLink(store, optional(checkPositive)('waitSeconds', waitSeconds));
    // What a simulation predicts must not depend on how fast this machine is.
    this.histories = new Histories(this.link, this.notices, model, { mayFallBehind: !this.#simulated });
    this.borrowing = new Borrowing(this.link, this.notices, this.now);
    this.notices.subscribe((event) => event.type === 'run' && this.borrowing.noteStored(event.run));
    this.readings = new Readings(this.link, this.notices, this, options);
    this.leases = new Leases(this.link, this.notices, this.now);
    this.#outbox = new Outbox(this.link, this.notices);
  }

  /** Opens the store and delivers the spool and lost commands, or warns that it cannot. */
  async open(): Promise<void> {
    await this.#outbox.open();
    await this.leases.recover();
  }

  /** For a run that is timed elsewhere. */
  async start(job: string, options: StartOptions): Promise<Ticket> {
    const ticket = JSON.parse(JSON.stringify((await this.#prepare(job, options)).ticket)) as Ticket;
    this.leases.enter(ticket, false);
    await this.leases.written(LEASE_WAIT_SECONDS);
    return ticket;
  }

  async #prepare(
    job: string,
    options: StartOptions,
  ): Promise<{ ticket: Ticket; predicted?: Prediction; situation?: Situation }> {
    if (this.#closing) throw new ForerunError('STORE_CLOSED', 'This Forerun is closed');
    let conditions = givenConditions(job, options, this);
    const { id = newId(), probe, signal } = options;
    checkName('id', id);
    const queuedSeconds = optional(checkNonNegative)('queuedSeconds', options.queuedSeconds);
    const state = await this.histories.forJob(job, signal);
    const predictor = state && (await this.borrowing.forJob(job, state, conditions, signal));
    if ((probe === undefined || probe === true) && conditions.host === this.host) {
      const reading = await this.readings.forRun(job, state, conditions, { forced: probe === true, signal });
      conditions = withReading(conditions, reading);
    }
    signal?.throwIfAborted();
    const time = options.time ?? this.now();
    const predicted = this.#predict(job, predictor, { ...conditions, time });
    const ticket: Ticket = { format: 'forerun-ticket', version: 1, job, id, ...conditions, time };
    const situation = state && predictor && { state, predictor, conditions: { ...conditions, time } };
    const clock = this.#simulated ? undefined : readClock();
    return {
      ticket: Object.assign(ticket, { predicted: predicted?.toJSON(), queuedSeconds, clock }),
      predicted,
      situation,
    };
  }

  async finish(ticket: Ticket, options: FinishOptions): Promise<FinishedRun> {
    return this.#end(ticket, readTicket(ticket), checkObject('options', options));
  }

  async #end(
    ticket: Ticket,
    predicted: Prediction | undefined,
    options: FinishOptions,
  ): Promise<FinishedRun> {
    const { job } = ticket;
    const run = runOf(ticket, options, this.now());
    this.leases.leave(ticket);
    const storing = this.histories.add(job, run.id, () => this.#outbox.send(job, run));
    return { seconds: run.seconds, predicted, stored: await this.#announce(job, run, storing) };
  }

  /** Stores a finished run without loading its job's state. It is learnt when the job is next asked about. */
  async store(job: string, run: StoredRun): Promise<boolean> {
    const stored = await this.#announce(job, run, this.#outbox.send(job, run));
    if (stored) this.link.recovered();
    return stored;
  }

  async #announce(job: string, run: StoredRun, storing: Promise<boolean>): Promise<boolean> {
    this.#finishing.add(storing);
    const stored = await storing.finally(() => this.#finishing.delete(storing));
    this.notices.emit({ type: 'run', job, run });
    return stored;
  }

  /** Starts a run, times `work` and finishes the run with the outcome, and any time and usage, that `work` gives. */
  async around<T extends FinishOptions & { outcome: Outcome }>(
    job: string,
    options: RunOptions,
    work: (context: WorkContext) => Promise<T>,
  ): Promise<[T, FinishedRun]> {
    const { timeoutSeconds } = checkObject('options', options);
    if (timeoutSeconds !== undefined) checkPositive('timeoutSeconds', timeoutSeconds);
    const { ticket, predicted, situation } = await this.#prepare(job, { ...options, host: this.host });
    this.leases.enter(ticket, true);
    const stopwatch = new Stopwatch();
    let command: RunningCommand | undefined;
    const timeLeft = (): TimeLeft | undefined =>
      predicted &&
      timeLeftOf(ticket, predicted, stopwatch.seconds, {
        state: situation?.state,
        cpuTrace: command?.cpuTrace,
      });
    let ending: T;
    let elapsed: number;
    try {
      const onSpawn = (started: RunningCommand): void =>
        this.leases.follow(ticket, (command = started), timeLeft);
      ending = await work({
        predicted,
        timeLeft,
        onSpawn,
        situation,
        reportPath: () => this.leases.reportPath(ticket),
      });
    } catch (error) {
      this.leases.drop(ticket);
      command?.dismiss?.();
      throw error;
    } finally {
      elapsed = await stopwatch.stop();
    }
    const { outcome, usage, seconds = elapsed || SHORTEST_SECONDS } = ending;
    return [
      ending,
      await this.#end(ticket, predicted, { outcome, seconds, usage }).finally(() => command?.dismiss?.()),
    ];
  }

  close(): Promise<void> {
    return (this.#closing ??= (async () => {
      await Promise.all([...this.#finishing, this.readings.close(), this.leases.close(LEASE_WAIT_SECONDS)]);
      await this.#outbox.close();
      await Promise.all([this.histories.close(), this.borrowing.close()]);
      await this.link
        .close()
        .catch((error: unknown) => this.notices.warn(error, 'it was not closed cleanly'));
    })());
  }

  #predict(job: string, predictor: Predictor | undefined, conditions: Conditions): Prediction | undefined {
    try {
      const prediction = predictor?.predict(conditions);
      // A learner of the user's may give anything.
      return prediction && Prediction.fromJSON(prediction.toJSON());
    } catch (error) {
      this.notices.warn(error, `${job} runs with no prediction`, 'TRAINING_FAILED');
      return undefined;
    }
  }
}

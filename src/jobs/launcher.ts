import { hostname } from 'node:os';
import { checkFunction, checkName, checkNonNegative, checkPositive, invalid } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { Notices } from '../core/notices.js';
import { optional } from '../core/shapes.js';
import { Prediction } from '../model/prediction.js';
import { newId } from '../store/ids.js';
import { StoreLink } from '../store/link.js';
import type { StoredRun } from '../store/types.js';
import { givenConditions, withReading } from './conditions.js';
import { Borrowing } from './history/first-runs/borrowing.js';
import type { Situation } from './history/first-runs/predictor.js';
import { Histories } from './history/histories.js';
import type { JobState } from './history/job-state.js';
import { Leases } from './leases.js';
import { Outbox } from './outbox.js';
import { Readings } from './readings.js';
import { readClock, readTicket, runOf, secondsSince, SHORTEST_SECONDS, type Ticket } from './ticket.js';
import type {
  FinishedRun,
  FinishOptions,
  ForerunEvent,
  ForerunOptions,
  PredictOptions,
  RunOptions,
  StartOptions,
} from './types.js';

/** Like runs that start within this time, with nothing learnt between them, share one prediction. */
const SHARED_PREDICTION_MS = 100;

/** The loop round a job: probe, predict, run, store, learn. Only bad arguments and aborts keep a job from starting. */
export class Launcher {
  readonly host: string;
  readonly now: () => number;
  /** How long a host's published reading stands for that host. */
  readonly freshMs: number;
  readonly notices: Notices<ForerunEvent>;
  readonly link: StoreLink;
  readonly histories: Histories;
  readonly borrowing: Borrowing;
  readonly readings: Readings;
  readonly outbox: Outbox;
  readonly leases: Leases;
  readonly #simulated: boolean;
  readonly #finishing = new Set<Promise<unknown>>();
  readonly #lastPredictions = new WeakMap<JobState, { question: string; predicted?: Prediction }>();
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
    this.histories = new Histories(this.link, this.notices, model, !this.#simulated);
    this.borrowing = new Borrowing(this.link, this.notices, this.now);
    this.notices.subscribe((event) => event.type === 'run' && this.borrowing.noteStored(event.run));
    this.readings = new Readings(this.link, this.notices, this, options);
    this.outbox = new Outbox(this.link, this.notices);
    this.leases = new Leases(this.link, this.outbox, this.notices, this.now);
  }

  /** Opens the store and delivers what earlier processes left, or warns that it cannot. */
  async open(): Promise<void> {
    await this.link
      .forJob(() => this.link.open())
      .catch((error: unknown) => this.notices.warn(error, 'jobs will still run'));
    await this.outbox.recover();
  }

  /** What is known for a question about a job. It writes nothing, and rejects on a bad store. */
  async situation(job: string, options: PredictOptions): Promise<Situation> {
    const given = givenConditions(job, options, this);
    const { probe, signal } = options;
    if (probe === true && given.host !== this.host)
      throw invalid('host', `this machine (${this.host}) when probe is true`, given.host);
    const state = await this.histories.current(job, signal);
    const predictor = await this.borrowing.predictor(job, state, given, signal);
    if (state.tally.runs === 0 || (probe !== true && probe !== undefined))
      return { state, predictor, conditions: given };
    const [reading] = probe
      ? [await this.readings.tryMeasure(job, signal)]
      : await this.readings.find(this.now() - this.freshMs, given.host, signal);
    return { state, predictor, conditions: withReading(given, reading) };
  }

  /** Probes, predicts and enters a run as running. `situation` is what `predicted` rests on. */
  async start(
    job: string,
    options: StartOptions & RunOptions,
    { timedHere }: { timedHere: boolean },
  ): Promise<{ ticket: Ticket; predicted?: Prediction; situation?: Situation }> {
    if (this.#closing) throw new ForerunError('STORE_CLOSED', 'This Forerun is closed');
    let conditions = givenConditions(job, options, this);
    const { id = newId(), probe, signal } = options;
    checkName('id', id);
    optional(checkPositive)('timeoutSeconds', options.timeoutSeconds);
    const queuedSeconds = optional(checkNonNegative)('queuedSeconds', options.queuedSeconds);
    const state = await this.histories.forJob(job, signal);
    const predictor = state && (await this.borrowing.forJob(job, state, conditions, signal));
    if ((probe === undefined || probe === true) && conditions.host === this.host) {
      const reading = await this.readings.forRun(job, state, conditions, { forced: probe === true, signal });
      conditions = withReading(conditions, reading);
    }
    signal?.throwIfAborted();
    const atStart = { ...conditions, time: options.time ?? this.now() };
    const situation = state && predictor && { state, predictor, conditions: atStart };
    const predicted = situation && this.#predict(job, situation);
    const clock = this.#simulated ? undefined : readClock();
    const run = { job, id, ...atStart, predicted: predicted?.toJSON(), queuedSeconds, clock };
    const ticket: Ticket = { format: 'forerun-ticket', version: 1, ...run };
    this.leases.enter(ticket, timedHere);
    return { ticket, predicted, situation };
  }

  /** Stores and learns a run. A caller that has the ticket's prediction spares it the checks. */
  async finish(ticket: Ticket, options: FinishOptions, predicted = readTicket(ticket)): Promise<FinishedRun> {
    const { job } = ticket;
    const { seconds = secondsSince(ticket, this.now()) || SHORTEST_SECONDS } = options;
    if (options.seconds === undefined && seconds < 0)
      throw invalid('seconds', "given, since this machine's clock is behind the ticket's start", undefined);
    const run = runOf(ticket, { ...options, seconds });
    this.leases.leave(ticket);
    const storing = this.histories.add(job, run.id, () => this.outbox.send(job, run));
    return { seconds, predicted, stored: await this.store(job, run, storing) };
  }

  /** Stores a finished run without loading its job's state. It is learnt when the job is next asked about. */
  async store(job: string, run: StoredRun, storing = this.outbox.send(job, run)): Promise<boolean> {
    this.#finishing.add(storing);
    const stored = await storing.finally(() => this.#finishing.delete(storing));
    this.notices.emit({ type: 'run', job, run });
    return stored;
  }

  close(): Promise<void> {
    return (this.#closing ??= (async () => {
      this.leases.close();
      await Promise.all(this.#finishing);
      await this.outbox.close();
      await Promise.all([this.histories.close(), this.borrowing.close()]);
      await this.link
        .close()
        .catch((error: unknown) => this.notices.warn(error, 'it was not closed cleanly'));
    })());
  }

  #predict(job: string, { state, predictor, conditions }: Situation): Prediction | undefined {
    // A caller may give the same `time` for runs that start far apart.
    const time = [conditions.time!, this.now()].map((each) => Math.floor(each / SHARED_PREDICTION_MS));
    const question = JSON.stringify([state.position, { ...conditions, time }]);
    const last = this.#lastPredictions.get(state);
    // With labels it may rest on other jobs' runs too, and a simulation's time may stand still while those change.
    if (last?.question === question && !conditions.labels && !this.#simulated) return last.predicted;
    try {
      const given = predictor.predict(conditions);
      // A learner of the user's may give anything.
      const predicted = given && Prediction.fromJSON(given.toJSON());
      this.#lastPredictions.set(state, { question, predicted });
      return predicted;
    } catch (error) {
      this.notices.warn(error, `${job} runs with no prediction`, 'TRAINING_FAILED');
      return undefined;
    }
  }
}

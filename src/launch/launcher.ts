import { hostname } from 'node:os';
import { checkName, checkObject, checkPositive } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { Notices } from '../core/notices.js';
import type { Conditions, Outcome } from '../core/run.js';
import { Prediction } from '../runtime/prediction.js';
import { newId } from '../store/ids.js';
import { givenConditions, withReading } from './conditions.js';
import { Histories } from '../history/histories.js';
import type { JobState } from '../history/job-state.js';
import { Outbox } from './outbox.js';
import { Progress } from './progress.js';
import { Readings } from './readings.js';
import { StoreLink } from '../history/store-link.js';
import { readTicket, runOf, type Ticket } from './ticket.js';
import type {
  FinishedRun,
  FinishOptions,
  ForerunEvent,
  ForerunOptions,
  RunContext,
  RunOptions,
  StartOptions,
} from './types.js';

/** The loop round a job: probe, predict, run, store, learn. Only bad arguments and aborts make it reject. */
export class Launcher {
  readonly host: string;
  readonly notices: Notices<ForerunEvent>;
  readonly link: StoreLink;
  readonly histories: Histories;
  readonly readings: Readings;
  readonly #outbox: Outbox;
  readonly #finishing = new Set<Promise<unknown>>();
  #closing?: Promise<void>;

  constructor(options: ForerunOptions) {
    const { store, model, host = hostname() || 'localhost', waitSeconds = 5, onWarning } = options;
    this.host = checkName('host', host);
    this.notices = new Notices(onWarning);
    this.link = new StoreLink(store, checkPositive('waitSeconds', waitSeconds));
    this.histories = new Histories(this.link, this.notices, model);
    this.readings = new Readings(this.link, this.notices, host, options);
    this.#outbox = new Outbox(this.link, this.notices);
  }

  async start(job: string, options: StartOptions): Promise<{ ticket: Ticket; state?: JobState }> {
    if (this.#closing) throw new ForerunError('STORE_CLOSED', 'This Forerun is closed');
    let conditions = givenConditions(job, options, this.host);
    const { id = newId(), probe, signal } = options;
    checkName('id', id);
    const state = await this.histories.forJob(job, signal);
    if ((probe === undefined || probe === true) && conditions.host === this.host) {
      const reading = await this.readings.forRun(job, state, conditions, { forced: probe === true, signal });
      conditions = withReading(conditions, reading);
    }
    signal?.throwIfAborted();
    const time = options.time ?? Date.now();
    const predicted = this.#predict(job, state, { ...conditions, time })?.toJSON();
    const ticket: Ticket = { format: 'forerun-ticket', version: 1, job, id, ...conditions, time, predicted };
    return { ticket: JSON.parse(JSON.stringify(ticket)) as Ticket, state };
  }

  async finish(ticket: Ticket, options: FinishOptions): Promise<FinishedRun> {
    const predicted = readTicket(ticket);
    const { job } = ticket;
    const run = runOf(ticket, checkObject('options', options));
    const storing = this.histories.add(job, run.id, () => this.#outbox.send(job, run));
    this.#finishing.add(storing);
    const stored = await storing.finally(() => this.#finishing.delete(storing));
    this.notices.emit({ type: 'run', job, run });
    return { seconds: run.seconds, predicted, stored };
  }

  /** Starts a run, times `work` and finishes the run with the outcome, and any time and usage, that `work` gives. */
  async around<T extends FinishOptions & { outcome: Outcome }>(
    job: string,
    options: RunOptions,
    work: (context: Omit<RunContext, 'signal'>) => Promise<T>,
  ): Promise<[T, FinishedRun]> {
    const { timeoutSeconds } = checkObject('options', options);
    if (timeoutSeconds !== undefined) checkPositive('timeoutSeconds', timeoutSeconds);
    const { ticket, state } = await this.start(job, { ...options, host: this.host });
    const predicted = readTicket(ticket);
    const ended = new AbortController();
    const probing = this.readings.enabled && (options.probe === undefined || options.probe === true);
    const start = performance.now();
    const elapsedSeconds = (): number => (performance.now() - start) / 1000;
    const progress = new Progress(ticket, predicted, {
      elapsedSeconds,
      predict: (conditions) => state?.predict(conditions),
      measure: async () => (probing ? this.readings.measure(ended.signal) : undefined),
    });
    const ending = await work({ predicted, timeLeft: () => progress.timeLeft() }).finally(() =>
      ended.abort('ended'),
    );
    const { outcome, usage, seconds = elapsedSeconds() || undefined } = ending;
    return [ending, await this.finish(ticket, { outcome, seconds, usage })];
  }

  close(): Promise<void> {
    return (this.#closing ??= (async () => {
      await Promise.all([...this.#finishing, this.readings.close()]);
      await this.#outbox.close();
      await this.histories.close();
      await this.link
        .close()
        .catch((error: unknown) => this.notices.warn(error, 'it was not closed cleanly'));
    })());
  }

  #predict(job: string, state: JobState | undefined, conditions: Conditions): Prediction | undefined {
    try {
      const prediction = state?.predict(conditions);
      // A learner of the user's may give anything.
      return prediction && Prediction.fromJSON(prediction.toJSON());
    } catch (error) {
      this.notices.warn(error, `${job} runs with no prediction`, 'TRAINING_FAILED');
      return undefined;
    }
  }
}

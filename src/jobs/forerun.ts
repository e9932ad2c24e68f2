import { checkFunction, checkName, checkOneOf } from '../core/checks.js';
import type { ArrivalModel } from '../forecast/arrivals/arrival-model.js';
import type { PipelineForecast, PipelineStep } from '../advice/pipeline/forecast.js';
import type { Recommendation } from '../advice/limits/recommend-limits.js';
import { checkOptions, signalOf } from '../core/options.js';
import { checkConditions, checkCpuTrace, type Tuple } from '../core/run.js';
import { optional } from '../core/shapes.js';
import { MODEL_NAMES, type ModelName } from '../model/catalog.js';
import type { Prediction } from '../model/prediction.js';
import type { Explanation } from '../model/default/explain.js';
import type { Accuracy } from '../model/scorecard.js';
import { followRun } from '../model/progress.js';
import { type TimeLeft, timeLeft } from '../model/time-left.js';
import { runRow } from '../store/rows.js';
import type { TupleStore } from '../store/tuple-store.js';
import type { StoredRun, WaitOptions } from '../store/types.js';
import type { BatchFunction, BatchOptions, BatchResult, BatchTask } from './batch/types.js';
import { callJob } from './call.js';
import type { CommandResult } from './command/result.js';
import { runCommand } from './command/run-command.js';
import type { CommandOptions } from './command/started.js';
import { checkEnding, checkQuestion, RUN_FIELDS, RUN_OPTIONS, START_OPTIONS } from './conditions.js';
import { Dispatcher, type DispatcherOptions } from './dispatcher.js';
import { type Health, type HealthOptions, readHealth } from './health/health.js';
import { Launcher } from './launcher.js';
import { type PipelineOptions, predictPipeline } from './pipeline.js';
import { recommend, type RecommendOptions } from './recommend.js';
import { readRunning, type RunningRun } from './running.js';
import { type HostPrediction, predictByHost } from './by-host.js';
import { Stopwatch } from './stopwatch.js';
import { readTicket, secondsSince, SHORTEST_SECONDS, type Ticket } from './ticket.js';
import type {
  FinishedRun,
  FinishOptions,
  ForerunEvent,
  ForerunOptions,
  JobOptions,
  PredictOptions,
  RunContext,
  RunOptions,
  StartOptions,
  TimeLeftOptions,
} from './types.js';

const OPEN_OPTIONS = [
  'store',
  'probe',
  'probing',
  'model',
  'host',
  'freshSeconds',
  'waitSeconds',
  'now',
  'onWarning',
] as const;

/**
 * Predicts how long jobs will take and learns from every run. Trouble with the store or the probe never stops or
 * fails a job: `open`, `run`, `runCommand`, `start` and `finish` warn and carry on, and the other methods reject.
 */
export class Forerun {
  readonly #launcher: Launcher;

  private constructor(options: ForerunOptions) {
    this.#launcher = new Launcher(checkOptions('Forerun.open', options, OPEN_OPTIONS));
  }

  /** Opens the store, or warns that it cannot and tries again with each job. */
  static async open(options: ForerunOptions = {}): Promise<Forerun> {
    const forerun = new Forerun(options);
    await forerun.#launcher.open();
    return forerun;
  }

  /** Runs a function as a job. An error that it throws is rethrown unchanged, once the run is stored. */
  async run<T>(
    job: string,
    work: (context: RunContext) => T | Promise<T>,
    options: RunOptions = {},
  ): Promise<FinishedRun & { value: Awaited<T> }> {
    checkFunction('work', work);
    checkOptions('run', options, RUN_OPTIONS);
    const { ticket, predicted } = await this.#launcher.start(job, options, { timedHere: true });
    const stopwatch = new Stopwatch();
    const left = (): TimeLeft | undefined => predicted && timeLeft(predicted, stopwatch.seconds);
    const ending = await callJob(job, (signal) => work({ predicted, timeLeft: left, signal }), options);
    const seconds = (await stopwatch.stop()) || SHORTEST_SECONDS;
    const finished = await this.#launcher.finish(ticket, { outcome: ending.outcome, seconds }, predicted);
    if (ending.outcome !== 'ok') throw ending.error;
    return { value: ending.value, ...finished };
  }

  /**
   * Runs a program as a job, with no shell, on this process's standard streams and terminal. It resolves however
   * the program ends, and rejects only if it could not be started. What its process tree used is stored with the run.
   */
  async runCommand(
    job: string,
    command: readonly string[],
    options: CommandOptions = {},
  ): Promise<FinishedRun & CommandResult> {
    return runCommand(this.#launcher, job, command, options);
  }

  /**
   * Runs many commands or functions on this machine, within its cores and memory, the critical path first. A string
   * is a line for `sh`. It resolves however they end, so check `ok`.
   */
  async batch(
    tasks: Iterable<BatchTask | string | BatchFunction>,
    options: BatchOptions = {},
  ): Promise<BatchResult> {
    // Loaded on first use, to keep the start of every wrapped job quick.
    const { Batch } = await import('./batch/batch.js');
    return new Batch(this.#launcher, tasks, options).run();
  }

  /** Probes and predicts, for a launcher that starts the job itself. Pass the ticket to {@link Forerun.finish}. */
  async start(job: string, options: StartOptions = {}): Promise<Ticket> {
    checkOptions('start', options, START_OPTIONS);
    const { ticket } = await this.#launcher.start(job, options, { timedHere: false });
    await this.#launcher.link.written();
    return JSON.parse(JSON.stringify(ticket)) as Ticket;
  }

  /** Stores and learns a started run. Finishing a ticket again adds nothing. */
  async finish(ticket: Ticket, options: FinishOptions = {}): Promise<FinishedRun> {
    return this.#launcher.finish(ticket, checkEnding('finish', options));
  }

  /**
   * Takes a started run off the list of running jobs, without storing it.
   * @internal
   */
  abandon(ticket: Ticket): void {
    this.#launcher.leases.drop(ticket);
  }

  /** The runs that have started and not ended, in every process that shares the store, the oldest first. */
  async running(options: WaitOptions = {}): Promise<RunningRun[]> {
    const { link, now } = this.#launcher;
    const signal = signalOf('running', options);
    await link.written();
    return readRunning(await link.open(), signal, now());
  }

  /** Stores and learns a run that happened elsewhere. Resolves to false if its `id` was known. */
  async record(job: string, tuple: Tuple, options: WaitOptions = {}): Promise<boolean> {
    const { histories, link, notices } = this.#launcher;
    const signal = signalOf('record', options);
    const run = JSON.parse(runRow(job, checkEnding('A run', tuple, RUN_FIELDS)).json) as StoredRun;
    const added = await histories.add(job, run.id, async () =>
      (await link.open()).append(job, run, { signal }),
    );
    if (added) notices.emit({ type: 'run', job, run });
    return added;
  }

  /** How long a run would take. It writes nothing. Undefined until the job, or one that shares a label, has succeeded. */
  async predict(job: string, options: PredictOptions = {}): Promise<Prediction | undefined> {
    const { predictor, conditions } = await this.#launcher.situation(job, checkQuestion('predict', options));
    return predictor.predict(conditions);
  }

  /** What to ask a batch system for: limits that stay safe when they are enforced. It writes nothing. */
  async recommend(job: string, options: RecommendOptions = {}): Promise<Recommendation> {
    await this.#launcher.outbox.recover();
    return recommend(checkQuestion('recommend', options, ['confidence', 'after', 'memoryPerCore']), (given) =>
      this.#launcher.situation(job, given),
    );
  }

  /** How much of the default model's estimate is due to CPU, memory, disk, size, labels and limit. */
  async explain(job: string, options: PredictOptions = {}): Promise<Explanation | undefined> {
    const { predictor, conditions } = await this.#launcher.situation(job, checkQuestion('explain', options));
    return predictor.explain(conditions);
  }

  /** Where a run would finish first: the hosts with a fresh reading, or the given `hosts`, by mean time. */
  async predictByHost(
    job: string,
    options: Omit<JobOptions, 'probe'> & { hosts?: readonly string[] } = {},
  ): Promise<HostPrediction[]> {
    return predictByHost(this.#launcher, (wait) => this.running(wait), job, options);
  }

  /**
   * When a graph of steps will end, and in which order to start them. Ask again as steps start and finish. Undefined
   * if none of its jobs has any history.
   */
  async predictPipeline(
    steps: readonly PipelineStep[],
    options: PipelineOptions = {},
  ): Promise<PipelineForecast | undefined> {
    return predictPipeline(this.#launcher, steps, options);
  }

  /**
   * What remains of a started run. With `cpuTrace`, it is the work left over the run's present speed. Otherwise it
   * follows from the time gone, and a reading or signals, if given, set the pace of the rest.
   */
  async timeLeft(ticket: Ticket, options: TimeLeftOptions = {}): Promise<TimeLeft | undefined> {
    const predicted = readTicket(ticket);
    const { probe, signals, signal } = checkQuestion('timeLeft', options, ['cpuTrace']);
    const cpuTrace = optional(checkCpuTrace)('cpuTrace', options.cpuTrace);
    if (!predicted) return undefined;
    const known = probe ? signals : { ...ticket.signals, ...signals };
    const now = {
      ...checkConditions(ticket),
      time: undefined,
      signals: known,
      probe: probe || ticket.probe || false,
    };
    const fresh = probe || signals ? await this.predict(ticket.job, { ...now, signal }) : undefined;
    const state = cpuTrace && (await this.#launcher.histories.current(ticket.job, signal));
    const elapsedSeconds = Math.max(0, secondsSince(ticket, this.#launcher.now()));
    const byWallTime = timeLeft(predicted, elapsedSeconds, fresh);
    return state ? followRun(state.work, ticket, cpuTrace, byWallTime) : byWallTime;
  }

  /** For a scheduler of your own: says which tasks to start on which hosts, and when all will be done. */
  dispatcher(options: DispatcherOptions): Dispatcher {
    return new Dispatcher(this.#launcher, options);
  }

  /** A job's recent error and coverage, beside the error of "same as last run". */
  async accuracy(job: string, options: WaitOptions = {}): Promise<Accuracy | undefined> {
    const signal = signalOf('accuracy', options);
    return (await this.#launcher.histories.scorecard(checkName('job', job), signal)).accuracy();
  }

  /** Which jobs are failing, timing out, missing, slower or near their limit, the unwell first. It writes nothing. */
  async health(options: HealthOptions = {}): Promise<Health[]> {
    return readHealth(this.#launcher, options);
  }

  /** Chooses a job's learner for every process that shares the store and names none itself. */
  async setModel(job: string, model: ModelName, options: WaitOptions = {}): Promise<void> {
    checkName('job', job);
    checkOneOf('model', model, MODEL_NAMES);
    const signal = signalOf('setModel', options);
    await (await this.#launcher.link.open()).learning.setModel(job, model, { signal });
  }

  /** Probes and publishes the reading in the store. Runs do this too; call it now and then on an idle host. */
  async publishReading(options: WaitOptions = {}): Promise<void> {
    const { link, readings } = this.#launcher;
    const signal = signalOf('publishReading', options);
    await (await link.open()).learning.writeReading(await readings.measure(signal), { signal });
  }

  /** The arrivals that were saved under `name` with this step, or else a new model. */
  async loadArrivals(name: string, options: { stepSeconds: number } & WaitOptions): Promise<ArrivalModel> {
    checkOptions('loadArrivals', options, ['stepSeconds', 'signal']);
    // Loaded on first use, since its matrix library would slow the start of every wrapped job.
    const { readArrivals } = await import('./history/arrivals.js');
    return (await readArrivals(await this.openStore(), name, options)).model;
  }

  /** Keeps a queue's arrivals in the store, in place of those saved before. */
  async saveArrivals(name: string, arrivals: ArrivalModel, options: WaitOptions = {}): Promise<void> {
    signalOf('saveArrivals', options);
    const { writeArrivals } = await import('./history/arrivals.js');
    await writeArrivals(await this.openStore(), name, { model: arrivals }, options);
  }

  /** @internal */
  openStore(): Promise<TupleStore> {
    return this.#launcher.link.open();
  }

  /** Calls `listener` with every event until the function that this returns is called. */
  subscribe(listener: (event: ForerunEvent) => void): () => void {
    return this.#launcher.notices.subscribe(listener);
  }

  /** Saves what was learnt, and closes the store unless it was passed in open. Let running jobs end first. */
  async close(): Promise<void> {
    await this.#launcher.close();
  }
}

import { resolve } from 'node:path';
import pLimit from 'p-limit';
import type { EndForecast } from '../../advice/end-forecast.js';
import {
  checkCount,
  checkFlag,
  checkFunction,
  checkPath,
  checkPositive,
  checkSignal,
} from '../../core/checks.js';
import { orDefault, readOptions } from '../../core/options.js';
import { integer, optional } from '../../core/shapes.js';
import { sum } from '../../core/statistics.js';
import { untilAborted } from '../../core/time.js';
import { readLimits } from '../../probe/limits.js';
import { resourceLimit } from '../../system/kernel-files.js';
import { type Assignment, Dispatcher } from '../dispatcher.js';
import type { Launcher } from '../launcher.js';
import { Attempt } from './attempt.js';
import { CommandReader } from './command-line.js';
import { hashKey, Journal } from './journal.js';
import { MemoryGuard } from './memory-guard.js';
import { Captures, writeOutput } from './output.js';
import { finishedBefore, type GivenTask, readTasks, type Task } from './tasks.js';
import type { BatchOptions, BatchOutput, BatchProgress, BatchResult, TaskResult } from './types.js';

const OPTIONS = {
  workers: optional(integer(1)),
  memory: optional(checkPositive),
  retries: orDefault(checkCount, 0),
  halt: orDefault(checkFlag, false),
  resume: orDefault(checkFlag, false),
  dryRun: orDefault(checkFlag, false),
  cwd: orDefault(checkPath, '.'),
  // It is copied once, since each read of `process.env` is a call into the system's library.
  env: (_: string, env = process.env): NodeJS.ProcessEnv => ({ ...env }),
  onProgress: optional(checkFunction),
  onOutput: optional(checkFunction),
  signal: (_: string, signal?: AbortSignal) => checkSignal(signal),
};
/** Of the free memory, the batch takes this share. The rest is for the file cache and for everybody else. */
const MEMORY_SHARE = 0.9;
const STEP_MS = 100;
const FORECAST_EVERY_MS = 1000;
/** Forecasts of a large batch are spaced out, so that they take no more than this share of a core. */
const FORECAST_SHARE = 0.03;
/** Ended tasks whose output has yet to be read. */
const MOST_UNREAD = 64;
/** A command holds files open from its start until its output is read. Some are kept for Node, the store and a start. */
const OPEN_FILES = { perCommand: 4, kept: 48 };

/** Runs tasks on this machine, when and in the order that a dispatcher says. */
export class Batch {
  readonly #launcher: Launcher;
  readonly #options: BatchOptions;
  readonly #tasks: Map<string, Task>;
  readonly #results = new Map<string, TaskResult>();
  readonly #journal: Journal;
  readonly #dispatcher: Dispatcher;
  readonly #budget: number;
  readonly #mostUnread: number;
  readonly #guard = new MemoryGuard();
  readonly #captures = new Captures();
  readonly #running = new Map<string, Attempt>();
  readonly #inOrder = pLimit(1);
  /** Attempts that are running, or whose output is still to be delivered. */
  #open = 0;
  #counts = { done: 0, failed: 0 };
  #forecast?: EndForecast;
  #tight = false;
  /** Aborted by the caller's signal or by the first error, with that as its reason. */
  readonly #trouble = new AbortController();
  #wake = (): void => undefined;

  constructor(launcher: Launcher, given: Iterable<GivenTask>, options: BatchOptions) {
    this.#launcher = launcher;
    const checked = readOptions('batch', options, OPTIONS);
    const { workers, memory, retries, cwd, env, signal } = checked;
    this.#options = checked;
    signal?.throwIfAborted();
    const reader = new CommandReader(hashKey(launcher.notices), resolve(cwd), env);
    this.#tasks = readTasks(given, reader);
    this.#journal = new Journal(reader.hash(resolve(cwd)), launcher.notices);

    const { cores, freeBytes } = readLimits();
    this.#budget = memory ?? Math.max(1, MEMORY_SHARE * freeBytes);
    const hasCommands = [...this.#tasks.values()].some(({ hash }) => hash);
    const files = (hasCommands && resourceLimit('open files', process.pid)?.soft) || Infinity;
    const mostOpen = Math.max(2, Math.floor((files - OPEN_FILES.kept) / OPEN_FILES.perCommand));
    this.#mostUnread = Math.min(MOST_UNREAD, Math.ceil(mostOpen / 4));
    const host = {
      id: launcher.host,
      slots: Math.min(workers ?? Math.ceil(cores), mostOpen - this.#mostUnread),
      cores: workers ? undefined : Math.ceil(cores),
      memory: hasCommands || memory !== undefined ? this.#budget : undefined,
    };
    const onGiveUp = ({ id }: { id: string }): void => this.#end(this.#results.get(id)!);
    this.#dispatcher = new Dispatcher(launcher, { hosts: [host], retries, runTooLarge: true, onGiveUp });

    const skipped = options.resume ? finishedBefore(this.#tasks, this.#journal.succeeded) : new Set();
    this.#counts.done = skipped.size;
    for (const [id, { dispatch }] of this.#tasks) {
      this.#results.set(id, {
        id,
        job: dispatch.job,
        outcome: skipped.has(id) ? 'skipped' : 'cancelled',
        attempts: 0,
      });
      const after =
        skipped.size > 0 ? dispatch.after?.filter((other) => !skipped.has(other)) : dispatch.after;
      if (!skipped.has(id)) this.#dispatcher.add({ ...dispatch, after });
    }
  }

  async run(): Promise<BatchResult> {
    const start = performance.now();
    const { dryRun, signal } = this.#options;
    const { readings, host } = this.#launcher;
    const reading =
      readings.enabled && this.#dispatcher.waiting > 0 && (await readings.tryMeasure('the batch', signal));
    if (reading) this.#dispatcher.report(host, { probe: reading.probe, signals: reading.signals });
    const planned = dryRun && {
      plan: await this.#dispatcher.plan(),
      forecast: await this.#dispatcher.forecast(),
    };
    if (!planned) await this.#runAll();
    const results = [...this.#results.values()];
    const ok = results.every(({ outcome }) => outcome === 'ok' || outcome === 'skipped');
    return { ok, seconds: (performance.now() - start) / 1000, results, ...planned };
  }

  async #runAll(): Promise<void> {
    const { halt, signal, onProgress } = this.#options;
    const toRun = [...this.#tasks].filter(([id]) => this.#results.get(id)!.outcome !== 'skipped');
    this.#journal.forget(new Set(toRun.flatMap(([, { hash }]) => hash ?? [])));
    const abort = (): void => this.#fail(signal!.reason);
    signal?.throwIfAborted();
    signal?.addEventListener('abort', abort);
    const timer = setInterval(() => (this.#watch(), this.#wake()), STEP_MS);
    const trouble = this.#trouble.signal;
    const mayStart = (): boolean => !trouble.aborted && !(halt && this.#counts.failed > 0);
    const hasMore = (): boolean => mayStart() && this.#dispatcher.waiting > 0;
    for (let forecastAt = 0; hasMore() || this.#open > 0;) {
      const woken = new Promise<void>((resolve) => (this.#wake = resolve));
      try {
        if (hasMore() && !this.#tight && this.#open < this.#running.size + this.#mostUnread)
          for (const assignment of await this.#dispatcher.next())
            if (mayStart()) void this.#attempt(assignment);
        if (onProgress && !trouble.aborted && performance.now() >= forecastAt)
          forecastAt = await this.#tellForecast();
      } catch (error) {
        this.#fail(error);
      }
      await woken;
    }
    clearInterval(timer);
    this.#captures.close();
    signal?.removeEventListener('abort', abort);
    trouble.throwIfAborted();
  }

  async #attempt(assignment: Assignment): Promise<void> {
    const { id } = assignment;
    const { retries = 0, onOutput = writeOutput } = this.#options;
    // A reader that has stalled must not keep an aborted batch from ending.
    const sink = (output: BatchOutput): Promise<unknown> =>
      untilAborted(Promise.resolve(onOutput(output)), this.#trouble.signal);
    const task = this.#tasks.get(id)!;
    const attempts = this.#results.get(id)!.attempts + 1;
    const attempt = new Attempt(task, attempts <= retries, this.#launcher, assignment);
    this.#running.set(id, attempt);
    this.#open++;
    this.#tell('start', id);
    try {
      const ending = await attempt.run(this.#options, this.#captures);
      const { outcome, seconds, usage } = ending;
      const result = { id, job: task.dispatch.job, ...ending, attempts };
      this.#results.set(id, result);
      this.#running.delete(id);
      if (outcome !== 'ok' && !attempt.hasRetry) this.#counts.failed++;
      const { retried } = await this.#dispatcher.doneAs(attempt.runId, id, { outcome, seconds, usage });
      this.#wake();
      await this.#inOrder(async () => {
        // Only the last attempt's standard output counts, or a reader would get part of the data twice.
        if (!retried) await attempt.capture?.deliver(id, 'stdout', sink);
        await attempt.capture?.deliver(id, 'stderr', sink);
        if (outcome === 'ok' && task.hash) this.#journal.add(task.hash);
        if (retried) this.#tell('retry', id, result);
        else this.#end(result);
      });
    } catch (error) {
      this.#fail(error);
    } finally {
      if (attempt.capture) this.#captures.giveBack(attempt.capture);
      this.#open--;
      this.#wake();
    }
  }

  /** Tells the dispatcher what the commands really use, and acts if that is too much. */
  #watch(): void {
    const commands = [...this.#running.values()].filter(({ command }) => command);
    for (const { task, command } of commands)
      this.#dispatcher.progress(task.dispatch.id, { memory: command!.peakMemory });
    // Others on the machine may have taken what was free at the start.
    const room =
      sum(commands.map(({ memory }) => memory)) + (commands.length > 0 ? readLimits().freeBytes : Infinity);
    const { tight, pause = [], resume, kill } = this.#guard.step(commands, Math.min(this.#budget, room));
    this.#tight = tight && commands.length > 0;
    for (const attempt of resume ? [resume] : pause) {
      attempt.setPaused(!resume);
      this.#tell(resume ? 'resume' : 'pause', attempt.task.dispatch.id);
    }
    kill?.stop({ forMemory: true });
  }

  /** Gives the time of the next one. */
  async #tellForecast(): Promise<number> {
    const start = performance.now();
    for (const [id, { timeLeft }] of this.#running) {
      // The dispatcher takes this figure as nearly certain.
      const left = timeLeft?.();
      if (left && left.high < 2 * left.seconds) this.#dispatcher.progress(id, { secondsLeft: left.seconds });
    }
    this.#forecast = await this.#dispatcher.forecast();
    this.#tell('forecast');
    return start + Math.max(FORECAST_EVERY_MS, (performance.now() - start) / FORECAST_SHARE);
  }

  #end(result: TaskResult): void {
    this.#counts.done++;
    this.#tell('end', result.id, result);
  }

  #fail(error: unknown): void {
    this.#trouble.abort(error);
    for (const attempt of this.#running.values()) attempt.stop();
    this.#wake();
  }

  #tell(type: BatchProgress['type'], id?: string, result?: TaskResult): void {
    const { onProgress } = this.#options;
    if (!onProgress) return;
    const state = {
      total: this.#tasks.size,
      ...this.#counts,
      running: [...this.#running.keys()],
      forecast: this.#forecast,
    };
    this.#launcher.notices.guard('onProgress', () => onProgress({ type, id, result, ...state }));
  }
}

import pLimit from 'p-limit';
import { checkFunction, checkSignal, ifGiven } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { checkOptions, signalOf } from '../../core/options.js';
import { untilAborted, withTimeout } from '../../core/time.js';
import { pinWorkload } from '../cpu-sets.js';
import type { Mover } from '../mover.js';
import { pacer } from '../../usage/sampling.js';
import { Board } from './board.js';
import { Coordinator } from './coordinator.js';
import { Forecaster } from './forecaster.js';
import { AgentMetrics } from './metrics.js';
import { type AgentOptions, agentSettings, type AgentSettings } from './options.js';
import type { AgentStep } from './step.js';
import { Watcher } from './watcher.js';

/** A step waits this long for the store, and then goes on without planning. */
const STORE_SECONDS = 10;
const SAVE_MODELS_EVERY_STEPS = 200;

/**
 * Watches a machine's workloads, forecasts them, and moves them away from contention. It starts with no model and
 * trains in the background. By default it only says what it would move. Building one starts nothing.
 */
export class Agent {
  readonly #settings: AgentSettings;
  readonly #stop = new AbortController();
  readonly #metrics = new AgentMetrics();
  readonly #forecaster: Forecaster | undefined;
  readonly #watcher: Watcher;
  readonly #board: Board;
  readonly #coordinator: Coordinator;
  readonly #inTurn = pLimit(1);
  #steps = 0;
  /** Whether what an earlier agent on this host left in the store has been read. Until then nothing replaces it. */
  #resumed = false;
  #closing: Promise<void> | undefined;

  constructor(options: AgentOptions = {}) {
    const settings = (this.#settings = agentSettings(options));
    const { forecasts, mover, cpuSets } = settings;
    const { signal } = this.#stop;
    this.#forecaster = forecasts ? new Forecaster(settings, forecasts, signal) : undefined;
    this.#watcher = new Watcher(settings, this.#forecaster);
    this.#board = new Board(settings);
    const pin: Mover['move'] = (move, options) => {
      const { pid, pids = pid ? [pid] : [] } = this.#watcher.workloads.get(move.workload)?.found ?? {};
      return pinWorkload(move, cpuSets!.cpusOf(move.to), pids, options.signal);
    };
    this.#coordinator = new Coordinator(settings, this.#board, mover ?? { move: pin }, signal);
  }

  /**
   * Samples, forecasts, records, plans and starts moves, once. Moves go on in the background, and a later step tells
   * how they ended. Trouble with a source or the store is a warning, and no move starts without the store.
   */
  async step(options: { signal?: AbortSignal } = {}): Promise<AgentStep> {
    const signal = signalOf('step', options);
    signal?.throwIfAborted();
    const step = this.#inTurn(() => this.#step());
    return untilAborted(step, signal);
  }

  /** Takes a step every `stepSeconds`, and then closes. It rejects when `signal` aborts, and resolves after {@link close}. */
  async run(options: { signal?: AbortSignal; onStep?: (step: AgentStep) => unknown } = {}): Promise<void> {
    const signal = checkSignal(checkOptions('run', options, ['signal', 'onStep']).signal);
    const onStep = ifGiven(options.onStep, (listener) => checkFunction('onStep', listener));
    const stop = this.#stop.signal;
    stop.throwIfAborted();
    try {
      let step = await this.step({ signal });
      const nextStep = pacer(this.#settings.stepSeconds);
      for (;;) {
        await onStep?.(step);
        await untilAborted(nextStep(stop), signal);
        step = await this.step({ signal });
      }
    } catch (error) {
      if (error !== stop.reason) throw error;
    } finally {
      await this.close();
    }
  }

  /** Waits for this agent's moves and training that are under way. */
  async settled(): Promise<void> {
    await Promise.all([...this.#coordinator.moving, this.#forecaster?.settled()]);
  }

  /** The latest step and the totals, in Prometheus' text format. It reads nothing. */
  metrics(): string {
    return this.#metrics.toString();
  }

  /** Aborts moves and training, saves what a successor needs, and gives up the lock. Closing again does nothing. */
  close(): Promise<void> {
    return (this.#closing ??= this.#close());
  }

  async #step(): Promise<AgentStep> {
    const { host, dryRun, store, watchOnly, retentionSeconds } = this.#settings;
    const stop = this.#stop.signal;
    stop.throwIfAborted();
    if (!this.#resumed)
      await this.#withStore('the agent starts without what it saved', (signal) => this.#resume(signal), stop);
    // Taken before the workloads are read, so that a move that is said to have ended shows in that reading.
    const progress = [...this.#coordinator.progress.values()];
    const step: AgentStep = {
      ...(await this.#watcher.survey(stop)),
      deciding: false,
      decisions: [],
      moves: [],
    };
    const { time } = step;
    const plan = async (signal: AbortSignal): Promise<Partial<AgentStep>> => {
      const news = await this.#watcher.news(signal);
      return this.#coordinator.round({ agent: host, time, dryRun, progress, ...news }, signal);
    };
    if (this.#resumed && !watchOnly)
      Object.assign(step, await this.#withStore('nothing is planned in this step', plan, stop));
    for (const { workload, from, to, reason } of step.moves.filter(({ status }) => status === 'moved'))
      await this.#withStore(`the move of ${workload} was not recorded`, async (signal) =>
        store?.appendEvent(workload, { type: 'move', time, from, to, reason }, { retentionSeconds, signal }),
      );
    if (++this.#steps % SAVE_MODELS_EVERY_STEPS === 0) await this.#saveModels();
    this.#metrics.add(step);
    return step;
  }

  async #resume(signal: AbortSignal): Promise<void> {
    // Workloads that have been followed since keep the models that they have.
    if (this.#steps === 0)
      await this.#board.read('models', (_name, json) => this.#forecaster?.restore(json), signal);
    await this.#coordinator.resume(signal);
    this.#resumed = true;
  }

  async #saveModels(): Promise<void> {
    const forecaster = this.#forecaster;
    if (!forecaster || !this.#resumed || this.#steps === 0) return;
    await this.#withStore('the models were not saved', (signal) =>
      this.#board.write('models', forecaster, signal),
    );
  }

  async #close(): Promise<void> {
    this.#stop.abort(new ForerunError('INVALID_ARGUMENT', 'This agent has been closed'));
    await this.#inTurn(() => undefined);
    await this.settled();
    await Promise.all([
      this.#withStore('the lock is left to run out', (signal) => this.#coordinator.close(signal)),
      this.#saveModels(),
      this.#watcher.close(),
    ]);
  }

  /** Gives undefined, after a warning, if the store fails or is slow. */
  #withStore<T>(
    consequence: string,
    work: (signal: AbortSignal) => Promise<T>,
    stop?: AbortSignal,
  ): Promise<T | void> {
    const late = (): Error => new Error(`The store gave no answer in ${STORE_SECONDS} s`);
    return withTimeout(STORE_SECONDS, late, work, stop).catch((error: unknown) => {
      stop?.throwIfAborted();
      this.#settings.notices.warn(error, consequence);
    });
  }
}

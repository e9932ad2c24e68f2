import { checkFlag, checkFunction, checkObject, invalid } from '../core/checks.js';
import { checkOptions, signalOf } from '../core/options.js';
import type { WorkloadEvent } from '../core/sample.js';
import type { Move } from '../schedule/decision.js';
import { Scheduler } from '../schedule/scheduler.js';
import { makeMove, type MoveOutcome, type Mover, moveTimeout, settleMove } from './mover.js';

/** Settings of a {@link Rebalancer}. */
export interface RebalancerOptions {
  scheduler: Scheduler;
  /** Needed unless this is a dry run. */
  mover?: Mover;
  /** Nothing is moved until this is set to false. */
  dryRun?: boolean;
  /** A move that takes longer is aborted and counts as failed. Default: the mover's own limit, or 900. */
  timeoutSeconds?: number;
  /** Told of each completed move, under the workload's new id. It fits `TupleStore.appendEvent`. */
  onEvent?: (workload: string, event: WorkloadEvent) => unknown;
}

/** Carries out a scheduler's moves, and tells it how each one ended. By default it only says what it would do. */
export class Rebalancer {
  readonly #scheduler: Scheduler;
  readonly #mover: Mover | undefined;
  readonly #timeoutSeconds: number;
  readonly #onEvent: RebalancerOptions['onEvent'];

  constructor(options: RebalancerOptions) {
    const {
      scheduler,
      mover,
      dryRun = true,
      timeoutSeconds,
      onEvent,
    } = checkOptions('Rebalancer', options, ['scheduler', 'mover', 'dryRun', 'timeoutSeconds', 'onEvent']);
    if (!(scheduler instanceof Scheduler)) throw invalid('scheduler', 'a Scheduler', scheduler);
    if (!checkFlag('dryRun', dryRun) && typeof mover?.move !== 'function') {
      throw invalid('mover', 'an object with a move method, unless dryRun is true', mover);
    }
    this.#scheduler = scheduler;
    this.#mover = dryRun ? undefined : mover;
    this.#timeoutSeconds = moveTimeout(mover, timeoutSeconds);
    this.#onEvent = onEvent === undefined ? undefined : checkFunction('onEvent', onEvent);
  }

  /** Makes the moves of the scheduler's plan, side by side. Another step may start while they are under way. */
  async step(options: { signal?: AbortSignal } = {}): Promise<MoveOutcome[]> {
    signalOf('step', options)?.throwIfAborted();
    const endings = await Promise.allSettled(
      this.#scheduler.plan().map((move) => this.carryOut(move, options)),
    );
    return endings.map((ending) => {
      if (ending.status === 'rejected') throw ending.reason;
      return ending.value;
    });
  }

  /**
   * Makes one move, after checking again that it is allowed. A move that goes wrong is an outcome; this rejects
   * only when `signal` aborts or `onEvent` throws. Either way the reservation is released.
   */
  async carryOut(move: Move, options: { signal?: AbortSignal } = {}): Promise<MoveOutcome> {
    const signal = signalOf('carryOut', options);
    const [scheduler, mover, seconds] = [this.#scheduler, this.#mover, this.#timeoutSeconds];
    checkObject('the move', move);
    signal?.throwIfAborted();
    if (!mover) return { status: 'dry-run', move };
    try {
      scheduler.beginMove(move);
    } catch (error) {
      return { status: 'refused', move, error };
    }

    const outcome = settleMove(scheduler, move, await makeMove(mover, move, seconds, signal));
    if (outcome.status === 'moved') {
      const { from, reason } = move;
      await this.#onEvent?.(outcome.workload, {
        type: 'move',
        time: scheduler.now(),
        from,
        to: outcome.host,
        reason,
      });
    } else signal?.throwIfAborted();
    return outcome;
  }
}

import { checkFlag, checkFunction, checkObject } from '../core/checks.js';
import { orDefault, readOptions, signalOf } from '../core/options.js';
import type { WorkloadEvent } from '../core/sample.js';
import { optional } from '../core/shapes.js';
import type { Move } from '../schedule/decision.js';
import { checkScheduler, type Scheduler } from '../schedule/scheduler.js';
import { checkMover, checkTimeout, makeMove, type MoveOutcome, type Mover, settleMove } from './mover.js';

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
  readonly #options: RebalancerOptions;

  constructor(options: RebalancerOptions) {
    this.#options = readOptions('Rebalancer', options, {
      scheduler: checkScheduler,
      dryRun: orDefault(checkFlag, true),
      // A dry run is one without a mover.
      mover: options?.dryRun === false ? checkMover : () => undefined,
      timeoutSeconds: optional(checkTimeout),
      onEvent: optional(checkFunction),
    });
  }

  /** Makes the moves of the scheduler's plan, side by side. Another step may start while they are under way. */
  async step(options: { signal?: AbortSignal } = {}): Promise<MoveOutcome[]> {
    signalOf('step', options)?.throwIfAborted();
    const endings = await Promise.allSettled(
      this.#options.scheduler.plan().map((move) => this.carryOut(move, options)),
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
    const { scheduler, mover, timeoutSeconds, onEvent } = this.#options;
    checkObject('the move', move);
    signal?.throwIfAborted();
    if (!mover) return { status: 'dry-run', move };
    try {
      scheduler.beginMove(move);
    } catch (error) {
      return { status: 'refused', move, error };
    }

    const outcome = settleMove(scheduler, move, await makeMove(mover, move, signal, timeoutSeconds));
    if (outcome.status === 'moved') {
      const { workload, host } = outcome;
      await onEvent?.(workload, {
        type: 'move',
        time: scheduler.now(),
        from: move.from,
        to: host,
        reason: move.reason,
      });
    } else signal?.throwIfAborted();
    return outcome;
  }
}

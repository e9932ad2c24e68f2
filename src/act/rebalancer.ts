import { checkFlag, checkFunction, checkObject, checkSignal, invalid } from '../core/checks.js';
import { codeOf } from '../core/errors.js';
import type { WorkloadEvent } from '../core/sample.js';
import type { Move, MoveResult } from '../schedule/decision.js';
import { Scheduler } from '../schedule/scheduler.js';
import { attemptMove, type Mover, moveTimeout } from './mover.js';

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

/** How one move ended. */
export type MoveOutcome =
  | { status: 'dry-run'; move: Move }
  | { status: 'moved'; move: Move; host: string; workload: string }
  | { status: 'refused' | 'failed'; move: Move; error: unknown };

/** Carries out a scheduler's moves, and tells it how each one ended. By default it only says what it would do. */
export class Rebalancer {
  readonly #scheduler: Scheduler;
  readonly #mover: Mover | undefined;
  readonly #timeoutSeconds: number;
  readonly #onEvent: RebalancerOptions['onEvent'];

  constructor(options: RebalancerOptions) {
    const { scheduler, mover, dryRun = true, timeoutSeconds, onEvent } = checkObject('options', options);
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
    checkSignal(options.signal)?.throwIfAborted();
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
    const signal = checkSignal(options.signal);
    const [scheduler, mover, seconds] = [this.#scheduler, this.#mover, this.#timeoutSeconds];
    checkObject('the move', move);
    signal?.throwIfAborted();
    if (!mover) return { status: 'dry-run', move };
    try {
      scheduler.beginMove(move);
    } catch (error) {
      return { status: 'refused', move, error };
    }

    let result: MoveResult;
    try {
      result = await attemptMove(mover, move, seconds, signal);
      scheduler.completeMove(move.workload, result);
    } catch (error) {
      const refused = codeOf(error) === 'MOVE_REFUSED';
      scheduler.failMove(move.workload, { refused: refused || signal?.aborted });
      signal?.throwIfAborted();
      return { status: refused ? 'refused' : 'failed', move, error };
    }
    const { host = move.to, workload = move.workload } = result;
    const { from, reason } = move;
    await this.#onEvent?.(workload, { type: 'move', time: scheduler.now(), from, to: host, reason });
    return { status: 'moved', move, host, workload };
  }
}

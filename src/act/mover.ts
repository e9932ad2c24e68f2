// The one path of a move: a scheduler reserves it, `makeMove` has a mover make it, and `settleMove` tells the scheduler.
import { checkPositive } from '../core/checks.js';
import { codeOf, ForerunError } from '../core/errors.js';
import { orInfinity, withMethod } from '../core/shapes.js';
import { withTimeout } from '../core/time.js';
import { checkMoveResult, type Move, type MoveResult } from '../schedule/decision.js';
import type { Scheduler } from '../schedule/scheduler.js';

/** Carries out moves on a real system. */
export interface Mover {
  /**
   * How long its moves may take, in place of the usual 900; `Infinity` if it ends every move itself. A mover that
   * gives this is waited for even after `signal` aborts, since the workload may have arrived all the same.
   */
  readonly timeoutSeconds?: number;
  /**
   * Resolves once the workload runs at its destination; if it landed elsewhere or under another id, the result
   * says so. Rejects with the code `MOVE_REFUSED` when the system declined and nothing was disturbed, as under a
   * disruption budget. Any other rejection is a failure, and counts against the destination too.
   */
  move(move: Move, options: { signal: AbortSignal }): Promise<MoveResult | void>;
}

/** How one move ended. One that lands on the host that it left has failed. */
export type MoveOutcome =
  | { status: 'dry-run'; move: Move }
  | { status: 'moved'; move: Move; host: string; workload: string }
  | { status: 'refused' | 'failed'; move: Move; error: unknown };

/** What is known of a move once its mover is done with it. `unknown` means that it may or may not have happened. */
export interface Ending extends MoveResult {
  status: 'moved' | 'refused' | 'failed' | 'unknown';
  error?: unknown;
}

export const MOVE_TIMEOUT_SECONDS = 900;

export const checkTimeout = orInfinity(checkPositive);

export function checkMover(name: string, value: unknown): Mover {
  const mover = withMethod<Mover>('move', 'an object with a move method, for anything but a dry run')(
    name,
    value,
  );
  checkTimeout(`${name}.timeoutSeconds`, mover.timeoutSeconds ?? MOVE_TIMEOUT_SECONDS);
  return mover;
}

/** Has the mover make a move, and aborts it after `seconds`. It never rejects. */
export async function makeMove(
  mover: Mover,
  move: Move,
  outer: AbortSignal | undefined,
  seconds = mover.timeoutSeconds ?? MOVE_TIMEOUT_SECONDS,
): Promise<Ending> {
  const late = (): Error => new ForerunError('TIMEOUT', `Moving ${move.workload} took over ${seconds} s`);
  const isAwaited = mover.timeoutSeconds !== undefined;
  let moving: ReturnType<Mover['move']> | undefined;
  try {
    const limited = withTimeout(seconds, late, (signal) => (moving = mover.move(move, { signal })), outer);
    const result = await limited.catch((error: Error) => (isAwaited && moving) || Promise.reject(error));
    return { status: 'moved', workload: move.workload, ...checkMoveResult('the result', result ?? {}) };
  } catch (error) {
    if (outer?.aborted) return { status: isAwaited ? 'refused' : 'unknown', error };
    return { status: codeOf(error) === 'MOVE_REFUSED' ? 'refused' : 'failed', error };
  }
}

/** Ends a move that the scheduler has begun. Only a known failure counts against the destination. */
export function settleMove(
  scheduler: Scheduler,
  move: Move,
  ending: Ending,
): Exclude<MoveOutcome, { status: 'dry-run' }> {
  const { status, error, host = move.to, workload = move.workload } = ending;
  if (status !== 'moved') {
    scheduler.failMove(move.workload, { refused: status !== 'failed' });
    return { status: status === 'refused' ? status : 'failed', move, error };
  }
  scheduler.completeMove(move.workload, { host, workload });
  if (host !== move.from) return { status, move, host, workload };
  return { status: 'failed', move, error: moveFailure(move, `it landed on ${host} again`) };
}

export function moveFailure({ workload, to }: Move, why: string): ForerunError {
  return new ForerunError('MOVE_FAILED', `${workload} did not move to ${to}: ${why}`);
}

import { checkPositive } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { withTimeout } from '../core/time.js';
import type { Move, MoveResult } from '../schedule/decision.js';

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

export const MOVE_TIMEOUT_SECONDS = 900;

/** The limit on a move: the one given, else the mover's own, else the usual one. */
export function moveTimeout(mover: Mover | undefined, given?: number): number {
  const seconds = given ?? mover?.timeoutSeconds ?? MOVE_TIMEOUT_SECONDS;
  return seconds === Infinity ? seconds : checkPositive('timeoutSeconds', seconds);
}

/** Has the mover make a move, and aborts it after `seconds`. */
export async function attemptMove(
  mover: Mover,
  move: Move,
  seconds: number,
  outer?: AbortSignal,
): Promise<MoveResult> {
  const late = (): Error => new ForerunError('TIMEOUT', `Moving ${move.workload} took over ${seconds} s`);
  let moving: ReturnType<Mover['move']> | undefined;
  try {
    return (
      (await withTimeout(seconds, late, (signal) => (moving = mover.move(move, { signal })), outer)) ?? {}
    );
  } catch (error) {
    if (!moving || mover.timeoutSeconds === undefined) throw error;
    return (await moving) ?? {};
  }
}

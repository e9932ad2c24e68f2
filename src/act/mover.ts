import type { Move, MoveResult } from '../schedule/decision.js';

/** Carries out moves on a real system. */
export interface Mover {
  /**
   * Resolves once the workload runs at its destination; if it landed elsewhere or under another id, the result
   * says so. Rejects with the code `MOVE_REFUSED` when the system declined and nothing was disturbed, as under a
   * disruption budget. Any other rejection is a failure, and counts against the destination too.
   */
  move(move: Move, options: { signal: AbortSignal }): Promise<MoveResult | void>;
}

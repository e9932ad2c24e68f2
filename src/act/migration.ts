// What the movers that live-migrate virtual machines have in common.
import { ForerunError } from '../core/errors.js';
import type { Move } from '../schedule/decision.js';

/** The defaults by which OpenStack Nova gives up on a migration. */
const ALLOWANCE = { secondsPerGibibyte: 800, leastGibibytes: 2 };

/** How long a healthy migration that copies so much may take. */
export function migrationSecondsFor(gibibytes: number): number {
  return Math.ceil(ALLOWANCE.secondsPerGibibyte * Math.max(ALLOWANCE.leastGibibytes, gibibytes));
}

export function migrationRefusal({ workload, to }: Move, why: string): ForerunError {
  return new ForerunError('MOVE_REFUSED', `${workload} cannot migrate to ${to}: ${why}`);
}

export function migrationFailure({ workload, to }: Move, why: string): ForerunError {
  return new ForerunError('MOVE_FAILED', `${workload} did not migrate to ${to}: ${why}`);
}

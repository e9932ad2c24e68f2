import { checkName, checkText } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { orDefault } from '../core/options.js';
import { fields, optional } from '../core/shapes.js';

/** A workload's way from one host to another. */
export interface Move {
  workload: string;
  from: string;
  to: string;
  /** A sentence for people. */
  reason: string;
}

/** The error that says that a move was declined, and nothing was disturbed. */
export function moveRefusal({ workload, to }: Move, why: string): ForerunError {
  return new ForerunError('MOVE_REFUSED', `${workload} cannot move to ${to}: ${why}`);
}

/** Where a move ended, if not as asked. */
export interface MoveResult {
  /** The host it landed on, which may be the one it came from. */
  host?: string;
  /** Its id from now on, as when a pod is replaced. */
  workload?: string;
}

export const checkMove = fields<Move>({
  workload: checkName,
  from: checkName,
  to: checkName,
  reason: orDefault(checkText, ''),
});
export const checkMoveResult = fields<MoveResult>({
  host: optional(checkName),
  workload: optional(checkName),
});

/** The numbers behind a decision. Seconds are progress won or lost over the scheduler's lookahead. */
export interface MoveFigures {
  /** Solo time / shared time where it is. */
  affinity: number;
  /** The same on the destination. */
  affinityThere: number;
  /** What it and its present neighbours gain, less what its new neighbours lose. */
  gainSeconds: number;
  /** What its new neighbours lose. */
  harmSeconds: number;
  costSeconds: number;
}

/** A move worth making. */
export interface MoveDecision extends Move, MoveFigures {
  action: 'move';
}

/** Why a workload stays. */
export type StayCause =
  | 'content'
  | 'not-worth-it'
  | 'suffers-anywhere'
  | 'no-destination'
  | 'pinned'
  | 'moving'
  | 'cooldown'
  | 'backoff'
  | 'capped'
  | 'stale'
  | 'no-data';

/** A workload stays where it is. It has the figures that were worked out before that was clear. */
export interface StayDecision extends Partial<MoveFigures> {
  action: 'stay';
  workload: string;
  host: string;
  cause: StayCause;
  /** A sentence for people. */
  reason: string;
  /** The best other host, which the figures are about. */
  alternative?: string;
}

/** What to do with one workload, and why. */
export type Decision = MoveDecision | StayDecision;

/** A host that has room for a workload, and how they would get on. */
export interface ScoredHost {
  host: string;
  status: 'scored';
  /** The workload's solo time / shared time there. */
  affinity: number;
  /** The progress that the host's workloads would lose over the lookahead. */
  harmSeconds: number;
  /** Demand / capacity of the busiest resource, with the workload there. */
  utilisation: number;
  /** From 0 to 1, higher is better: 1 / (1 + the workloads' worth of progress lost by all of them). */
  score: number;
}

/** A host without a score. `no-data` says nothing against it; `no-room` rules it out. */
export interface UnscoredHost {
  host: string;
  status: 'no-data' | 'no-room';
  reason: string;
}

/** How one host would suit a workload. */
export type Assessment = ScoredHost | UnscoredHost;

/** Where a new workload goes, and why. */
export interface Placement {
  /** Undefined when no host has room. */
  host: string | undefined;
  reason: string;
  /** Absent when the host was chosen without data. */
  affinity?: number;
  harmSeconds?: number;
}

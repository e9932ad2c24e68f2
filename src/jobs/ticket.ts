import { checkName, checkTime, invalid } from '../core/checks.js';
import { checkConditions, checkTuple, type Conditions, type Tuple } from '../core/run.js';
import { Prediction, type PredictionJSON } from '../model/prediction.js';
import { newId } from '../store/ids.js';
import type { StoredRun } from '../store/types.js';
import { bootId } from '../system/kernel-files.js';

/** A run that has started. It is plain JSON, and any process that has the store can finish it. */
export interface Ticket extends Conditions, Pick<Tuple, 'queuedSeconds'> {
  format: 'forerun-ticket';
  version: 1;
  job: string;
  id: string;
  time: number;
  /** Absent on a job's first run. `Prediction.fromJSON` restores its methods. */
  predicted?: PredictionJSON;
  /** The start on the machine's monotonic clock, which nobody can set back. */
  clock?: { id: string; ms: number };
}

/** A run too short for the clock to see. */
export const SHORTEST_SECONDS = 1e-6;

/** Checks a ticket and gives its prediction. */
export function readTicket(ticket: Ticket): Prediction | undefined {
  if (ticket?.format !== 'forerun-ticket' || ticket.version !== 1)
    throw invalid('ticket', 'what start gave, in this version of forerun or an earlier one', ticket);
  checkName('ticket.job', ticket.job);
  checkName('ticket.id', ticket.id);
  checkTime('ticket.time', ticket.time);
  checkConditions(ticket);
  return ticket.predicted && Prediction.fromJSON(ticket.predicted);
}

/** Without a boot id, only this process is known to share the clock. */
let clockId: string | undefined;

export function readClock(): NonNullable<Ticket['clock']> {
  return { id: (clockId ??= bootId() ?? newId()), ms: Number(process.hrtime.bigint()) / 1e6 };
}

/** By the wall clock, unless that has been set back. Negative on another machine whose clock is behind. */
export function secondsSince({ time, clock }: Ticket, now: number): number {
  const here = readClock();
  return Math.max(now - time, clock?.id === here.id ? here.ms - clock.ms : -Infinity) / 1000;
}

export function runOf(
  ticket: Ticket,
  { outcome = 'ok', seconds, usage }: Pick<Tuple, 'outcome' | 'seconds' | 'usage'>,
): StoredRun {
  const run = checkTuple({ ...ticket, seconds, outcome, usage });
  return { ...run, id: ticket.id, outcome, predicted: ticket.predicted };
}

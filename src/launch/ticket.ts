import { checkName, checkTime, invalid } from '../core/checks.js';
import { checkConditions, checkTuple, type Conditions } from '../core/run.js';
import { Prediction, type PredictionJSON } from '../runtime/prediction.js';
import type { StoredRun } from '../store/types.js';
import type { FinishOptions } from './types.js';

/** A run that has started. It is plain JSON, and any process that has the store can finish it. */
export interface Ticket extends Conditions {
  format: 'forerun-ticket';
  version: 1;
  job: string;
  id: string;
  time: number;
  /** Absent on a job's first run. `Prediction.fromJSON` restores its methods. */
  predicted?: PredictionJSON;
}

/** A run too short for the clock to see. */
const SHORTEST_SECONDS = 1e-6;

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

export function secondsSince(ticket: Ticket): number {
  return (Date.now() - ticket.time) / 1000;
}

export function runOf(ticket: Ticket, { outcome = 'ok', seconds, usage }: FinishOptions): StoredRun {
  const { id, predicted } = ticket;
  const elapsed = secondsSince(ticket);
  if (seconds === undefined && elapsed < 0)
    throw invalid('seconds', "given, since this machine's clock is behind the ticket's start", seconds);
  const run = checkTuple({ ...ticket, seconds: seconds ?? (elapsed || SHORTEST_SECONDS), outcome, usage });
  return { ...run, id, outcome, predicted };
}

// What the agents of a group tell each other through the store.
import { checkFlag, checkName, checkText, checkTime } from '../../core/checks.js';
import { checkedBy, fields, list, oneOf, optional } from '../../core/shapes.js';
import type { Ending } from '../mover.js';
import type { Move, MoveResult } from '../../schedule/decision.js';
import { checkOutlook, type Outlook } from '../../schedule/demand.js';
import { checkHostReport, type HostReport } from '../../schedule/host-report.js';
import { checkMove } from '../../schedule/snapshot.js';
import { checkHostSpec, checkWorkloadSpec, type HostSpec, type WorkloadSpec } from '../../schedule/specs.js';

export interface HostEntry {
  spec: HostSpec;
  reports: HostReport[];
}

export interface WorkloadEntry {
  spec: WorkloadSpec;
  host: string;
  outlook?: Outlook;
}

/** How far an agent has got with an order. `unknown` means that it was restarted during the move. */
export interface Progress extends MoveResult {
  order: string;
  status: 'moving' | Ending['status'];
  error?: string;
}

/** What one agent publishes at every step. */
export interface Bulletin {
  agent: string;
  time: number;
  dryRun: boolean;
  hosts: HostEntry[];
  workloads: WorkloadEntry[];
  progress: Progress[];
}

/** A move that the deciding agent has asked of the agent that has the workload. */
export interface Order {
  id: string;
  agent: string;
  move: Move;
  /** When it was given or, later, last known to be under way. */
  time: number;
}

/** The orders that are open, and who wrote them down. */
export interface Orders {
  decider: string;
  orders: Order[];
}

export const checkBulletin = fields<Bulletin>({
  agent: checkName,
  time: checkTime,
  dryRun: checkFlag,
  hosts: list(fields<HostEntry>({ spec: checkedBy(checkHostSpec), reports: list(checkHostReport) })),
  workloads: list(
    fields<WorkloadEntry>({
      spec: checkedBy(checkWorkloadSpec),
      host: checkName,
      outlook: optional(checkedBy(checkOutlook)),
    }),
  ),
  progress: list(
    fields<Progress>({
      order: checkName,
      status: oneOf(['moving', 'moved', 'refused', 'failed', 'unknown']),
      host: optional(checkName),
      workload: optional(checkName),
      error: optional(checkText),
    }),
  ),
});

export const checkOrderList = list(
  fields<Order>({ id: checkName, agent: checkName, move: checkMove, time: checkTime }),
);
export const checkOrders = fields<Orders>({ decider: checkName, orders: checkOrderList });

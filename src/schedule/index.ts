export * from './affinity.js';
export * from './analyzers.js';
export type {
  Assessment,
  Decision,
  Move,
  MoveDecision,
  MoveFigures,
  MoveResult,
  Placement,
  ScoredHost,
  StayCause,
  StayDecision,
  UnscoredHost,
} from './decision.js';
export { demandOf } from './demand.js';
export type { Amounts, DemandAhead, HostReport, Outlook, Profile } from './demand.js';
export * from './monitor.js';
export { Scheduler, type SchedulerSnapshot } from './scheduler.js';
export type { HostSpec, PlacedWorkload, SchedulerOptions, WorkloadSpec } from './specs.js';

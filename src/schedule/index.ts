export {
  Affinity,
  type AffinityOptions,
  type AffinitySnapshot,
  type AffinityTable,
  type Occupant,
  type Sharing,
} from './affinity.js';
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
export { type Amounts, type DemandAhead, demandOf, type Outlook, type Profile } from './demand.js';
export type { HostReport } from './host-report.js';
export type { SchedulerSnapshot } from './snapshot.js';
export { Scheduler } from './scheduler.js';
export type { SchedulerOptions } from './scheduler-options.js';
export type { HostSpec, PlacedWorkload, WorkloadSpec } from './specs.js';
export { LevelAnalyzer, type LevelOptions } from './analyzers/level.js';
export {
  MovingAverageAnalyzer,
  type MovingAverageOptions,
  type Analyzer,
  VoteAnalyzer,
  type VoteOptions,
} from './analyzers/analyzer.js';
export { Monitor, type MonitorListeners, type MonitorOptions, type MonitorUpdate } from './monitor.js';

export { Agent } from './agent/agent.js';
export type { FoundHost, HostSource } from './agent/sources.js';
export type { AgentOptions } from './agent/options.js';
export type { AgentStep, MoveNotice, WatchedHost, WatchedWorkload } from './agent/step.js';
export { CpuSetMover, type CpuSetMoverOptions } from './cpu-sets.js';
export { measurePairs, type MeasurePairsOptions, type PairJob } from './measure-pairs.js';
export type { MoveOutcome, Mover } from './mover.js';
export { Rebalancer, type RebalancerOptions } from './rebalancer.js';

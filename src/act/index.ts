export { Agent } from './agent/agent.js';
export type { AgentOptions, FoundHost, HostSource } from './agent/options.js';
export type { AgentStep, MoveNotice, WatchedHost, WatchedWorkload } from './agent/step.js';
export { CpuSetMover, type CpuSetMoverOptions } from './cpu-set-mover.js';
export { measurePairs, type MeasurePairsOptions, type PairJob } from './measure-pairs.js';
export type { Mover } from './mover.js';
export { type MoveOutcome, Rebalancer, type RebalancerOptions } from './rebalancer.js';

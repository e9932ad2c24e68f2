export type { Mover } from './mover.js';
export { type MoveOutcome, Rebalancer, type RebalancerOptions } from './rebalancer.js';

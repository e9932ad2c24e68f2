export type { SimulatedScheduler } from './scheduler-policy.js';
export { simulateCluster, type SimulatedCluster } from './simulate-cluster.js';
export type { SimulationResult } from './world.js';

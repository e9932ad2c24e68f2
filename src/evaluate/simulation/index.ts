export { simulateCluster, type SimulatedCluster, type SimulatedScheduler } from './simulate-cluster.js';
export type { SimulationResult } from './world.js';

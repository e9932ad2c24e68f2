export { collectCgroup, cgroupsUnder } from './cgroup.js';
export { processTrees, type ProcessTreesOptions } from './process-source.js';
export { collectHost } from './host.js';
export { collectProcessTree } from './process-tree.js';
export type { CollectOptions } from './sampling.js';
export type { FoundWorkload, WorkloadSource } from './source.js';
export { recordUsage, type RecordUsageOptions } from './recorder.js';

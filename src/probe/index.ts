export { Probe } from './probe.js';
export type { ProbeOptions, Reading } from './reading.js';

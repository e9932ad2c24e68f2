export { Probe, type ProbeOptions } from './probe.js';
export type { Reading } from './reading.js';

import { checkNonNegative, checkObject, checkTime } from './checks.js';

/** A resource whose use is collected and forecast. */
export type Resource = 'cpu' | 'io' | 'memory';

/** A workload's use over one step. What could not be measured is absent, never zero. */
export interface Sample {
  /** The end of the step in epoch milliseconds. */
  time: number;
  /** Cores. */
  cpu?: number;
  /** Bytes read from and written to storage, per second. */
  io?: number;
  /** Bytes. */
  memory?: number;
  /** Seconds per second spent ready to run but without a CPU: the cores wanted and not granted. */
  waiting?: number;
}

/** Something that happened to a workload, kept in the store for reports. */
export type WorkloadEvent =
  | { type: 'profile'; time: number; profile: Resource | 'idle' }
  | { type: 'move'; time: number; from: string; to: string; reason: string };

export const RESOURCES = ['cpu', 'io', 'memory'] as const;
export const SAMPLE_FIELDS = [...RESOURCES, 'waiting'] as const;

export function checkSample(sample: Sample): void {
  checkTime('time', checkObject('the sample', sample).time);
  for (const field of SAMPLE_FIELDS) if (sample[field] !== undefined) checkNonNegative(field, sample[field]);
}

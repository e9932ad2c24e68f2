import { PROBE_KINDS } from '../../../core/run.js';
import type { Part } from './part.js';

/** What the probe budget needs to know of a job's runs, whatever their outcome. */
export interface Tally {
  runs: number;
  seconds: number;
  /** `seconds` as it stood after the last probed run. */
  secondsWhenProbed: number;
  /** When the run learnt last ended. */
  lastEnd: number;
}

export const TALLY: Part<Tally> = {
  name: 'tally',
  version: 1,
  create: () => ({ runs: 0, seconds: 0, secondsWhenProbed: 0, lastEnd: 0 }),
  restore: (json) => json as Tally,
  learn(tally, run) {
    tally.runs++;
    tally.seconds += run.seconds;
    if (PROBE_KINDS.some((kind) => run.probe?.[kind] !== undefined)) tally.secondsWhenProbed = tally.seconds;
    if (run.time !== undefined) tally.lastEnd = run.time + 1000 * run.seconds;
  },
};

export { type Replay, replay, type ReplayOptions } from './runtime/replay.js';
export type { ReplayScore } from './runtime/scores.js';
export { type Sweep, sweep, type SweepCell, type SweepOptions } from './runtime/sweep.js';

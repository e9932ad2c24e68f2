export { type Replay, replay, type ReplayOptions } from './runtime/replay.js';
export type { ReplayScore } from './runtime/scores.js';
export { type Sweep, sweep, type SweepCell, type SweepOptions } from './runtime/sweep.js';
export type { QueueRun, ScalingRule } from './scaling/policies.js';
export {
  replayScaling,
  type ScalingReplay,
  type ScalingReplayOptions,
  type ScalingScore,
} from './scaling/replay-scaling.js';

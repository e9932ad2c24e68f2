export { replayUsage, type UsageReplay, type UsageReplayOptions } from './replay-usage.js';
export type { UsageCaseScore, UsageScore } from '../../horizon/scores.js';

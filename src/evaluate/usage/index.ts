export { replayUsage, type UsageReplay, type UsageReplayOptions } from './replay-usage.js';
export type { UsageCaseScore, UsageScore } from '../../forecast/usage/scores.js';

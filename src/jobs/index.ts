export type * from './batch/types.js';
export type { CommandOptions, CommandResult } from './command/spawn.js';
export type { Assignment, Dispatcher, DispatcherOptions, TaskProgress } from './dispatcher.js';
export { Forerun } from './forerun.js';
export type { PipelineOptions } from './pipeline.js';
export type { RecommendOptions } from './recommend.js';
export type { RunningRun } from './running.js';
export type { Ticket } from './ticket.js';
export type * from './types.js';

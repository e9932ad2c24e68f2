export type { Backlog, QueuedJobs, RunningJob, WorkerOptions } from './backlog.js';
export { chooseHost, type HostCandidate, type HostChoice, type RankedHost } from './choose-host.js';
export type { PlannedTask } from './dispatch/forecast.js';
export type { HostStanding } from './dispatch/host-review.js';
export type { DispatchHost, DispatchTask, GivenUpTask } from './dispatch/task.js';
export type { EndForecast } from './end-forecast.js';
export type { PipelineForecast, PipelineStep, StepForecast } from './pipeline/forecast.js';
export type { ComingJobs } from './replicas/coming-jobs.js';
export type { LimitOptions, Recommendation } from './limits/recommend-limits.js';
export { orderQueue, type QueueOptions, type WaitingJob } from './order-queue.js';
export { type BacklogForecast, type BacklogOptions, predictBacklog } from './predict-backlog.js';
export {
  type PoolState,
  type ReplicaAdvice,
  ReplicaAdvisor,
  type ReplicaAdvisorOptions,
} from './replicas/replica-advisor.js';
export { runOrWait, type StartAdvice, type StartQuestion } from './run-or-wait.js';
export { slowestPart } from './slowest-part.js';

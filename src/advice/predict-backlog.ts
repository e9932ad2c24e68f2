import { checkInteger } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { mean, quantile } from '../core/statistics.js';
import { LEVELS } from '../model/prediction.js';
import { type Backlog, checkBacklog, type WorkerOptions, workOf } from './backlog.js';
import { type EndForecast, endForecast } from './end-forecast.js';
import { BacklogPlayer } from './play-backlog.js';
import { ADVISOR_OPTIONS, advisorSettings } from './replicas/replica-advisor.js';

/** The workers that {@link predictBacklog} assumes. */
export interface BacklogOptions extends WorkerOptions {
  /** Default 1. */
  replicas?: number;
}

/** When a backlog will be done, in seconds from now, if no more jobs arrive. */
export interface BacklogForecast extends EndForecast {
  /** Queued and running. */
  jobs: number;
  /** Those that had no prediction of their own. */
  unknownJobs: number;
  /** The sum of the jobs' means, with only what is left of the running ones. */
  workSeconds: number;
  mean: number;
}

/**
 * When a backlog will be done. Jobs on one host slow down together, so a long backlog does not average out.
 * A paused queue is timed from when it resumes. Undefined when there are jobs and none has a prediction.
 */
export function predictBacklog(backlog: Backlog, options: BacklogOptions = {}): BacklogForecast | undefined {
  // One object of settings may serve both this and a `ReplicaAdvisor`.
  checkOptions('predictBacklog', options, ['replicas', 'now', ...ADVISOR_OPTIONS]);
  const fleet = { ...advisorSettings(options), replicas: checkInteger('replicas', options.replicas ?? 1, 1) };
  const work = workOf(checkBacklog('backlog', backlog));
  if (work.isBlind) return undefined;
  const player = new BacklogPlayer(work);
  const ends: number[] = [];
  player.play({ ...fleet, readyIn: () => 0 }, (end) => ends.push(end));
  const { jobs, unknownJobs } = work;
  const range = endForecast(LEVELS.map((level) => quantile(ends, level)));
  return { jobs, unknownJobs, workSeconds: player.workSeconds, mean: mean(ends), ...range };
}

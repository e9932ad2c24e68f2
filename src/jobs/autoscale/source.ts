import type { Backlog } from '../../advice/backlog.js';
import { checkFunction, checkList, checkName, checkTime, invalid } from '../../core/checks.js';
import { checkConditions, type Conditions } from '../../core/run.js';
import type { Forerun } from '../forerun.js';

/** A job as its queue knows it. Times are dates or epoch milliseconds, and null counts as absent, so a SQL row will do. */
export interface SourceJob {
  id: string | number;
  /** Its kind, in a queue that holds several. */
  name?: string | null;
  /** When it was added or, if it was delayed, when it falls due. Its deadline counts from then. */
  readyAt: number | Date;
  startedAt?: number | Date | null;
  finishedAt?: number | Date | null;
  /** How many times it has been started. */
  attempt?: number | null;
  /** It ended in an error. */
  failed?: boolean | null;
  /** The replica that runs it. */
  replica?: string | null;
}

/** Jobs that wait for a worker. */
export interface WaitingJobs<Job extends SourceJob = SourceJob> {
  /** In the order in which they will start. It may end with delayed jobs. */
  waiting: readonly Job[];
  /** How many wait in all, if the list was cut short. The others are taken to be the same mix, and as old as its newest. */
  waitingCount?: number;
}

/** What a queue holds now. */
export interface QueueState<Job extends SourceJob = SourceJob>
  extends WaitingJobs<Job>, Pick<Backlog, 'maxRunning' | 'rateLimit'> {
  /** Further lists that the queue keeps apart, such as delayed jobs, each with its own count. */
  behind?: readonly WaitingJobs<Job>[];
  running: readonly Job[];
  paused?: boolean;
  /** The queue is holding jobs back, so workers may be idle though jobs wait. */
  throttled?: boolean;
  /** How many workers are connected, if the queue can tell. */
  workers?: number;
}

/** What `autoscale` needs of a queue. Each call has a time limit, and a call that fails is a warning. */
export interface QueueSource<Job extends SourceJob = SourceJob> {
  /** The queue's arrivals are stored under this name, and its runs by default under `name/kind`. */
  name: string;
  /** For workers that poll: each takes at most one job in this many seconds, however short the jobs are. */
  pollSeconds?: number;
  /** Every running job, and at least the first `limit` of those that wait or will be due by `dueBy`. */
  read(options: { limit: number; dueBy: Date; signal: AbortSignal }): Promise<QueueState<Job>>;
  /** The latest `limit` jobs that have ended since an instant. Without it, run times are learnt only from wrapped workers. */
  finished?(options: { since: Date; limit: number; signal: AbortSignal }): Promise<readonly Job[]>;
  /**
   * How many jobs became ready from `from` until before `to`, or undefined if that is not known. It may leave out jobs
   * that were delayed by more than `leadSeconds`, since `read` shows those in good time. Without it there is no forecast.
   */
  arrived?(options: {
    from: Date;
    to: Date;
    leadSeconds: number;
    signal: AbortSignal;
  }): Promise<number | undefined>;
  /** Called when the autoscaler is closed. */
  close?(): unknown;
}

/** How forerun sees a queue's jobs. Give workers, producers and the autoscaler the same one. */
export interface JobReaders<Job> {
  /** Jobs of one name share a history. Default: `queue/kind`. */
  name?: (job: Job) => string;
  /** The size of the job's input, in any one unit. */
  size?: (job: Job) => number | undefined;
  /** Your own features. */
  signals?: (job: Job) => Record<string, number> | undefined;
  /** What kind of job it is: its codec, customer or branch. */
  labels?: (job: Job) => Record<string, string> | undefined;
  /** The time limit that your processor gives it. */
  limitSeconds?: (job: Job) => number | undefined;
  /** Jobs with the same value are steps of one execution of a pipeline. */
  execution?: (job: Job) => string | undefined;
}

export const JOB_READERS = ['name', 'size', 'signals', 'labels', 'limitSeconds', 'execution'] as const;

/** A job's name, and those conditions of its run that are known before it starts. */
export type Described = Pick<Conditions, Exclude<(typeof JOB_READERS)[number], 'name'>> & { name: string };

/** A checked copy. */
export function checkDescribed(described: Described): Described {
  return { ...checkConditions(described), name: checkName('job', described.name) };
}

export function describer<Job>(
  options: JobReaders<Job>,
  defaultName: (job: Job) => string,
): (job: Job) => Described {
  const readers = JOB_READERS.flatMap((field) => {
    const read = field === 'name' ? (options.name ?? defaultName) : options[field];
    return read === undefined ? [] : [[field, checkFunction(field, read)] as const];
  });
  return (job) =>
    checkDescribed(Object.fromEntries(readers.map(([field, read]) => [field, read(job)])) as never);
}

/** Leaves room in a run's id for the rest. */
const LONGEST_JOB_ID = 300;

/** Matches what {@link runId} gives. */
export const RUN_ID = /:\d+:\d{13}$/;

/** A wrapped worker and the autoscaler give a run the same id, so that it is stored once. */
export function runId({
  id,
  attempt,
  startedAt,
}: Pick<Partial<SourceJob>, 'id' | 'attempt' | 'startedAt'>): string {
  return `${String(id).slice(0, LONGEST_JOB_ID)}:${attempt ?? 1}:${Number(startedAt)}`;
}

/** Checks that a source gave a list of jobs that have these times. */
export function checkJobs<Job>(
  name: string,
  jobs: readonly Job[],
  ...times: (keyof Job & string)[]
): readonly Job[] {
  for (const job of checkList(name, jobs))
    for (const time of times)
      checkTime(`A job's ${time}`, job?.[time] instanceof Date ? +job[time] : job?.[time]);
  return jobs;
}

export function checkForerun(forerun: Forerun): void {
  if (typeof forerun?.predict !== 'function')
    throw invalid('forerun', 'the result of await Forerun.open()', forerun);
}

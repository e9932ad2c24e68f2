import { checkFunction, checkName, checkObject, invalid } from '../../core/checks.js';
import { checkConditions, CONDITION_FIELDS, type Conditions } from '../../core/run.js';
import type { Forerun } from '../../jobs/forerun.js';

/** What is known of a BullMQ job wherever it is: about to be added, waiting or running. */
export interface QueueJob<Data = unknown> {
  queueName: string;
  name: string;
  data: Data;
}

/** What is used of a BullMQ `Job` inside a processor. */
export interface StartedJob<Data = unknown> extends QueueJob<Data> {
  id?: string;
  processedOn?: number;
  attemptsStarted: number;
  attemptsMade: number;
  progress: unknown;
  updateProgress(progress: never): Promise<void>;
  moveToDelayed(time: number, token?: string): Promise<void>;
}

/** How forerun sees a queue's jobs. Give workers, producers and the autoscaler the same one. */
export interface JobDescription<Data = unknown> {
  /** Jobs of one name share a history. Default: `queueName/name`. */
  name?: (job: QueueJob<Data>) => string;
  /** The size of the job's input, in any one unit. */
  size?: (job: QueueJob<Data>) => number | undefined;
  /** Your own features. */
  signals?: (job: QueueJob<Data>) => Record<string, number> | undefined;
  /** What kind of job it is: its codec, customer or branch. */
  labels?: (job: QueueJob<Data>) => Record<string, string> | undefined;
  /** The time limit that your processor gives it. */
  limitSeconds?: (job: QueueJob<Data>) => number | undefined;
  /** Jobs with the same value are steps of one execution of a pipeline. */
  execution?: (job: QueueJob<Data>) => string | undefined;
}

/** The conditions of a run that can be told from a queued job. The others are known only once it starts. */
type JobConditions = Omit<Conditions, (typeof KNOWN_AT_START)[number]>;
const KNOWN_AT_START = ['time', 'host', 'probe'] as const;
const JOB_FIELDS = Object.keys(CONDITION_FIELDS).filter(
  (field) => !(KNOWN_AT_START as readonly string[]).includes(field),
) as (keyof JobConditions)[];

export interface Described extends JobConditions {
  name: string;
}

/** A checked copy. */
export function checkDescribed(described: Described): Described {
  return { ...checkConditions(described), name: checkName('job', described.name) };
}

export function describer<Data>(options: JobDescription<Data>): (job: QueueJob<Data>) => Described {
  const { name = (job: QueueJob) => `${job.queueName}/${job.name}` } = checkObject('options', options);
  checkFunction('name', name);
  const readers = JOB_FIELDS.flatMap((field) => {
    const read: ((job: QueueJob<Data>) => unknown) | undefined = options[field];
    return read === undefined ? [] : [[field, checkFunction(field, read)] as const];
  });
  return (job) => ({
    name: name(job),
    ...Object.fromEntries(readers.map(([field, read]) => [field, read(job)])),
  });
}

export function checkForerun(forerun: Forerun): void {
  if (typeof forerun?.predict !== 'function')
    throw invalid('forerun', 'the result of await Forerun.open()', forerun);
}

export function checkQueue<Queue>(queue: Queue, method: keyof Queue): void {
  // Only its type is shown: a queue's options hold the password of Redis.
  if (typeof queue?.[method] !== 'function')
    throw invalid('queue', 'a Queue (npm install bullmq)', typeof queue);
}

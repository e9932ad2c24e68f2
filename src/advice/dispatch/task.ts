import { checkName, checkNonNegative, checkPositive } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { CONDITION_FIELDS, type Conditions } from '../../core/run.js';
import { type FieldChecks, fields, integer, list, optional } from '../../core/shapes.js';
import type { Estimate, JobEstimates } from './estimates.js';

/** One run of a job, for a dispatcher to place. */
export interface DispatchTask extends Pick<Conditions, 'size' | 'labels'> {
  /** Unique among the tasks that are waiting or running. */
  id: string;
  job: string;
  /** The ids of the tasks that have to succeed first. Add them before the next call of `next` or `forecast`. */
  after?: readonly string[];
  /** The bytes to set aside for it, in place of what was learnt. */
  memory?: number;
  /** The cores to set aside for it, in place of what was learnt. */
  cores?: number;
}

/** A machine or a worker that a dispatcher may use. */
export interface DispatchHost {
  id: string;
  /** How many tasks it runs at a time. */
  slots: number;
  /** The bytes that its tasks may use together. By default there is no limit. */
  memory?: number;
  /** The cores that its tasks may keep busy together. By default there is no limit. */
  cores?: number;
}

/** A task that will not be started, and why. */
export interface GivenUpTask {
  id: string;
  /** `dependency`: a task that it comes after has failed or was given up. `graph`: a cycle or an unknown id. */
  cause: 'dependency' | 'graph' | 'too-large';
  /** For people to read. */
  reason: string;
}

/** A job, with the tasks that wait for its first run to show what they need. */
export interface Kind {
  estimates: JobEstimates;
  trial: { running: number; allowed: number; peakMemory: number; held: Task[] };
}

/** A task that is waiting or running. */
export class Task {
  readonly id: string;
  readonly job: string;
  estimate: Estimate = {};
  /** The version of the job's estimates that `estimate` is from, or −1 if it leaves out the labels. */
  version = -1;
  state: 'blocked' | 'ready' | 'running' | 'gone' = 'blocked';
  waitsFor = 0;
  readonly next: Task[] = [];
  readyAt: number;
  /** The seconds of the longest path from its start to the end of all that waits for it. */
  path = 0;
  /** Tasks are offered a slot in rising order of this, and then of `serial`. */
  priority = 0;
  /** A host for each attempt that failed, or '' where memory ran out. */
  readonly failedOn: string[] = [];
  /** The least memory for its next attempt, after one that ran out. */
  raisedMemory = 0;
  /** The host that is being kept free for it. */
  reservedOn?: string;

  constructor(
    readonly given: DispatchTask,
    readonly kind: Kind,
    readonly serial: number,
    readonly addedAt: number,
  ) {
    this.id = given.id;
    this.job = given.job;
    this.readyAt = addedAt;
  }
}

function strict<T>(owner: string, checks: FieldChecks<T>): (given: T) => T {
  const check = fields<T>(checks);
  const names = Object.keys(checks);
  return (given) => check('', checkOptions(owner, given, names as never));
}

export const checkTask = strict<DispatchTask>('A task', {
  id: checkName,
  job: checkName,
  size: CONDITION_FIELDS.size,
  labels: CONDITION_FIELDS.labels,
  after: optional(list(checkName)),
  memory: optional(checkNonNegative),
  cores: optional(checkNonNegative),
});

export const checkHost = strict<DispatchHost>('A host', {
  id: checkName,
  slots: integer(0),
  memory: optional(checkPositive),
  cores: optional(checkPositive),
});

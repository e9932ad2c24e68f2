import { ForerunError } from '../../core/errors.js';
import { RecentMap } from '../../core/recent-map.js';
import { graphOf } from '../graph.js';
import { JobEstimates } from './estimates.js';
import type { Needs } from './needs.js';
import { ReadyTasks } from './ready-tasks.js';
import { type DispatchTask, type GivenUpTask, type Kind, Task } from './task.js';

const MOST_IDLE_JOBS = 1000;
/** So many ended tasks can still be named in `after`. */
const MOST_ENDED = 250_000;
/** Estimates of waiting tasks are renewed on a budget, counted in estimates: under 1 % of the time that passes. */
const BUDGET = { most: 3000, perSecond: 10, perTask: 0.2, lookUp: 0.03 };

/** The tasks that are waiting or running, what each waits for, and the order in which they should start. */
export class TaskQueue {
  /** Each comes after all that it waits for. */
  readonly tasks = new Map<string, Task>();
  /** Added since the last call of `settle`. */
  readonly added = new Map<string, DispatchTask>();
  readonly ready = new ReadyTasks();
  readonly #needs: Needs;
  readonly #onGiveUp: (task: GivenUpTask) => void;
  /** Jobs with tasks, and how many each has. */
  readonly #inUse = new Map<string, { kind: Kind; tasks: number }>();
  readonly #idle = new RecentMap<string, Kind>(MOST_IDLE_JOBS);
  readonly #succeeded = new RecentMap<string, boolean>(MOST_ENDED);
  #serial = 0;
  #budget = BUDGET.most;
  #budgetAt = Infinity;
  #isStale = false;
  #renewal?: Iterator<Task, undefined>;

  constructor(needs: Needs, onGiveUp: (task: GivenUpTask) => void) {
    this.#needs = needs;
    this.#onGiveUp = onGiveUp;
  }

  /** Gives the job's kind if it is new, and so should be told what the store knows. */
  add(task: DispatchTask): Kind | undefined {
    const { id, job } = task;
    if (this.tasks.has(id) || this.added.has(id))
      throw new ForerunError('INVALID_ARGUMENT', `A task with the id "${id}" is already waiting or running`);
    this.added.set(id, task);
    const known = this.#inUse.get(job)?.kind ?? this.#idle.get(job);
    const kind = known ?? {
      estimates: new JobEstimates(),
      trial: { running: 0, allowed: 1, peakMemory: 0, held: [] },
    };
    this.#inUse.set(job, { kind, tasks: 1 + (this.#inUse.get(job)?.tasks ?? 0) });
    return known ? undefined : kind;
  }

  /** Links and ranks the tasks that were added. Those that can never start are given up, and then it throws. */
  settle(now: number): void {
    const added = [...this.added.values()];
    this.added.clear();
    const { sorted, fault } = graphOf(added, (id) => this.tasks.has(id) || this.#succeeded.has(id));
    for (const index of sorted) this.#link(added[index]!, now);
    // Paths have grown. After a few additions to a long queue, they are measured at the next renewal.
    if (added.length > this.tasks.size / 100 && added.some(({ after }) => after?.length)) this.#reorder();
    this.#renew(now);
    if (fault === undefined) return;
    const linked = new Set(sorted);
    for (const task of added.filter((_, index) => !linked.has(index))) this.#drop(task, 'graph', fault);
    throw new ForerunError('INVALID_ARGUMENT', fault);
  }

  enqueue(task: Task): void {
    task.state = 'ready';
    this.ready.add(task, this.#needs.laneOf(task));
  }

  /** Lets some of the tasks that waited for the first runs of their kind be offered again. */
  release({ trial }: Kind, count = Infinity): void {
    for (const task of trial.held.splice(0, count)) this.enqueue(task);
  }

  noteRun(changedEstimates: boolean): void {
    this.#isStale ||= changedEstimates;
    this.#budget += BUDGET.perTask;
  }

  succeed(task: Task, now: number): void {
    this.#end(task, true);
    for (const later of task.next)
      if (--later.waitsFor === 0 && later.state === 'blocked') {
        later.readyAt = now;
        this.enqueue(later);
      }
  }

  /** Ends a task for good, with all that wait for it. `why` is for one that never ran. */
  fail(task: Task, why?: Omit<GivenUpTask, 'id'>): void {
    if (why) this.#drop(task, why.cause, why.reason);
    else this.#end(task, false);
    const failed = [task];
    for (const { next } of failed)
      for (const later of next) {
        if (later.state !== 'blocked') continue;
        this.#drop(later, 'dependency', `"${later.id}" depends on "${task.id}", which did not succeed`);
        failed.push(later);
      }
  }

  #link(given: DispatchTask, now: number): void {
    const { id, job, after = [] } = given;
    const failed = after.find((each) => !this.tasks.has(each) && !this.#succeeded.get(each));
    if (failed !== undefined)
      return this.#drop(given, 'dependency', `"${id}" depends on "${failed}", which did not succeed`);
    const earlier = after.flatMap((each) => this.tasks.get(each) ?? []);
    const { kind } = this.#inUse.get(job)!;
    const task = new Task(given, kind, this.#serial++, now);
    task.waitsFor = earlier.length;
    this.tasks.set(id, task);
    for (const each of earlier) each.next.push(task);
    // Where there is no time for an estimate of each task, those of one size share one for now.
    if (this.#budget > 0 || !task.given.labels) this.#estimate(task, now);
    else task.estimate = kind.estimates.estimate({ size: task.given.size }, now);
    this.#isStale ||= earlier.length > 0 || task.version < 0;
    this.#budget += BUDGET.lookUp;
    this.#rank(task);
    if (earlier.length === 0) this.enqueue(task);
  }

  #estimate(task: Task, now: number): void {
    const { effort } = task.kind.estimates;
    this.#needs.renew(task, now);
    this.#budget -= BUDGET.lookUp + task.kind.estimates.effort - effort;
  }

  /** Goes on through the waiting tasks as far as the budget allows, and orders them anew when it is through. */
  #renew(now: number): void {
    const earned = (BUDGET.perSecond * Math.max(0, now - this.#budgetAt)) / 1000;
    this.#budget = Math.min(BUDGET.most, this.#budget + earned);
    this.#budgetAt = now;
    if (!this.#renewal && !this.#isStale) return;
    if (!this.#renewal) [this.#renewal, this.#isStale] = [this.tasks.values(), false];
    while (this.#budget > 0 && this.#renewal) {
      const task = this.#renewal.next().value;
      if (task) this.#estimate(task, now);
      else this.#renewal = undefined;
    }
    if (!this.#renewal) this.#reorder();
  }

  #reorder(): void {
    this.ready.clear();
    for (const task of [...this.tasks.values()].reverse()) {
      this.#rank(task);
      task.kind.trial.held.length = 0;
      if (task.state === 'ready') this.enqueue(task);
    }
  }

  /** A task goes before those added up to its head start earlier. As that is finite, no task waits for ever. */
  #rank(task: Task): void {
    const later = task.next.reduce((longest, { path }) => Math.max(longest, path), 0);
    task.path = this.#needs.secondsOf(task) + later;
    task.priority = task.addedAt / 1000 - this.#needs.headStartOf(task);
  }

  #drop(task: DispatchTask, cause: GivenUpTask['cause'], reason: string): void {
    this.#end(task, false);
    this.#onGiveUp({ id: task.id, cause, reason });
  }

  #end({ id, job }: DispatchTask, succeeded: boolean): void {
    if (this.tasks.has(id)) this.tasks.get(id)!.state = 'gone';
    this.tasks.delete(id);
    this.#succeeded.set(id, succeeded);
    const use = this.#inUse.get(job)!;
    if (--use.tasks > 0) return;
    this.#inUse.delete(job);
    this.#idle.set(job, use.kind);
  }
}

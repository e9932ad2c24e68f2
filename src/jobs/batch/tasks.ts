import { checkTask, type DispatchTask } from '../../advice/dispatch/task.js';
import { checkFunction, checkPositive, ifGiven, invalid } from '../../core/checks.js';
import { ForerunError, messageOf } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { checkCommand } from '../command/spawn.js';
import type { CommandReader } from './command-line.js';
import type { BatchFunction, BatchTask } from './types.js';

/** A task with everything filled in. */
export interface Task {
  dispatch: DispatchTask;
  work: readonly string[] | BatchFunction;
  timeoutSeconds?: number;
  /** Its name in the journal. Functions have none. */
  hash?: string;
}

export type GivenTask = BatchTask | string | BatchFunction;

const MOST_TASKS = 1_000_000;
const FIELDS = [
  'id',
  'job',
  'size',
  'labels',
  'after',
  'memory',
  'cores',
  'command',
  'run',
  'timeoutSeconds',
] as const;
const SHELL = process.platform === 'win32' ? ['cmd.exe', '/d', '/c'] : ['/bin/sh', '-c'];

/** By id. Of a command, no message shows more than its type. */
export function readTasks(given: Iterable<GivenTask>, reader: CommandReader): Map<string, Task> {
  if (typeof given !== 'object' || !given?.[Symbol.iterator]) throw invalid('tasks', 'a list', typeof given);
  const tasks = new Map<string, Task>();
  const repeats = new Map<string, number>();
  for (const each of given) {
    if (tasks.size === MOST_TASKS)
      throw new ForerunError('LIMIT_EXCEEDED', `A batch has at most ${MOST_TASKS} tasks`);
    const task =
      typeof each === 'string' ? { command: each } : typeof each === 'function' ? { run: each } : each;
    const place = String(tasks.size + 1);
    const {
      id = place,
      command,
      run,
      timeoutSeconds,
      ...known
    } = checkOptions<BatchTask, (typeof FIELDS)[number]>(`Task ${task?.id ?? place}`, task, FIELDS);
    if (tasks.has(id)) throw invalid('id', 'unique among tasks', id);
    if ((command === undefined) === (run === undefined))
      throw new ForerunError('INVALID_ARGUMENT', `Task ${id} needs either a command or a function to run`);
    const work = typeof command === 'string' ? [...SHELL, command] : command;
    try {
      checkTask({ ...known, id, job: known.job ?? 'job' });
      ifGiven(timeoutSeconds, (seconds) => checkPositive('timeoutSeconds', seconds));
      if (run === undefined) checkCommand(work!);
      else checkFunction('run', run);
    } catch (cause) {
      throw new ForerunError('INVALID_ARGUMENT', `Task ${id}: ${messageOf(cause)}`, { cause });
    }
    if (command === undefined) {
      const job = known.job ?? (run!.name.replace(/^run$/, '') || 'function');
      tasks.set(id, { dispatch: { ...known, id, job }, work: run!, timeoutSeconds });
      continue;
    }
    const traits = reader.read(command);
    const { job = traits.job, size = traits.size } = known;
    // The same line twice is two tasks, and each has to succeed.
    const repeat = repeats.get(traits.labels.command) ?? 0;
    repeats.set(traits.labels.command, repeat + 1);
    const dispatch = { ...known, id, job, size, labels: { ...traits.labels, ...known.labels } };
    tasks.set(id, { dispatch, work: work!, timeoutSeconds, hash: `${traits.labels.command}${repeat || ''}` });
  }
  return tasks;
}

/** The ids of the tasks that need not run again: they succeeded, and so did all that they come after. */
export function finishedBefore(tasks: Map<string, Task>, succeeded: ReadonlySet<string>): Set<string> {
  const dependants = new Map<string, string[]>();
  const again = new Set<string>();
  for (const [id, { hash, dispatch }] of tasks) {
    if (hash === undefined || !succeeded.has(hash)) again.add(id);
    for (const before of Array.isArray(dispatch.after) ? (dispatch.after as string[]) : []) {
      if (!dependants.has(before)) dependants.set(before, []);
      dependants.get(before)!.push(id);
    }
  }
  for (const id of again) for (const dependant of dependants.get(id) ?? []) again.add(dependant);
  return new Set([...tasks.keys()].filter((id) => !again.has(id)));
}

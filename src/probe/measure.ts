import { messageOf } from '../core/errors.js';
import { PROBE_KINDS, type ProbeKind } from '../core/run.js';
import { withTimeout } from '../core/time.js';
import { runDiskTask } from './disk.js';
import type { Reading } from './reading.js';
import { type Kernels, secondsForAll, type Task } from './task.js';

export type Times = Pick<Reading, ProbeKind | 'absent'>;

/** Runs the tasks one after the other. One that fails or hangs is absent, with its reason. */
export async function runTasks(
  kernels: Kernels,
  tasks: Partial<Record<ProbeKind, Task | string>>,
  directory: string,
  signal: AbortSignal,
): Promise<Times> {
  const times: Times = {};
  for (const kind of PROBE_KINDS) {
    const task = tasks[kind];
    try {
      if (typeof task === 'string') throw new Error(task);
      if (task) times[kind] = await runTask(kernels, task, directory, signal);
    } catch (error) {
      signal.throwIfAborted();
      times.absent = { ...times.absent, [kind]: messageOf(error) };
    }
  }
  return times;
}

async function runTask(kernels: Kernels, task: Task, directory: string, outer: AbortSignal): Promise<number> {
  // A thread inside a system call cannot look at the clock, so it is left to finish by itself.
  const seconds = task.setupSeconds + task.limitSeconds;
  const timings = await withTimeout(
    seconds,
    () => new Error(`it gave no answer in ${seconds} s`),
    (signal) =>
      task.kind === 'disk' ? runDiskTask(kernels, task, directory, signal) : kernels.run(task, signal),
    outer,
  );
  return secondsForAll(task, timings);
}

import type { PlannedTask } from '../../advice/dispatch/forecast.js';
import type { DispatchTask } from '../../advice/dispatch/task.js';
import type { EndForecast } from '../../advice/end-forecast.js';
import type { Outcome } from '../../core/run.js';
import type { WaitOptions } from '../../store/types.js';
import type { CommandResult } from '../command/result.js';

/** A task's own code. `signal` aborts on its timeout, or when the batch's signal does. */
export type BatchFunction = (context: { signal: AbortSignal }) => unknown;

/**
 * A task of {@link Forerun.batch}, with either `command` or `run`. By default its `id` is its place in the list,
 * from 1. A command's `job` is by default its program, and its `size` that of the files which it names.
 */
export interface BatchTask extends Partial<DispatchTask> {
  /** A line for `sh`, or a program and its arguments. */
  command?: string | readonly string[];
  run?: BatchFunction;
  timeoutSeconds?: number;
}

/** Options of {@link Forerun.batch}. An abort ends every running command's process tree. */
export interface BatchOptions extends WaitOptions {
  /** The most tasks at a time. By default as many as keep the machine's or container's cores busy, one a core at most. */
  workers?: number;
  /** The bytes that the commands may use together. By default nine tenths of what is free at the start. */
  memory?: number;
  /** How often a task that did not succeed is run again. Only with one to spare is a task killed for memory. Default 0. */
  retries?: number;
  /** Starts nothing more once a task has failed for good. Running tasks finish. */
  halt?: boolean;
  /** Skips the commands that succeeded when they were last run in a batch from this folder. */
  resume?: boolean;
  /** Runs nothing, and gives `plan` and `forecast`. */
  dryRun?: boolean;
  cwd?: string;
  /** The commands' whole environment. By default this process's. */
  env?: NodeJS.ProcessEnv;
  /** Hears of each task's start, pause and end, and about once a second of the time left. */
  onProgress?: (progress: BatchProgress) => void;
  /**
   * Takes a command's output in pieces once it has ended, one command after another. By default it goes to this
   * process's own streams.
   */
  onOutput?: (output: BatchOutput) => unknown;
}

/** A piece of what a command wrote. */
export interface BatchOutput {
  id: string;
  stream: 'stdout' | 'stderr';
  bytes: Uint8Array;
}

/** How a task of a batch ended, after any retries. */
export interface TaskResult extends Pick<CommandResult, 'exitCode' | 'signal' | 'usage'> {
  id: string;
  job: string;
  /** `skipped`: `resume` found it done. `cancelled`: it never started, since `halt` or a failed dependency came first. */
  outcome: Outcome | 'skipped' | 'cancelled';
  attempts: number;
  seconds?: number;
  /** What a function returned. */
  value?: unknown;
  /** What a function threw, or why a command could not be started. */
  error?: unknown;
}

/** Where a batch stands, and what has just happened. */
export interface BatchProgress {
  type: 'start' | 'pause' | 'resume' | 'retry' | 'end' | 'forecast';
  /** Of the task, unless `type` is `forecast`. */
  id?: string;
  /** With `retry` and `end`. */
  result?: TaskResult;
  total: number;
  /** Tasks that have ended in any way. `failed` counts those among them that ran and did not succeed. */
  done: number;
  failed: number;
  /** The ids of the tasks that are running or paused, the oldest first. */
  running: string[];
  /** The time left at the latest forecast. Absent until some task has a history. */
  forecast?: EndForecast;
}

/** A batch that has ended. */
export interface BatchResult {
  /** Every task succeeded, now or before a `resume`. */
  ok: boolean;
  seconds: number;
  /** In the order of the tasks. In a dry run, those that would run are `cancelled`. */
  results: TaskResult[];
  /** With `dryRun`: when each task would run, in the order of their starts. */
  plan?: PlannedTask[];
  /** With `dryRun`: when all would be done. */
  forecast?: EndForecast;
}

import type { TimeLeft } from '../../model/time-left.js';
import { newId } from '../../store/ids.js';
import { callJob } from '../call.js';
import { spawnCommand } from '../command/spawn.js';
import type { RunningCommand } from '../command/started.js';
import type { Assignment } from '../dispatcher.js';
import type { Launcher } from '../launcher.js';
import { SHORTEST_SECONDS, type Ticket } from '../ticket.js';
import type { FinishOptions } from '../types.js';
import type { Guarded } from './memory-guard.js';
import type { Capture, Captures } from './output.js';
import type { Task } from './tasks.js';
import type { BatchOptions, TaskResult } from './types.js';

export type Ending = Omit<TaskResult, 'id' | 'job' | 'attempts'> & Required<Pick<FinishOptions, 'outcome'>>;

/** A command that lasts this long is entered among the running jobs, and followed by its CPU time. */
const LISTED_AFTER_SECONDS = 1;

/** One try at a task. */
export class Attempt implements Guarded {
  /** Of its run, both while it is listed as running and when it is stored. */
  readonly runId = newId();
  paused = false;
  capture?: Capture;
  command?: RunningCommand;
  timeLeft?: () => TimeLeft | undefined;
  readonly #stop = new AbortController();
  #killedForMemory = false;
  #ticket?: Ticket;

  constructor(
    readonly task: Task,
    readonly hasRetry: boolean,
    private readonly launcher: Launcher,
    private readonly assignment: Assignment,
  ) {}

  get share(): number | undefined {
    return this.assignment.memory;
  }

  get memory(): number {
    return this.command?.memory ?? 0;
  }

  get mayBeKilled(): boolean {
    return this.hasRetry && !this.#killedForMemory;
  }

  /** It never rejects. */
  async run({ cwd, env }: BatchOptions, captures: Captures): Promise<Ending> {
    const { work, dispatch, timeoutSeconds } = this.task;
    const { signal } = this.#stop;
    const start = performance.now();
    const seconds = (): number => (performance.now() - start) / 1000 || SHORTEST_SECONDS;
    if (typeof work === 'function')
      return {
        ...(await callJob(dispatch.job, (signal) => work({ signal }), { signal, timeoutSeconds })),
        seconds: seconds(),
      };
    try {
      const { stdout, stderr, standby } = (this.capture = captures.take());
      const { outcome, exitCode, usage, ...result } = await spawnCommand(work, {
        cwd,
        env,
        signal,
        timeoutSeconds,
        stdio: ['ignore', stdout, stderr],
        standby,
        leaveNothing: true,
        onSpawn: (command) => (this.command = command),
        onSample: (command) => void (command.seconds >= LISTED_AFTER_SECONDS && this.#list(command)),
      });
      const used = this.#killedForMemory ? { ...usage, outOfMemory: true } : usage;
      return { outcome, exitCode, signal: result.signal, usage: used, seconds: result.seconds ?? seconds() };
    } catch (error) {
      return { outcome: 'failed', error, seconds: seconds() };
    } finally {
      if (this.#ticket) this.launcher.leases.drop(this.#ticket);
      this.command = undefined;
    }
  }

  setPaused(paused: boolean): void {
    this.paused = paused;
    this.command?.setPaused?.(paused);
  }

  stop({ forMemory = false } = {}): void {
    this.#killedForMemory ||= forMemory;
    this.#stop.abort();
  }

  async #list(command: RunningCommand): Promise<void> {
    if (this.#ticket) return;
    const { launcher } = this;
    const { prediction } = this.assignment;
    const { job, size, labels } = this.task.dispatch;
    const time = Math.round(launcher.now() - 1000 * command.seconds);
    const run = { job, id: this.runId, host: launcher.host, time, size, labels };
    const ticket: Ticket = { format: 'forerun-ticket', version: 1, ...run, predicted: prediction?.toJSON() };
    this.#ticket = ticket;
    launcher.leases.enter(ticket, true);
    const state = await launcher.histories.forJob(job).catch(() => undefined);
    this.timeLeft = launcher.leases.follow(ticket, command, state);
  }
}

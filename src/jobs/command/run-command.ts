import type { Launcher } from '../launcher.js';
import { runOf, SHORTEST_SECONDS } from '../ticket.js';
import type { FinishedRun } from '../types.js';
import { type CommandResult, resultIfLost } from './result.js';
import { checkCommand, spawnCommand } from './spawn.js';
import type { CommandOptions } from './started.js';

/** Runs a program as a job. From before its start, the spool has what to store should this process die. */
export async function runCommand(
  launcher: Launcher,
  job: string,
  command: readonly string[],
  options: CommandOptions,
): Promise<FinishedRun & CommandResult> {
  const { leases, outbox, notices } = launcher;
  checkCommand(command, options);
  const { ticket, predicted, situation } = await launcher.start(job, options, { timedHere: true });
  try {
    const result = await spawnCommand(command, {
      ...options,
      timeoutSeconds: options.timeoutSeconds ?? options.chooseTimeout?.(predicted && situation),
      beforeStart: (supervisorPid) =>
        outbox.hold(job, runOf(ticket, resultIfLost({ seconds: 0 })), [supervisorPid]),
      onSpawn(running) {
        const timeLeft = leases.follow(ticket, running, situation?.state);
        notices.guard('onStart', () => options.onStart?.({ predicted, timeLeft, pid: running.pid }));
      },
    });
    const { seconds = SHORTEST_SECONDS } = result;
    return { ...result, ...(await launcher.finish(ticket, { ...result, seconds }, predicted)) };
  } catch (error) {
    leases.drop(ticket);
    throw error;
  }
}

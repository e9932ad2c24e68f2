import { constants } from 'node:os';
import { codeOf, ForerunError } from '../../core/errors.js';
import type { CommandResult } from '../../launch/command/spawn.js';

/** As `timeout` and the shells have them. */
const TIMED_OUT = 124;
const NOT_EXECUTABLE = 126;
const NOT_FOUND = 127;

/** Ends this process the way the command ended, so that the caller cannot tell them apart. */
export function exitLike({ outcome, exitCode, signal }: CommandResult): void {
  if (outcome === 'timeout' || signal === undefined) {
    process.exitCode = outcome === 'timeout' ? TIMED_OUT : exitCode;
    return;
  }
  process.exitCode = 128 + constants.signals[signal];
  if (signal !== 'SIGKILL') {
    // Removing the last listener restores the system's default, even for a signal that Node ignores or traps.
    const ignore = (): void => undefined;
    process.on(signal, ignore).off(signal, ignore);
  }
  process.kill(process.pid, signal);
}

/** The exit code for a command that could not be started, or undefined for any other error. */
export function startFailureCode(error: unknown): number | undefined {
  if (!(error instanceof ForerunError) || error.code !== 'COMMAND_NOT_STARTED') return undefined;
  return codeOf(error.cause) === 'ENOENT' ? NOT_FOUND : NOT_EXECUTABLE;
}

import { constants } from 'node:os';
import type { CommandResult } from '../../jobs/command/spawn.js';

/** Ends this process the way the command ended, so that the caller cannot tell them apart. */
export function exitLike({ exitCode, signal, signalNumber }: CommandResult): void {
  const number = signal ? constants.signals[signal] : signalNumber;
  process.exitCode = number === undefined ? exitCode : 128 + number;
  if (signal && signal !== 'SIGKILL') {
    // Removing the last listener restores the system's default, even for a signal that Node ignores or traps.
    process.on(signal, () => undefined).removeAllListeners(signal);
  }
  if (number !== undefined) process.kill(process.pid, number);
}

/** From now on only SIGKILL ends this process, so that a late signal cannot change the job's exit code. */
export function outliveSignals(signals: readonly NodeJS.Signals[]): void {
  if (process.platform !== 'win32') for (const signal of signals) process.on(signal, () => undefined);
}

/** The kernel spares a container's PID 1 the signals that it does not handle. Call the result once the job runs. */
export function exitOnSignalsAsInit(): () => void {
  const signals: NodeJS.Signals[] = process.pid === 1 ? ['SIGTERM', 'SIGINT', 'SIGQUIT'] : [];
  const exit = (signal: NodeJS.Signals): void => process.exit(128 + constants.signals[signal]);
  for (const signal of signals) process.on(signal, exit);
  return () => signals.forEach((signal) => process.off(signal, exit));
}

// What a process does so that its caller cannot tell it from the command that it wraps.
import { constants as files, lstatSync, readlinkSync } from 'node:fs';
import { constants } from 'node:os';
import { basename } from 'node:path';
import { RELAYED } from '../../jobs/command/signals.js';
import type { CommandResult } from '../../jobs/command/spawn.js';
import type { CommandOptions } from '../../jobs/command/started.js';
import { readText, resourceLimit } from '../../system/kernel-files.js';

type Descriptor = { target: string; writes: boolean };

/** Node marks the descriptors below this as close-on-exec when it starts. Higher ones pass on by themselves. */
const FIRST_UNTOUCHED = 16;

/** Call it before anything is opened. Start the command with its `options`, and call `started` once that runs. */
export function becomeWrapper(): { options: CommandOptions; started: () => void } {
  const options = { stdio: inheritedDescriptors(), inherited: inheritedSettings(), forwardSignals: true };
  const ignore = (): void => undefined;
  if (options.inherited.ignoreHangup) process.on('SIGHUP', ignore);
  // The kernel spares a container's PID 1 the signals that it does not handle.
  const fatal: NodeJS.Signals[] = process.pid === 1 ? ['SIGTERM', 'SIGINT', 'SIGQUIT'] : [];
  const exit = (signal: NodeJS.Signals): void => process.exit(128 + constants.signals[signal]);
  for (const signal of fatal) process.on(signal, exit);
  const started = (): void => {
    // From now on only SIGKILL ends this process, so that a late signal cannot change the job's exit code.
    if (process.platform !== 'win32') for (const signal of RELAYED) process.on(signal, ignore);
    for (const signal of fatal) process.off(signal, exit);
  };
  return { options, started };
}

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

/** Such as `3>log`, or a lock on descriptor 9. Only Linux tells which descriptors are Node's own. */
function inheritedDescriptors(): ('ignore' | number)[] {
  const open = Array.from({ length: 2 * FIRST_UNTOUCHED }, (_, fd) => describe(fd));
  const isNodes = ({ target, writes }: Descriptor): boolean =>
    target.startsWith('anon_inode:') ||
    (target.startsWith('pipe:') && open.some((other) => other?.target === target && other.writes !== writes));
  const stdio = open
    .slice(0, FIRST_UNTOUCHED)
    .map((each, fd) => (fd <= 2 || (each && !isNodes(each)) ? fd : 'ignore'));
  return stdio.slice(0, stdio.findLastIndex((entry) => entry !== 'ignore') + 1);
}

function describe(fd: number): Descriptor | undefined {
  const link = `/proc/self/fd/${fd}`;
  const stats = lstatSync(link, { throwIfNoEntry: false });
  return stats && { target: readlinkSync(link), writes: (stats.mode & files.S_IWUSR) !== 0 };
}

/**
 * Node raises the soft limit of open files, and forgets which signals were ignored, before any of our code runs.
 * This reads both back from the parent process, where Linux shows it.
 */
function inheritedSettings(): { openFiles?: number; ignoreHangup: boolean } {
  const own = resourceLimit('open files', process.pid);
  const parents = resourceLimit('open files', process.ppid);
  // Under another hard limit, the limits were set after the parent had made this process.
  const openFiles = parents?.hard === own?.hard && Number.isFinite(parents?.soft) ? parents?.soft : undefined;
  // SIGHUP is the lowest bit of the mask.
  const parentIgnores = /^SigIgn:\s*\w*[13579bdf]$/m.test(readText(`/proc/${process.ppid}/status`) ?? '');
  // `nohup` replaces itself with its command, but bash and zsh name the program that they started in `_`.
  return { openFiles, ignoreHangup: parentIgnores || basename(process.env._ ?? '') === 'nohup' };
}

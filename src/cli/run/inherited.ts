// What this process was given by its parent, and a job should get in turn.
import { constants, lstatSync, readlinkSync } from 'node:fs';
import { basename } from 'node:path';
import type { CommandOptions } from '../../jobs/command/started.js';
import { readText, resourceLimit } from '../../system/kernel-files.js';

/** Node marks the descriptors below this as close-on-exec when it starts. Higher ones pass on by themselves. */
const FIRST_UNTOUCHED = 16;

/** The options with which a job runs as if this process were not there. Call it before anything is opened. */
export function wrapperOptions(): Required<Pick<CommandOptions, 'stdio' | 'inherited' | 'forwardSignals'>> {
  return { stdio: inheritedDescriptors(), inherited: inheritedSettings(), forwardSignals: true };
}

/** Such as `3>log`, or a lock on descriptor 9. Only Linux tells which descriptors are Node's own. */
function inheritedDescriptors(): ('ignore' | number)[] {
  const open = Array.from({ length: 2 * FIRST_UNTOUCHED }, (_, fd) => describe(fd));
  const stdio = open.slice(0, FIRST_UNTOUCHED).map((each, fd) => {
    const hasBothEnds = open.some(
      (other) => other?.target === each?.target && other?.writes !== each?.writes,
    );
    const isNodes =
      each?.target.startsWith('anon_inode:') || (each?.target.startsWith('pipe:') && hasBothEnds);
    return fd <= 2 || (each && !isNodes) ? fd : 'ignore';
  });
  return stdio.slice(0, stdio.findLastIndex((entry) => entry !== 'ignore') + 1);
}

function describe(fd: number): { target: string; writes: boolean } | undefined {
  const link = `/proc/self/fd/${fd}`;
  const stats = lstatSync(link, { throwIfNoEntry: false });
  return stats && { target: readlinkSync(link), writes: (stats.mode & constants.S_IWUSR) !== 0 };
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

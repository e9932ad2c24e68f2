import { constants, lstatSync, readlinkSync } from 'node:fs';

/** Node marks the descriptors below this as close-on-exec when it starts. Higher ones pass on by themselves. */
const FIRST_UNTOUCHED = 16;

interface Descriptor {
  target: string;
  writes: boolean;
}

/**
 * `stdio` for a job that is to get what this process got, such as `3>log` or a lock on descriptor 9. Call it before
 * anything is opened. Only Linux tells which descriptors are Node's own.
 */
export function inheritedDescriptors(): ('ignore' | number)[] {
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
  return stats && { target: readlinkSync(link), writes: (stats.mode & constants.S_IWUSR) !== 0 };
}

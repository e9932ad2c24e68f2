import { existsSync, readFileSync } from 'node:fs';
import { endianness } from 'node:os';
import { posix } from 'node:path';
import { checkInteger } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import type { Sample } from '../core/sample.js';
import { waitedSeconds } from './run-queue.js';
import { collect, type CollectOptions, type Meter, scaled, TICK_SECONDS } from './sampling.js';
import { accountTree } from './tree-account.js';
import { TreeReader, type TreeReading } from './tree-reader.js';

/** The least share of a step's CPU that living processes must have used for their waiting to speak for the tree. */
const LEAST_SEEN_SHARE = 0.1;

/**
 * Samples a process and all its descendants, such as a QEMU guest, until the last of them ends. Children that
 * are born and reaped between two samples count too. Needs Linux.
 */
export function collectProcessTree(pid: number, options: CollectOptions = {}): AsyncGenerator<Sample, void> {
  checkInteger('pid', pid, 1);
  return collect((fileRoot) => treeMeter(pid, fileRoot), options);
}

export function treeMeter(pid: number, fileRoot: string): Meter {
  const proc = posix.join(fileRoot, 'proc');
  if (!existsSync(proc))
    throw new ForerunError('UNSUPPORTED', `watching a process needs Linux's procfs at ${proc}`);
  const reader = new TreeReader(pid, fileRoot);
  let last = reader.read();
  if (last.members.size === 0)
    throw new ForerunError('NOT_FOUND', `no process has PID ${pid}, or it is hidden from this user`);
  const pageSize = pageBytes(proc);
  return () => {
    const before = last;
    last = reader.read();
    if (!isAlive(last)) return undefined;
    const { ownTicks, reapedTicks, ioBytes } = accountTree(before.members, last.members);
    let pages = 0;
    for (const { residentPages } of last.members.values()) pages += residentPages;
    const used = { io: ioBytes, memory: Number.isFinite(pages) ? pages * pageSize : undefined };
    if (ownTicks === undefined || reapedTicks === undefined) return used;
    // The kernel forgets how long a process waited when it ends, so the reaped are taken to have waited as the living did.
    const seenShare = reapedTicks === 0 ? 1 : ownTicks / (ownTicks + reapedTicks);
    const waited = waitedSeconds(before.waits, last.waits, () => before.waits.size > 0);
    return {
      ...used,
      cpu: (ownTicks + reapedTicks) * TICK_SECONDS,
      waiting: seenShare >= LEAST_SEEN_SHARE ? scaled(waited, 1 / seenShare) : undefined,
    };
  };
}

/** A process whose first thread has ended shows as a zombie while the others run. */
function isAlive({ members }: TreeReading): boolean {
  return [...members.values()].some(({ state, threads }) => state !== 'Z' || threads > 1);
}

/** Node has no call for the page size, which is 16 or 64 KiB on some Arm kernels; the auxiliary vector has it. */
function pageBytes(proc: string): number {
  const AT_PAGESZ = 6n;
  try {
    const vector = readFileSync(`${proc}/self/auxv`);
    const word = (at: number): bigint =>
      endianness() === 'LE' ? vector.readBigUInt64LE(at) : vector.readBigUInt64BE(at);
    for (let at = 0; at + 16 <= vector.length; at += 16)
      if (word(at) === AT_PAGESZ) return Number(word(at + 8));
  } catch {
    // The usual size serves.
  }
  return 4096;
}

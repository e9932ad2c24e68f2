import type { ProbeKind } from '../core/run.js';
import { clamp } from '../core/statistics.js';
import type { Limits } from './limits.js';
import { PAGE_BYTES, type Task } from './task.js';

const MIB = 2 ** 20;

/** Part of every reading's `method`. Raise it with any change that makes readings incomparable with earlier ones. */
export const PROBE_VERSION = 1;

/** How much work a probe does. The counts of operations are for each thread. */
export interface Design {
  decrements: number;
  wordReads: number;
  pageReads: number;
  arrayBytes(cacheBytes: number): number;
  fileBytes: number;
  limitSeconds: number;
  setupSeconds: number;
}

export const PRESETS = {
  quick: {
    decrements: 200e6,
    wordReads: 12e6,
    pageReads: 512,
    // The cap is for guests that are shown a whole socket's cache, of which they get a small part.
    arrayBytes: (cacheBytes) => clamp(4 * cacheBytes, 64 * MIB, 512 * MIB),
    fileBytes: 2 * MIB,
    limitSeconds: 0.1,
    setupSeconds: 1,
  },
  paper: {
    decrements: 10e9,
    wordReads: 600e6,
    pageReads: (256 * MIB) / PAGE_BYTES / 4,
    arrayBytes: () => 2048 * MIB,
    fileBytes: 256 * MIB,
    limitSeconds: 15,
    setupSeconds: 30,
  },
} satisfies Record<string, Design>;

const DISK_THREADS = 4;
/** A smaller array would time the cache alone. */
const SMALLEST_ARRAY_BYTES = 16 * MIB;

/** Each kernel's task, or the reason why it cannot run. `threadBytes` is what a thread itself takes. */
export function planTasks(design: Design, limits: Limits, threadBytes = 0): Record<ProbeKind, Task | string> {
  const { limitSeconds, setupSeconds } = design;
  // The probe never takes more than half of what is free.
  const spareBytes = limits.freeBytes / 2;
  const threads = Math.ceil(limits.cores);
  const fits = (count: number, bytes = 0): boolean => count * threadBytes + bytes <= spareBytes;
  const noRoom = `only ${Math.floor(limits.freeBytes / MIB)} MiB of memory are free`;
  // The size follows the limit and not what is free, so that one reading is comparable with the next.
  const arrayBytes = Math.min(design.arrayBytes(limits.cacheBytes), limits.memoryBytes / 4);
  const common = { threads, limitSeconds, setupSeconds };
  const cpu: Task = {
    ...common,
    kind: 'cpu',
    operations: design.decrements,
    chunk: 1e6,
    shareBytes: 0,
    strideBytes: 0,
  };
  const memory: Task = {
    ...common,
    kind: 'memory',
    operations: design.wordReads,
    chunk: 65_536,
    shareBytes: Math.floor(arrayBytes / threads / PAGE_BYTES) * PAGE_BYTES,
    strideBytes: 128,
  };
  const disk: Task = {
    ...common,
    kind: 'disk',
    threads: DISK_THREADS,
    operations: design.pageReads,
    chunk: 1,
    shareBytes: design.fileBytes / DISK_THREADS,
    strideBytes: PAGE_BYTES,
  };
  const arrayFits = arrayBytes >= SMALLEST_ARRAY_BYTES && fits(Math.max(threads, DISK_THREADS), arrayBytes);
  return {
    cpu: fits(threads) ? cpu : noRoom,
    memory: arrayFits ? memory : `${noRoom}, too little for an array well past the cache`,
    disk: fits(DISK_THREADS) ? disk : noRoom,
  };
}

/** No reading takes longer than this, even when the disk hangs. */
export function longestSeconds({ limitSeconds, setupSeconds }: Design): number {
  return 3 * (limitSeconds + setupSeconds);
}

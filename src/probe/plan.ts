import type { ProbeKind } from '../core/run.js';
import { clamp } from '../core/statistics.js';
import type { Limits } from './limits.js';

const MIB = 2 ** 20;
export const PAGE_BYTES = 4096;

/** One kernel's work. An operation is a decrement, a read of one word, or a read of one page. */
export interface Task {
  kind: ProbeKind;
  threads: number;
  /** For each thread. */
  operations: number;
  /** Operations between two looks at the clock. */
  chunk: number;
  /** Each thread's part of the array or file, which it goes round as often as it takes. A multiple of the stride. */
  shareBytes: number;
  strideBytes: number;
  /** The work is cut short after this long. */
  limitSeconds: number;
  /** The task fails when its memory or file is not ready after this long. */
  setupSeconds: number;
  /** The file to read. */
  fd?: number;
}

/** What one thread got done since all of them started. */
export interface Timing {
  seconds: number;
  operations: number;
}

/** Part of every reading's `method`. Raise it with any change that makes readings incomparable with earlier ones. */
export const PROBE_VERSION = 1;

/** How much work a probe does. The counts of operations are for each thread. */
export const PRESETS = {
  quick: {
    decrements: 200e6,
    wordReads: 12e6,
    pageReads: 512,
    // The cap is for guests that are shown a whole socket's cache, of which they get a small part.
    arrayBytes: (cacheBytes: number): number => clamp(4 * cacheBytes, 64 * MIB, 512 * MIB),
    fileBytes: 2 * MIB,
    limitSeconds: 0.1,
    setupSeconds: 1,
  },
  paper: {
    decrements: 10e9,
    wordReads: 600e6,
    pageReads: (256 * MIB) / PAGE_BYTES / 4,
    arrayBytes: (): number => 2048 * MIB,
    fileBytes: 256 * MIB,
    limitSeconds: 15,
    setupSeconds: 30,
  },
};
type Design = typeof PRESETS.quick;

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
  const common = { threads, limitSeconds, setupSeconds, shareBytes: 0, strideBytes: 0 };
  const cpu: Task = { ...common, kind: 'cpu', operations: design.decrements, chunk: 1e6 };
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

// Where the CPUs' time went, and how long threads waited for it.
import { posix } from 'node:path';
import { sum } from '../core/statistics.js';
import { increase, readText, TICK_SECONDS } from './kernel-files.js';

/** In seconds. */
export interface CpuTimes {
  busy: number;
  idle: number;
  /** Lost to the hypervisor. */
  stolen?: number;
  /** What tasks spent in the run queue. Absent on a kernel without `/proc/schedstat`. */
  queued?: number;
}

/** For each CPU that is online, by its number, and for all together. */
type TimesByCpu = Map<number | 'all', CpuTimes>;

/** A function that gives the times since it was last called. Its first call only starts the count, and gives none. */
export function cpuTimer(fileRoot: string): () => TimesByCpu {
  let last = { totals: new Map() as TimesByCpu, readAt: 0 };
  return () => {
    const before = last;
    last = { totals: timesSinceBoot(posix.join(fileRoot, 'proc')), readAt: performance.now() };
    const seconds = (last.readAt - before.readAt) / 1000 + TICK_SECONDS;
    const times: TimesByCpu = new Map();
    for (const [cpu, now] of last.totals) {
      const then = before.totals.get(cpu);
      if (!then || now.busy < then.busy) continue;
      const busy = now.busy - then.busy;
      const idle = Math.max(0, now.idle - then.idle);
      // Some hypervisors make the steal counter jump, as after a live migration. A rise that is more than the time
      // that passed, both by our clock and by the other counters, says nothing.
      const passed = Math.max(busy + idle, seconds * (cpu === 'all' ? last.totals.size - 1 : 1));
      const rise = increase(then.stolen, now.stolen);
      const stolen = rise && rise > passed ? undefined : rise;
      times.set(cpu, { busy, idle, stolen, queued: increase(then.queued, now.queued) });
    }
    return times;
  };
}

/** All the time that a CPU has accounted for. */
export function totalSeconds({ busy, idle, stolen = 0 }: CpuTimes): number {
  return busy + idle + stolen;
}

function timesSinceBoot(proc: string): TimesByCpu {
  const totals: TimesByCpu = new Map();
  for (const [, cpu, line] of (readText(`${proc}/stat`) ?? '').matchAll(/^cpu(\d*)((?: +\d+){8})/gm)) {
    // User, nice, system, idle, waiting for I/O, the two kinds of interrupt, and steal. Guests' time is in user and nice.
    const ticks = line!.trim().split(' ').map(Number);
    const seconds = (...columns: number[]): number =>
      sum(columns.map((column) => ticks[column]!)) * TICK_SECONDS;
    const times = { busy: seconds(0, 1, 2, 5, 6), idle: seconds(3, 4), stolen: seconds(7) };
    totals.set(cpu ? Number(cpu) : 'all', times);
  }
  for (const [, cpu, nanoseconds] of (readText(`${proc}/schedstat`) ?? '').matchAll(
    /^cpu(\d+)(?: \d+){7} (\d+)/gm,
  ))
    for (const times of [totals.get(Number(cpu)), totals.get('all')])
      if (times) times.queued = (times.queued ?? 0) + Number(nanoseconds) / 1e9;
  return totals;
}

/** Nanoseconds that each thread has waited for a CPU, by a key that names it. */
export type Waits = Map<string, number>;

/** Adds the wait in a `schedstat` file. One that is missing, or all zeros because the kernel keeps no count, adds nothing. */
export function addWait(waits: Waits, key: string, schedstat: string | undefined): void {
  const wait = /^\d+ (\d+) [1-9]/.exec(schedstat ?? '')?.[1];
  if (wait !== undefined) waits.set(key, Number(wait));
}

/** Seconds waited between two readings. `areNewborn` says that threads which were not read before were born since. */
export function waitedSeconds(before: Waits, after: Waits, areNewborn: boolean): number | undefined {
  let total: number | undefined;
  for (const [key, wait] of after) {
    const earlier = before.get(key) ?? (areNewborn ? 0 : Infinity);
    if (wait >= earlier) total = (total ?? 0) + (wait - earlier) / 1e9;
  }
  return total;
}

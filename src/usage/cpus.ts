import { posix } from 'node:path';
import { sum } from '../core/statistics.js';
import { increase, readText, TICK_SECONDS } from '../system/kernel-files.js';
import { scaled } from './sampling.js';

/** Cores used, lost to the hypervisor and waited for. Waiting is absent on a kernel without `/proc/schedstat`. */
export interface CpuUse {
  cpu: number;
  steal: number;
  waiting?: number;
}

/** Totals since boot, in seconds. */
export interface CpuCounters {
  busy: number;
  idle: number;
  stolen: number;
  queued?: number;
  /** On the clock of `performance.now`, in milliseconds. */
  readAt: number;
}

/** A function that gives the use of each CPU that is online, by its number, since the function was last called. */
export function cpuMeter(fileRoot: string): () => Map<number, CpuUse> {
  let last = new Map<number | 'all', CpuCounters>();
  return () => {
    const before = last;
    last = readCpus(posix.join(fileRoot, 'proc'));
    const uses = new Map<number, CpuUse>();
    for (const [cpu, now] of last) {
      const then = before.get(cpu);
      if (!then) continue;
      const busy = Math.max(0, now.busy - then.busy);
      const stolen = stolenSeconds(then, now, 1);
      const seconds = busy + Math.max(0, now.idle - then.idle) + stolen;
      const waiting = scaled(increase(then.queued, now.queued), 1 / seconds);
      if (cpu !== 'all' && seconds > 0)
        uses.set(cpu, { cpu: busy / seconds, steal: stolen / seconds, waiting });
    }
    return uses;
  };
}

/**
 * Some hypervisors make the steal counter jump, as after a live migration. A rise that is more than the time that
 * passed, both by our clock and by the other counters, says nothing.
 */
export function stolenSeconds(then: CpuCounters, now: CpuCounters, cpus: number): number {
  const stolen = increase(then.stolen, now.stolen) ?? 0;
  const passed = Math.max(
    now.busy + now.idle - then.busy - then.idle,
    cpus * ((now.readAt - then.readAt) / 1000 + TICK_SECONDS),
  );
  return stolen <= passed ? stolen : 0;
}

/** The counters of each CPU by its number, and of all together. */
export function readCpus(proc: string): Map<number | 'all', CpuCounters> {
  const counters = new Map<number | 'all', CpuCounters>();
  const readAt = performance.now();
  for (const [, cpu, line] of (readText(`${proc}/stat`) ?? '').matchAll(/^cpu(\d*)((?: +\d+){8})/gm)) {
    // User, nice, system, idle, waiting for I/O, the two kinds of interrupt, and steal. Guests' time is in user and nice.
    const ticks = line!.trim().split(' ').map(Number);
    const seconds = (...columns: number[]): number =>
      sum(columns.map((column) => ticks[column]!)) * TICK_SECONDS;
    counters.set(cpu ? Number(cpu) : 'all', {
      busy: seconds(0, 1, 2, 5, 6),
      idle: seconds(3, 4),
      stolen: seconds(7),
      readAt,
    });
  }
  for (const [, cpu, nanoseconds] of (readText(`${proc}/schedstat`) ?? '').matchAll(
    /^cpu(\d+)(?: \d+){7} (\d+)/gm,
  ))
    for (const counter of [counters.get(Number(cpu)), counters.get('all')])
      if (counter) counter.queued = (counter.queued ?? 0) + Number(nanoseconds) / 1e9;
  return counters;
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

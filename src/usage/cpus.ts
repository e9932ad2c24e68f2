import { posix } from 'node:path';
import { sum } from '../core/statistics.js';
import { readText } from '../system/kernel-files.js';
import { parseCpuList } from '../adapters/libvirt/virsh.js';

/** Cores used, lost to the hypervisor and waited for. Waiting is absent on a kernel without `/proc/schedstat`. */
export interface CpuUse {
  cpu: number;
  steal: number;
  waiting?: number;
}

/** Totals since boot: clock ticks, and nanoseconds of waiting. */
interface CpuCounters {
  ticks: number;
  idle: number;
  stolen: number;
  queued?: number;
}

const NANOSECONDS_PER_TICK = 1e7;

/** The CPUs that the process or thread with this procfs folder may run on, in rising order. */
export function cpusAt(folder: string): number[] | undefined {
  const list = /^Cpus_allowed_list:\s*(\S+)/m.exec(readText(`${folder}/status`) ?? '')?.[1];
  return list === undefined ? undefined : parseCpuList(list);
}

/** A function that gives the use of each CPU that is online, by its number, since the function was last called. */
export function cpuMeter(fileRoot: string): () => Map<number, CpuUse> {
  let last = new Map<number, CpuCounters>();
  return () => {
    const before = last;
    last = readCounters(posix.join(fileRoot, 'proc'));
    const uses = new Map<number, CpuUse>();
    for (const [cpu, now] of last) {
      const then = before.get(cpu);
      if (!then || now.ticks <= then.ticks) continue;
      const share = (amount: number): number => Math.max(0, amount) / (now.ticks - then.ticks);
      const steal = share(now.stolen - then.stolen);
      const use: CpuUse = { cpu: Math.max(0, 1 - share(now.idle - then.idle) - steal), steal };
      if (now.queued !== undefined && then.queued !== undefined)
        use.waiting = share((now.queued - then.queued) / NANOSECONDS_PER_TICK);
      uses.set(cpu, use);
    }
    return uses;
  };
}

function readCounters(proc: string): Map<number, CpuCounters> {
  const counters = new Map<number, CpuCounters>();
  for (const [, cpu, line] of (readText(`${proc}/stat`) ?? '').matchAll(/^cpu(\d+)((?: \d+){8})/gm)) {
    // User, nice, system, idle, waiting for I/O, the two kinds of interrupt, and steal.
    const ticks = line!.trim().split(' ').map(Number);
    counters.set(Number(cpu), { ticks: sum(ticks), idle: ticks[3]! + ticks[4]!, stolen: ticks[7]! });
  }
  for (const [, cpu, queued] of (readText(`${proc}/schedstat`) ?? '').matchAll(
    /^cpu(\d+)(?: \d+){7} (\d+)/gm,
  )) {
    const counter = counters.get(Number(cpu));
    if (counter) counter.queued = Number(queued);
  }
  return counters;
}

import { posix } from 'node:path';
import { clamp } from '../core/statistics.js';
import { ownCgroup } from '../system/cgroup.js';
import { cpuTimer, totalSeconds } from '../system/cpus.js';
import { fieldOf, increase, readText, stalledSeconds, toNumber } from '../system/kernel-files.js';

/** For each signal, a counter and the counter of which it is a share. */
type Counters = Record<string, [part: number | undefined, whole: number | undefined]>;

/** The signals that take no time to read. The kernel's count of running tasks includes the reader. */
export function instantSignals(fileRoot = '/'): Record<string, number> {
  const running = toNumber(/ (\d+)\//.exec(readText(posix.join(fileRoot, 'proc/loadavg')) ?? '')?.[1]);
  return running ? { runnable: running - 1 } : {};
}

/**
 * Starts watching what the kernel tells for free. The function it returns gives `runnable`, the other tasks that
 * wanted a CPU at the start, and the shares of the time since then with pressure, steal and throttling.
 */
export function watchSignals(
  fileRoot = '/',
  clock = (): number => performance.now() / 1000,
): () => Record<string, number> {
  const read = (path: string): string | undefined => readText(posix.join(fileRoot, path));
  const atStart = instantSignals(fileRoot);
  const groups = ownCgroup('cpu', fileRoot)?.lineage ?? [];

  function counters(): Counters {
    const seconds = clock();
    // Only a group with a quota counts periods.
    const quota = groups
      .map((folder) => readText(`${folder}/cpu.stat`))
      .find((text) => fieldOf(text, 'nr_periods'));
    return {
      psi_cpu: [stalledSeconds(read('proc/pressure/cpu')), seconds],
      psi_mem: [stalledSeconds(read('proc/pressure/memory')), seconds],
      psi_io: [stalledSeconds(read('proc/pressure/io')), seconds],
      throttled: [fieldOf(quota, 'nr_throttled'), fieldOf(quota, 'nr_periods')],
    };
  }

  const cpuTimes = cpuTimer(fileRoot);
  cpuTimes();
  const before = counters();
  return () => {
    const signals = { ...atStart };
    const addShare = (name: string, part?: number, whole?: number): void => {
      if (part !== undefined && whole) signals[name] = Math.round(1000 * clamp(part / whole, 0, 1)) / 1000;
    };
    for (const [name, [part, whole]] of Object.entries(counters()))
      addShare(name, increase(before[name]![0], part), increase(before[name]![1], whole));
    const times = cpuTimes().get('all');
    if (times) addShare('steal', times.stolen, totalSeconds(times));
    return signals;
  };
}

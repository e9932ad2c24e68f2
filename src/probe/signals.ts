import { posix } from 'node:path';
import { clamp, sum } from '../core/statistics.js';
import { ownCgroup } from '../system/cgroup.js';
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
    const ticks = /^cpu +(.*)/
      .exec(read('proc/stat') ?? '')?.[1]
      ?.split(' ')
      .slice(0, 8)
      .map(Number);
    // Only a group with a quota counts periods.
    const quota = groups
      .map((folder) => readText(`${folder}/cpu.stat`))
      .find((text) => fieldOf(text, 'nr_periods'));
    return {
      psi_cpu: [stalledSeconds(read('proc/pressure/cpu')), seconds],
      psi_mem: [stalledSeconds(read('proc/pressure/memory')), seconds],
      psi_io: [stalledSeconds(read('proc/pressure/io')), seconds],
      steal: [ticks?.[7], ticks && sum(ticks)],
      throttled: [fieldOf(quota, 'nr_throttled'), fieldOf(quota, 'nr_periods')],
    };
  }

  const before = counters();
  return () => {
    const signals = { ...atStart };
    for (const [name, [part, whole]] of Object.entries(counters())) {
      const rise = increase(before[name]![0], part);
      const span = increase(before[name]![1], whole);
      if (rise !== undefined && span) signals[name] = Math.round(1000 * clamp(rise / span, 0, 1)) / 1000;
    }
    return signals;
  };
}

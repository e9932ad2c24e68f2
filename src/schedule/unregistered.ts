// How much of a host goes to load that no known workload accounts for, from one round of measurements.
import { quantile } from '../core/statistics.js';
import type { Amounts, HostReport, Use } from './demand.js';

/** Less use or waiting than this, in cores, is too little to measure a slowdown by. */
const LEAST_CORES = 0.1;
/** Smaller slowdowns happen on an idle host too: a woken task always waits a little. */
const LEAST_SLOWDOWN = 1.15;
const LEAST_PROBE_SLOWDOWN = 1.25;
const WORST_SLOWDOWN = 20;
/** From this share of its CPU in use, a host's tasks queue behind each other. */
const QUEUEING_SHARE = 0.85;
/** The slowdown assumed of a full host on which none has ever been measured. */
const ASSUMED_SLOWDOWN = 2;
/** A probe's quiet time is this quantile of the host's readings. The very quickest would be luck. */
const QUIET_QUANTILE = 0.1;

export interface Inferred extends Amounts {
  /** Demand / capacity, where waiting showed it while unregistered load filled the host. */
  slowdown?: number;
}

/**
 * `residents` are the known workloads' uses. A full host shows how much others use but not how much they want, so
 * where no waiting is measured they are taken to cause the `lastSlowdown` that was.
 */
export function inferUnregistered(
  capacity: Amounts,
  host: Omit<HostReport, 'time'> | undefined,
  residents: readonly Use[],
  lastSlowdown: number | undefined,
): Inferred {
  const known = { cpu: 0, io: 0, waiting: 0 };
  let timedCpu: number | undefined;
  for (const { cpu = 0, io = 0, waiting } of residents) {
    known.cpu += cpu;
    known.io += io;
    known.waiting += waiting ?? 0;
    if (waiting !== undefined) timedCpu = (timedCpu ?? 0) + cpu;
  }
  const io = host?.io === undefined ? undefined : Math.max(0, host.io - known.io);
  const cores = capacity.cpu;
  if (cores === undefined) return { io };
  const least = LEAST_CORES * Math.min(1, cores);
  const slowdown = timedCpu === undefined ? undefined : slowdownOf(timedCpu, known.waiting, least);

  if (host?.cpu === undefined) {
    if (slowdown === undefined) return { io };
    // The workloads wait, so the cores that they did not get went to somebody else.
    const waits = slowdown >= LEAST_SLOWDOWN && known.waiting >= least;
    return { io, cpu: waits ? Math.max(0, cores - known.cpu) * slowdown : 0 };
  }

  const { cpu: used, waiting, steal = 0 } = host;
  const knownDemand = known.cpu + known.waiting;
  const others = Math.max(0, used - known.cpu);
  const stolen = steal >= least ? loadForSlowdown(slowdownOf(used, steal, least)!, cores) - knownDemand : 0;
  // On a host with idle cores, a workload waits for its own quota or threads and would do so anywhere.
  if (used + steal < QUEUEING_SHARE * cores) return { io, cpu: Math.max(others, stolen) };
  const queued = waiting === undefined ? undefined : slowdownOf(used, waiting, least);
  return {
    io,
    cpu: Math.max(others * (slowdown ?? queued ?? lastSlowdown ?? ASSUMED_SLOWDOWN), stolen),
    // One sample is coarse, so it is averaged with the last, harmonically as befits a ratio.
    slowdown:
      slowdown && others >= cores / 2 ? 2 / (1 / slowdown + 1 / (lastSlowdown ?? slowdown)) : undefined,
  };
}

/**
 * The cores of load, known workloads included, that a probe met. It runs a thread on every core, so a load of the
 * host's size doubles its time. `times` are the host's CPU times by the same method, the latest last.
 */
export function probedLoad(cores: number, times: readonly number[], stealShare = 0): number {
  const slowdown = times.length > 0 ? times.at(-1)! / quantile(times, QUIET_QUANTILE) : 1;
  return Math.max(
    slowdown >= LEAST_PROBE_SLOWDOWN ? cores * (Math.min(WORST_SLOWDOWN, slowdown) - 1) : 0,
    loadForSlowdown(slowdownOf(1 - stealShare, stealShare, 0)!, cores),
  );
}

/** Wanted / granted, or undefined where too little was wanted to tell. */
function slowdownOf(granted: number, withheld: number, least: number): number | undefined {
  const wanted = granted + withheld;
  return wanted < least ? undefined : wanted / Math.max(granted, wanted / WORST_SLOWDOWN);
}

/** Steal slows every task down however idle the host is, as this much demand would. */
function loadForSlowdown(slowdown: number, cores: number): number {
  return slowdown >= LEAST_SLOWDOWN ? cores * slowdown : 0;
}

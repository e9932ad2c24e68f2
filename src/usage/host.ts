import { cpus, freemem, totalmem } from 'node:os';
import { posix } from 'node:path';
import { ForerunError } from '../core/errors.js';
import type { Sample } from '../core/sample.js';
import { sum } from '../core/statistics.js';
import { fieldOf, increase, readText, stalledSeconds } from '../system/kernel-files.js';
import { type CpuCounters, readCpus, stolenSeconds } from './cpus.js';
import { deviceBytes, type DeviceBytes, storageBytes } from './devices.js';
import { collect, type CollectOptions, largest, type Meter, scaled } from './sampling.js';

/** diskstats counts in these whatever the device's own sector size. */
const SECTOR_BYTES = 512;

/** Totals since boot, in seconds unless named otherwise. */
interface HostCounters {
  busy?: number;
  all?: CpuCounters;
  cpus?: number;
  stalled?: number;
  devices?: DeviceBytes;
  memoryBytes?: number;
}

/** Samples the whole machine. Outside Linux it gives CPU and memory only. */
export function collectHost(options: CollectOptions = {}): AsyncGenerator<Sample, void> {
  return collect('collectHost', hostMeter, options);
}

export function hostMeter(fileRoot: string): Meter {
  const proc = posix.join(fileRoot, 'proc');
  const hasProc = readText(`${proc}/stat`) !== undefined;
  if (!hasProc && fileRoot !== '/') throw new ForerunError('NOT_FOUND', `cannot read ${proc}/stat`);
  const read = hasProc ? (): HostCounters => linuxCounters(proc) : portableCounters;
  let last = read();
  return () => {
    const before = last;
    last = read();
    const waited = largest(
      increase(before.all?.queued, last.all?.queued),
      increase(before.stalled, last.stalled),
    );
    const stolen = before.all && last.all ? stolenSeconds(before.all, last.all, last.cpus ?? 1) : 0;
    return {
      cpu: increase(before.busy, last.busy),
      io: storageBytes(before.devices, last.devices, fileRoot),
      memory: last.memoryBytes,
      // No steal says nothing of the run queue.
      waiting: waited === undefined && stolen === 0 ? undefined : (waited ?? 0) + stolen,
    };
  };
}

function linuxCounters(proc: string): HostCounters {
  const counters = readCpus(proc);
  const all = counters.get('all');
  const memory = readText(`${proc}/meminfo`);
  const devices = deviceBytes(readText(`${proc}/diskstats`), (fields) => [
    `${fields[0]}:${fields[1]}`,
    (Number(fields[5]) + Number(fields[9])) * SECTOR_BYTES,
  ]);
  return {
    busy: all?.busy,
    all,
    cpus: Math.max(1, counters.size - 1),
    stalled: stalledSeconds(readText(`${proc}/pressure/cpu`)),
    devices: devices?.size ? devices : undefined,
    memoryBytes: scaled(increase(fieldOf(memory, 'MemAvailable'), fieldOf(memory, 'MemTotal')), 1024),
  };
}

function portableCounters(): HostCounters {
  const busyMs = cpus().map(({ times }) => times.user + times.nice + times.sys);
  return { busy: busyMs.length > 0 ? sum(busyMs) / 1000 : undefined, memoryBytes: totalmem() - freemem() };
}

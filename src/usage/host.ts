import { cpus, freemem, totalmem } from 'node:os';
import { posix } from 'node:path';
import { ForerunError } from '../core/errors.js';
import type { Sample } from '../core/sample.js';
import { sum } from '../core/statistics.js';
import { fieldOf, increase, readText, stalledSeconds } from '../system/kernel-files.js';
import { type DeviceBytes, deviceBytes, storageBytes } from './devices.js';
import { collect, type CollectOptions, largest, type Meter, scaled, TICK_SECONDS } from './sampling.js';

/** diskstats counts in these whatever the device's own sector size. */
const SECTOR_BYTES = 512;

/** Totals since boot, in seconds unless named otherwise. */
interface HostCounters {
  busy?: number;
  stolen?: number;
  queued?: number;
  stalled?: number;
  devices?: DeviceBytes;
  memoryBytes?: number;
}

/** Samples the whole machine. Outside Linux it gives CPU and memory only. */
export function collectHost(options: CollectOptions = {}): AsyncGenerator<Sample, void> {
  return collect(hostMeter, options);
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
    const waited = largest(increase(before.queued, last.queued), increase(before.stalled, last.stalled));
    const stolen = increase(before.stolen, last.stolen) ?? 0;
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
  const ticks =
    /^cpu +(.*)/
      .exec(readText(`${proc}/stat`) ?? '')?.[1]
      ?.split(' ')
      .map(Number) ?? [];
  const seconds = (...columns: number[]): number | undefined =>
    finite(sum(columns.map((column) => ticks[column]!)) * TICK_SECONDS);
  const queues = [...(readText(`${proc}/schedstat`) ?? '').matchAll(/^cpu\d+(?: \d+){7} (\d+)/gm)];
  const memory = readText(`${proc}/meminfo`);
  const devices = deviceBytes(readText(`${proc}/diskstats`), (fields) => [
    `${fields[0]}:${fields[1]}`,
    (Number(fields[5]) + Number(fields[9])) * SECTOR_BYTES,
  ]);
  return {
    // User, nice, system and the two kinds of interrupt. Guests' time is part of user and nice.
    busy: seconds(0, 1, 2, 5, 6),
    stolen: seconds(7),
    queued: queues.length > 0 ? sum(queues.map((match) => Number(match[1]))) / 1e9 : undefined,
    stalled: stalledSeconds(readText(`${proc}/pressure/cpu`)),
    devices: devices?.size ? devices : undefined,
    memoryBytes: scaled(increase(fieldOf(memory, 'MemAvailable'), fieldOf(memory, 'MemTotal')), 1024),
  };
}

function portableCounters(): HostCounters {
  const busyMs = cpus().map(({ times }) => times.user + times.nice + times.sys);
  return { busy: busyMs.length > 0 ? sum(busyMs) / 1000 : undefined, memoryBytes: totalmem() - freemem() };
}

function finite(value: number): number | undefined {
  return Number.isFinite(value) ? value : undefined;
}

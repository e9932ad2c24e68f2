import { cpus, freemem, totalmem } from 'node:os';
import { posix } from 'node:path';
import { ForerunError } from '../core/errors.js';
import type { Sample } from '../core/sample.js';
import { sum } from '../core/statistics.js';
import { cpuTimer } from '../system/cpus.js';
import { fieldOf, increase, readText, stalledSeconds } from '../system/kernel-files.js';
import { deviceBytes, storageBytes } from './devices.js';
import { collect, type CollectOptions, largest, type Meter, scaled, sinceLast } from './sampling.js';

/** diskstats counts in these whatever the device's own sector size. */
const SECTOR_BYTES = 512;

/** Samples the whole machine. Outside Linux it gives CPU and memory only. */
export function collectHost(options: CollectOptions = {}): AsyncGenerator<Sample, void> {
  return collect('collectHost', hostMeter, options);
}

export function hostMeter(fileRoot: string): Meter {
  const proc = posix.join(fileRoot, 'proc');
  if (readText(`${proc}/stat`) !== undefined) return linuxMeter(proc, fileRoot);
  if (fileRoot !== '/') throw new ForerunError('NOT_FOUND', `cannot read ${proc}/stat`);
  return sinceLast(
    // Where no CPU is listed, the total is unknown.
    () => sum(cpus().map(({ times }) => times.user + times.nice + times.sys)) / 1000 || undefined,
    (before, now) => ({ cpu: increase(before, now), memory: totalmem() - freemem() }),
  );
}

function linuxMeter(proc: string, fileRoot: string): Meter {
  const cpuTimes = cpuTimer(fileRoot);
  return sinceLast(
    () => ({
      cpus: cpuTimes().get('all'),
      stalled: stalledSeconds(readText(`${proc}/pressure/cpu`)),
      devices: deviceBytes(readText(`${proc}/diskstats`) || undefined, (fields) => [
        `${fields[0]}:${fields[1]}`,
        (Number(fields[5]) + Number(fields[9])) * SECTOR_BYTES,
      ]),
    }),
    (before, now) => {
      const { busy, queued, stolen = 0 } = now.cpus ?? {};
      const waited = largest(queued, increase(before.stalled, now.stalled));
      const memory = readText(`${proc}/meminfo`);
      return {
        cpu: busy,
        io: storageBytes(before.devices, now.devices, fileRoot),
        memory: scaled(increase(fieldOf(memory, 'MemAvailable'), fieldOf(memory, 'MemTotal')), 1024),
        // No steal says nothing of the run queue.
        waiting: waited === undefined && stolen === 0 ? undefined : (waited ?? 0) + stolen,
      };
    },
  );
}

// How much each probe slows down beside each stressor. Needs stress-ng, fio, taskset and two CPUs.
import { availableParallelism } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { execa } from 'execa';
import { Probe, type Reading } from '../src/probe/index.js';
import { PROBE_KINDS } from '../src/core/run.js';
import { median } from '../src/core/statistics.js';
import { workFolder } from './probes/folder.js';
import { startStressor } from './probes/stressors.js';

const READINGS = 7;
const BACKENDS = ['native', 'js'] as const;
const directory = workFolder();
const cores = availableParallelism();

async function medians(): Promise<Record<string, number>> {
  const found: Record<string, number> = {};
  for (const backend of BACKENDS) {
    const readings: Reading[] = [];
    for (let count = 0; count < READINGS; count++)
      readings.push(await new Probe({ backend, directory }).measure());
    for (const kind of [...PROBE_KINDS, 'seconds'] as const)
      found[`${backend} ${kind === 'seconds' ? 'in all' : kind}`] = median(
        readings.map((each) => each[kind] ?? NaN),
      );
  }
  return found;
}

async function table(title: string, stressors: { workers: number; cpus?: string }): Promise<void> {
  const cells = (times: Record<string, number>, show: (seconds: number, name: string) => string): object =>
    Object.fromEntries(Object.entries(times).map(([name, seconds]) => [name, show(seconds, name)]));
  const idle = await medians();
  const rows: Record<string, object> = {
    idle: cells(idle, (seconds) => `${(1000 * seconds).toFixed(0)} ms`),
  };
  for (const kind of PROBE_KINDS) {
    const stop = startStressor(kind, directory, stressors);
    await setTimeout(2000);
    rows[`${kind} stressor`] = cells(
      await medians(),
      (seconds, name) => `${(seconds / idle[name]!).toFixed(2)}×`,
    );
    await stop();
  }
  console.log(title);
  console.table(rows);
}

await table('Stressors on the same CPUs as the probe', { workers: cores });
await execa('taskset', ['-a', '-c', '-p', '0', String(process.pid)]);
await table('Stressors on other CPUs, as in another VM', { workers: cores - 1, cpus: `1-${cores - 1}` });

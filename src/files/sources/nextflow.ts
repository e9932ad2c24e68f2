import { endForMemory } from '../entries/run-rows.js';
import type { Source } from './source.js';

/** A scheduler sends SIGUSR2 shortly before a task's time is up, and the kernel SIGKILL for lack of memory. */
const EXITS = { timeout: 140, outOfMemory: 137 };
const TAG = /(?<=.)\s\(.*\)$/s;

/** The file of `-with-trace`, pretty or raw. */
export const nextflow: Source = {
  format: 'nextflow',
  signs: ['nativeid', 'hash|taskid realtime'],
  columns: {
    job: 'process name',
    id: 'hash taskid',
    time: 'start submit',
    seconds: 'realtime',
    limitSeconds: 'time',
  },
  units: { realtime: 'ms', duration: 'ms', time: 'ms', peakrss: 'B', memory: 'B' },
  remove: { name: TAG, process: TAG },
  labels: { queue: 'queue', cpus: 'cpus' },
  amendRuns:
    ({ options, style }) =>
    ({ run }, row) => {
      const cores = (row.number('cpu') ?? 0) / 100;
      if (cores > 0 && run.seconds > 0) run.usage = { cpuSeconds: cores * run.seconds, ...run.usage };
      const exit = options.columns?.outcome === undefined && run.outcome !== 'timeout' && row.number('exit');
      if (exit === EXITS.timeout) run.outcome = 'timeout';
      if (exit !== EXITS.outOfMemory) return;
      style.note(`Exit code ${exit} was taken as a lack of memory.`);
      endForMemory(run, row.amount('usage.peakMemory', 'memory'));
    },
  hint: '"realtime" is missing and "duration" includes queueing; take it with --column seconds=duration',
};

// What an agent's sources find, and the default source of hosts: its own machine, whole or divided into CPU sets.
import { cpus as listCpus, freemem, totalmem } from 'node:os';
import { checkCount, checkFlag, checkName, checkNonNegative, checkTime, invalid } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { refuseMisspellings } from '../../core/options.js';
import { fields, list, optional } from '../../core/shapes.js';
import { sum } from '../../core/statistics.js';
import { CpuSets } from '../cpu-sets.js';
import { checkRequests, checkUse, type HostReport, USE_CHECKS } from '../../schedule/demand.js';
import { checkHostSpec, type HostSpec } from '../../schedule/specs.js';
import { type CpuTimes, cpuTimer, totalSeconds } from '../../system/cpus.js';
import type { FoundWorkload } from '../../usage/source.js';

/** A host that a {@link HostSource} found. */
export interface FoundHost extends Omit<HostSpec, 'affinity'> {
  /** What everything on it used since the last reading, in the units of a sample. */
  use?: Pick<HostReport, 'cpu' | 'io' | 'waiting' | 'steal'> & { memory?: number };
}

/** Describes and measures an {@link Agent}'s hosts, once a step. */
export interface HostSource {
  read(options: { signal: AbortSignal }): Promise<FoundHost[]>;
}

const checkFoundWorkload = fields<FoundWorkload>({
  id: checkName,
  kind: optional(checkName),
  use: optional(checkUse),
  host: optional(checkName),
  cpus: optional(list(checkCount)),
  pid: optional(checkCount),
  pids: optional(list(checkCount)),
  requests: optional(checkRequests),
  pinned: optional(checkFlag),
  endsAt: optional(checkTime),
});
/** A source may add fields of its own, but a mistyped one of these must not let a workload move. */
const RESTRAINTS = ['pinned', 'endsAt', 'requests'];
export const checkFoundWorkloads = list((name, found) =>
  checkFoundWorkload(name, refuseMisspellings(name, found, RESTRAINTS)),
);

const checkHostUse = optional(fields({ ...USE_CHECKS, steal: optional(checkNonNegative) }));
export const checkFoundHosts = list((name, host): FoundHost => ({
  ...checkHostSpec(name, host),
  use: checkHostUse(`${name}.use`, (host as FoundHost).use),
}));

export function checkCpuSets(name: string, given: unknown): CpuSets {
  const sets = new CpuSets(name, given);
  const all = [...sets.byHost.values()].flat();
  if (all.length === 0) throw invalid(name, 'at least one set', given);
  const shared = all.find((cpu, index) => all.indexOf(cpu) < index);
  if (shared !== undefined)
    throw new ForerunError('INVALID_ARGUMENT', `${name} must have no CPU in two sets, but CPU ${shared} is`);
  return sets;
}

/** A host takes no workloads while its use is unknown, as in the first step or when a CPU of its set is offline. */
export function machineHosts(name: string, sets: CpuSets | undefined): HostSource {
  const cpuTimes = cpuTimer('/');
  return {
    async read() {
      const times = cpuTimes();
      times.delete('all');
      const timesOf = (cpu: number): CpuTimes | undefined => times.get(cpu);
      if (sets) return [...sets.byHost].map(([id, cpus]) => hostOf(id, cpus.length, cpus.map(timesOf)));
      const host = hostOf(name, times.size || listCpus().length || 1, [...times.values()]);
      host.capacity.memory = totalmem();
      if (host.use) host.use.memory = totalmem() - freemem();
      return [host];
    },
  };
}

function hostOf(id: string, cores: number, cpus: (CpuTimes | undefined)[]): FoundHost {
  const host = { id, capacity: { cpu: cores } };
  const timed = cpus.filter((times): times is CpuTimes => times !== undefined && totalSeconds(times) > 0);
  if (timed.length < cores) return { ...host, cordoned: true };
  const coresOf = (field: keyof CpuTimes): number =>
    sum(timed.map((times) => (times[field] ?? 0) / totalSeconds(times)));
  const waiting = timed[0]!.queued === undefined ? undefined : coresOf('queued');
  return { ...host, use: { cpu: coresOf('busy'), steal: coresOf('stolen'), waiting } };
}

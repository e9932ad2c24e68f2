// What an agent's sources find, and the default source of hosts: its own machine, whole or divided into CPU sets.
import { cpus as listCpus, freemem, totalmem } from 'node:os';
import { checkCount, checkFlag, checkName, checkNonNegative, checkTime, invalid } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { fields, list, optional } from '../../core/shapes.js';
import { sum } from '../../core/statistics.js';
import { CpuSets } from '../cpu-sets.js';
import { checkAmounts, checkUse, type HostReport, USE_CHECKS } from '../../schedule/demand.js';
import { checkHostSpec, type HostSpec } from '../../schedule/specs.js';
import { cpuMeter, type CpuUse } from '../../usage/cpus.js';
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
  requests: optional(checkAmounts),
  pinned: optional(checkFlag),
  endsAt: optional(checkTime),
});
export const checkFoundWorkloads = list(checkFoundWorkload);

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
  const meter = cpuMeter('/');
  return {
    async read() {
      const uses = meter();
      const useOf = (cpu: number): CpuUse | undefined => uses.get(cpu);
      if (sets) return [...sets.byHost].map(([id, cpus]) => hostOf(id, cpus.length, cpus.map(useOf)));
      const host = hostOf(name, uses.size || listCpus().length || 1, [...uses.values()]);
      host.capacity.memory = totalmem();
      if (host.use) host.use.memory = totalmem() - freemem();
      return [host];
    },
  };
}

function hostOf(id: string, cores: number, uses: (CpuUse | undefined)[]): FoundHost {
  const host = { id, capacity: { cpu: cores } };
  if (uses.length === 0 || uses.includes(undefined)) return { ...host, cordoned: true };
  const total = (field: keyof CpuUse): number => sum(uses.map((use) => use![field] ?? 0));
  const waiting = uses[0]!.waiting === undefined ? undefined : total('waiting');
  return { ...host, use: { cpu: total('cpu'), steal: total('steal'), waiting } };
}

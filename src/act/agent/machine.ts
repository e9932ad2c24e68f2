// The agent's own machine as one host, or as a host for each CPU set.
import { cpus as listCpus, freemem, totalmem } from 'node:os';
import { checkName, checkObject, invalid } from '../../core/checks.js';
import { codeOf, ForerunError } from '../../core/errors.js';
import { sum } from '../../core/statistics.js';
import { cpuMeter, type CpuUse } from '../../usage/cpus.js';
import type { FoundWorkload } from '../../usage/source.js';
import { checkCpus, pinTree } from '../cpu-sets.js';
import type { Mover } from '../mover.js';
import type { FoundHost, HostSource } from './options.js';

export type CpuSets = ReadonlyMap<string, readonly number[]>;

export function checkCpuSets(given: Record<string, readonly number[]>): CpuSets {
  const sets = new Map<string, number[]>();
  for (const [id, cpus] of Object.entries(checkObject('cpuSets', given)))
    sets.set(checkName("a CPU set's name", id), checkCpus(`cpuSets.${id}`, cpus));
  const all = [...sets.values()].flat();
  if (all.length === 0) throw invalid('cpuSets', 'at least one set', given);
  const shared = all.find((cpu, index) => all.indexOf(cpu) < index);
  if (shared !== undefined)
    throw new ForerunError('INVALID_ARGUMENT', `cpuSets must have no CPU in two sets, but CPU ${shared} is`);
  return sets;
}

/** A host takes no workloads while its use is unknown, as in the first step or when a CPU of its set is offline. */
export function machineHosts(name: string, sets: CpuSets | undefined): HostSource {
  const meter = cpuMeter('/');
  const hostOf = (id: string, cores: number, uses: (CpuUse | undefined)[]): FoundHost => {
    const host = { id, capacity: { cpu: cores } };
    if (uses.length === 0 || uses.includes(undefined)) return { ...host, cordoned: true };
    const total = (field: keyof CpuUse): number => sum(uses.map((use) => use![field] ?? 0));
    const waiting = uses[0]!.waiting === undefined ? undefined : total('waiting');
    return { ...host, use: { cpu: total('cpu'), steal: total('steal'), waiting } };
  };
  const read = (): FoundHost[] => {
    const uses = meter();
    if (sets)
      return [...sets].map(([id, cpus]) =>
        hostOf(
          id,
          cpus.length,
          cpus.map((cpu) => uses.get(cpu)),
        ),
      );
    const { capacity, use, ...host } = hostOf(name, uses.size || listCpus().length || 1, [...uses.values()]);
    const memory = totalmem();
    return [
      { ...host, capacity: { ...capacity, memory }, use: use && { ...use, memory: memory - freemem() } },
    ];
  };
  return { read: async () => read() };
}

export function setHolding(sets: CpuSets, cpus: readonly number[] = []): string | undefined {
  return cpus.length > 0
    ? [...sets].find(([, set]) => cpus.every((cpu) => set.includes(cpu)))?.[0]
    : undefined;
}

/** Pins a workload's processes, as they were at its latest reading, to the destination's CPUs. */
export function pinningMover(sets: CpuSets, find: (id: string) => FoundWorkload | undefined): Mover {
  return {
    async move({ workload, to }, { signal }) {
      const { pid, pids = pid } = find(workload) ?? {};
      const cpus = sets.get(to);
      if (!cpus) throw new ForerunError('MOVE_FAILED', `${to} is not a CPU set of this machine`);
      if (pids === undefined) throw new ForerunError('MOVE_REFUSED', `${workload} has no process to pin`);
      await pinTree(pids, cpus, signal).catch((error: unknown) => {
        if (codeOf(error) !== 'NOT_FOUND') throw error;
        throw new ForerunError('MOVE_REFUSED', `The processes of ${workload} have ended`);
      });
    },
  };
}

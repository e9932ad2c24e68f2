import { hostname } from 'node:os';
import { posix } from 'node:path';
import { checkObject, invalid } from '../core/checks.js';
import { codeOf } from '../core/errors.js';
import { readText } from '../system/kernel-files.js';
import { cgroupMeter } from './cgroup.js';
import { findGroup, subfolders } from './cgroup-folders.js';
import { cpusAt } from './cpus.js';
import { checkFileRoot, type Meter, perSecond } from './sampling.js';
import type { FoundWorkload, WorkloadSource } from './source.js';

/**
 * Finds the cgroups directly under `parent` for an `Agent`: each is a workload while it has a process. `parent` is
 * named as for {@link collectCgroup}. A workload's kind is its group's name, and its id is `PARENT/NAME@HOST`.
 * @throws `NOT_FOUND` if there is no such parent.
 */
export function cgroupsUnder(parent: string, options: { fileRoot?: string } = {}): WorkloadSource {
  if (typeof parent !== 'string' || parent === '')
    throw invalid('parent', "a cgroup's name or folder", parent);
  const fileRoot = checkFileRoot(checkObject('options', options).fileRoot ?? '/');
  findGroup(parent, fileRoot);
  let meters = new Map<string, Meter>();

  const read = (host: string): FoundWorkload[] => {
    const { cpuacct, unified, cpu, memory, blkio } = findGroup(parent, fileRoot);
    const before = meters;
    meters = new Map();
    return subfolders((cpuacct ?? unified ?? cpu ?? memory ?? blkio)!).flatMap((folder) => {
      const pids = processesIn(folder);
      if (pids.length === 0) return [];
      const kind = posix.basename(folder);
      const group = posix.join(parent, kind);
      const meter = before.get(group) ?? open(group, fileRoot);
      if (!meter) return [];
      meters.set(group, meter);
      const use = before.has(group) ? meter() : undefined;
      const cpus = cpusAt(posix.join(fileRoot, `proc/${pids[0]}`));
      return {
        id: `${group}@${host}`,
        kind,
        use,
        pid: pids[0],
        pids,
        cpus,
        pinned: pids.includes(process.pid),
      };
    });
  };
  return { read: async ({ host = hostname() }: { host?: string } = {}) => read(host) };
}

/** Undefined if the group has just been removed. */
function open(group: string, fileRoot: string): Meter | undefined {
  try {
    return perSecond(cgroupMeter(group, fileRoot));
  } catch (error) {
    if (codeOf(error) === 'NOT_FOUND') return undefined;
    throw error;
  }
}

/** Of the group and those below it. A process in another PID namespace shows as 0, and is left out. */
function processesIn(folder: string): number[] {
  const own = (readText(`${folder}/cgroup.procs`)?.match(/\d+/g) ?? []).map(Number);
  return [...own.filter((pid) => pid > 0), ...subfolders(folder).flatMap(processesIn)];
}

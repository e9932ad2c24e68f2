import { hostname } from 'node:os';
import { posix } from 'node:path';
import { invalid } from '../core/checks.js';
import { codeOf } from '../core/errors.js';
import { checkOptions } from '../core/options.js';
import type { Sample } from '../core/sample.js';
import { fieldOf, increase, readText, stalledSeconds, toNumber } from '../system/kernel-files.js';
import { findGroup, type GroupFolders, identityOf, subfolders } from './cgroup-folders.js';
import { addWait, cpusAt, waitedSeconds, type Waits } from './cpus.js';
import { deviceBytes, type DeviceBytes, storageBytes } from './devices.js';
import {
  checkFileRoot,
  collect,
  type CollectOptions,
  largest,
  type Meter,
  perSecond,
  scaled,
} from './sampling.js';
import type { FoundWorkload, WorkloadSource } from './source.js';

/** Beyond this many threads, pressure and throttling alone stand for waiting, to keep a sample cheap. */
const MOST_THREADS = 1000;

/** Totals since the group was made, in seconds unless named otherwise. */
interface GroupCounters {
  identity: number | undefined;
  busy: number | undefined;
  throttled: number | undefined;
  stalled: number | undefined;
  waits: Waits;
  devices: DeviceBytes | undefined;
}

/**
 * Samples a cgroup and those below it, on version 1, version 2 or hybrid hosts, until it is removed.
 * `group` is a name as in `/proc/PID/cgroup`, such as `/system.slice/etl.service`, or its folder.
 */
export function collectCgroup(group: string, options: CollectOptions = {}): AsyncGenerator<Sample, void> {
  if (typeof group !== 'string' || group === '') throw invalid('group', "a cgroup's name or folder", group);
  return collect('collectCgroup', (fileRoot) => cgroupMeter(group, fileRoot), options);
}

export function cgroupMeter(group: string, fileRoot: string): Meter {
  const folders = findGroup(group, fileRoot);
  let last = countersOf(folders, fileRoot);
  return () => {
    const before = last;
    last = countersOf(folders, fileRoot);
    if (last.identity === undefined) return undefined;
    const memory = workingSet(folders);
    // A restarted service gets a new group of the same name, whose counters may already have passed the old ones.
    if (last.identity !== before.identity) return { memory };
    // A thread that is new here may have done its waiting in another group.
    const queued = waitedSeconds(before.waits, last.waits, () => false);
    const waited = largest(queued, increase(before.stalled, last.stalled));
    const throttled = increase(before.throttled, last.throttled);
    return {
      cpu: increase(before.busy, last.busy),
      io: storageBytes(before.devices, last.devices, fileRoot),
      memory,
      // The three overlap, so they are not added. No throttling says nothing of the run queue.
      waiting: throttled ? largest(waited, throttled) : waited,
    };
  };
}

function read(folder: string | undefined, file: string): string | undefined {
  return folder === undefined ? undefined : readText(`${folder}/${file}`);
}

function countersOf(folders: GroupFolders, fileRoot: string): GroupCounters {
  const { unified, cpu, cpuacct, blkio, memory } = folders;
  const unifiedStat = read(unified, 'cpu.stat');
  return {
    busy:
      scaled(toNumber(read(cpuacct, 'cpuacct.usage')), 1e-9) ??
      scaled(fieldOf(unifiedStat, 'usage_usec'), 1e-6),
    throttled:
      scaled(fieldOf(read(cpu, 'cpu.stat'), 'throttled_time'), 1e-9) ??
      scaled(fieldOf(unifiedStat, 'throttled_usec'), 1e-6),
    stalled: stalledSeconds(read(unified, 'cpu.pressure')),
    waits: waitsOf(folders, fileRoot),
    devices: blkio === undefined ? unifiedDevices(unified) : legacyDevices(folders),
    identity: identityOf(cpuacct ?? unified ?? cpu ?? memory ?? blkio),
  };
}

function unifiedDevices(folder: string | undefined): DeviceBytes | undefined {
  return deviceBytes(read(folder, 'io.stat'), ([device, ...counts]) => [
    device!,
    counts.reduce((total, count) => total + (/^[rw]bytes=/.test(count) ? Number(count.slice(7)) : 0), 0),
  ]);
}

function legacyDevices({ blkio, blkioTop }: GroupFolders): DeviceBytes | undefined {
  const file = 'blkio.throttle.io_service_bytes';
  const devicesIn = (folder: string | undefined): DeviceBytes | undefined =>
    deviceBytes(read(folder, `${file}_recursive`) ?? read(folder, file), ([device, kind, bytes]) =>
      kind === 'Read' || kind === 'Write' ? [device!, Number(bytes)] : undefined,
    );
  const devices = devicesIn(blkio);
  // Newer kernels count nothing on a disk until a throttle is set on it. No device at the top means unknown, not idle.
  return devices?.size === 0 && !devicesIn(blkioTop)?.size ? undefined : devices;
}

/** Memory less the file cache that is first to be dropped, as the kubelet counts it. */
function workingSet({ memory, unified }: GroupFolders): number | undefined {
  const total = toNumber(memory ? read(memory, 'memory.usage_in_bytes') : read(unified, 'memory.current'));
  const inactive = fieldOf(
    read(memory ?? unified, 'memory.stat'),
    memory ? 'total_inactive_file' : 'inactive_file',
  );
  return increase(inactive ?? 0, total);
}

function waitsOf({ cpuacct, cpu, unified }: GroupFolders, fileRoot: string): Waits {
  const legacy = cpuacct ?? cpu;
  const top = legacy ?? unified;
  const folders = top === undefined ? [] : [top];
  const threads: string[] = [];
  const waits: Waits = new Map();
  for (const folder of folders) {
    for (const thread of read(folder, legacy ? 'tasks' : 'cgroup.threads')?.match(/\d+/g) ?? [])
      threads.push(thread);
    if (threads.length > MOST_THREADS || folders.length > MOST_THREADS) return waits;
    folders.push(...subfolders(folder));
  }
  for (const thread of threads)
    addWait(waits, thread, readText(posix.join(fileRoot, `proc/${thread}/schedstat`)));
  return waits;
}

/**
 * Finds the cgroups directly under `parent` for an `Agent`: each is a workload while it has a process. `parent` is
 * named as for {@link collectCgroup}. A workload's kind is its group's name, and its id is `PARENT/NAME@HOST`.
 * @throws `NOT_FOUND` if there is no such parent.
 */
export function cgroupsUnder(parent: string, options: { fileRoot?: string } = {}): WorkloadSource {
  if (typeof parent !== 'string' || parent === '')
    throw invalid('parent', "a cgroup's name or folder", parent);
  const fileRoot = checkFileRoot(checkOptions('cgroupsUnder', options, ['fileRoot']).fileRoot ?? '/');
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

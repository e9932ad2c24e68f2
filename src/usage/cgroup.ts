import { readdirSync } from 'node:fs';
import { hostname } from 'node:os';
import { posix } from 'node:path';
import { checkPath } from '../core/checks.js';
import { attempt, ForerunError } from '../core/errors.js';
import { orDefault, readOptions } from '../core/options.js';
import type { Sample } from '../core/sample.js';
import { sum } from '../core/statistics.js';
import {
  type Cgroup,
  type CgroupFolder,
  cgroupMounts,
  findCgroup,
  identityOf,
  workingSet,
} from '../system/cgroup.js';
import { addWait, waitedSeconds, type Waits } from '../system/cpus.js';
import { cpusAt, fieldOf, increase, readText, stalledSeconds, toNumber } from '../system/kernel-files.js';
import { deviceBytes, type DeviceBytes, storageBytes } from './devices.js';
import {
  collect,
  type CollectOptions,
  largest,
  type Meter,
  perSecond,
  scaled,
  sinceLast,
} from './sampling.js';
import type { FoundWorkload, WorkloadSource } from './source.js';

/** Beyond this many threads, pressure and throttling alone stand for waiting, to keep a sample cheap. */
const MOST_THREADS = 1000;

/**
 * Samples a cgroup and those below it, on version 1, version 2 or hybrid hosts, until it is removed.
 * `group` is a name as in `/proc/PID/cgroup`, such as `/system.slice/etl.service`, or its folder.
 */
export function collectCgroup(group: string, options: CollectOptions = {}): AsyncGenerator<Sample, void> {
  checkPath('group', group);
  return collect('collectCgroup', (fileRoot) => cgroupMeter(group, fileRoot), options);
}

export function cgroupMeter(group: string, fileRoot: string): Meter {
  const { main, unified, cpu, cpuacct, blkio, memory = unified } = foldersOf(group, fileRoot);
  return sinceLast(
    // Totals since the group was made, in seconds unless named otherwise.
    () => {
      const unifiedStat = read(unified, 'cpu.stat');
      return {
        busy:
          scaled(toNumber(read(cpuacct, 'cpuacct.usage')), 1e-9) ??
          scaled(fieldOf(unifiedStat, 'usage_usec'), 1e-6),
        throttled:
          scaled(fieldOf(read(cpu, 'cpu.stat'), 'throttled_time'), 1e-9) ??
          scaled(fieldOf(unifiedStat, 'throttled_usec'), 1e-6),
        stalled: stalledSeconds(read(unified, 'cpu.pressure')),
        waits: waitsOf(cpuacct ?? cpu ?? main, fileRoot),
        devices: blkio ? legacyDevices(blkio) : unifiedDevices(unified),
        identity: identityOf(main.path),
      };
    },
    (before, now) => {
      if (now.identity === undefined) return undefined;
      const bytes = memory && workingSet(memory.path, memory.version);
      // A restarted service gets a new group of the same name, whose counters may already have passed the old ones.
      if (now.identity !== before.identity) return { memory: bytes };
      // A thread that is new here may have done its waiting in another group.
      const queued = waitedSeconds(before.waits, now.waits, false);
      const waited = largest(queued, increase(before.stalled, now.stalled));
      const throttled = increase(before.throttled, now.throttled);
      return {
        cpu: increase(before.busy, now.busy),
        io: storageBytes(before.devices, now.devices, fileRoot),
        memory: bytes,
        // The three overlap, so they are not added. No throttling says nothing of the run queue.
        waiting: throttled ? largest(waited, throttled) : waited,
      };
    },
  );
}

/** `main` is the folder that stands for the group. */
function foldersOf(group: string, fileRoot: string): Cgroup & { main: CgroupFolder } {
  const folders = findCgroup(group, fileRoot);
  const main = folders.cpuacct ?? folders.unified ?? folders.cpu ?? folders.memory ?? folders.blkio;
  if (main) return { ...folders, main };
  if (cgroupMounts(fileRoot).length === 0)
    throw new ForerunError('UNSUPPORTED', 'watching a cgroup needs Linux with cgroups mounted');
  const message = `no cgroup is named ${group}: give a name as in /proc/PID/cgroup, or its folder`;
  throw new ForerunError('NOT_FOUND', message);
}

function read(folder: CgroupFolder | undefined, file: string): string | undefined {
  return folder && readText(`${folder.path}/${file}`);
}

function unifiedDevices(folder: CgroupFolder | undefined): DeviceBytes | undefined {
  return deviceBytes(read(folder, 'io.stat'), ([device, ...counts]) => [
    device!,
    sum(counts.map((count) => (/^[rw]bytes=/.test(count) ? Number(count.slice(7)) : 0))),
  ]);
}

function legacyDevices({ path, lineage }: CgroupFolder): DeviceBytes | undefined {
  const devicesIn = (folder: string): DeviceBytes | undefined => {
    const file = `${folder}/blkio.throttle.io_service_bytes`;
    return deviceBytes(readText(`${file}_recursive`) ?? readText(file), ([device, kind, bytes]) =>
      kind === 'Read' || kind === 'Write' ? [device!, Number(bytes)] : undefined,
    );
  };
  const devices = devicesIn(path);
  // Newer kernels count nothing on a disk until a throttle is set on it. No device at the top means unknown, not idle.
  return devices?.size === 0 && !devicesIn(lineage.at(-1)!)?.size ? undefined : devices;
}

function waitsOf({ path, version }: CgroupFolder, fileRoot: string): Waits {
  const waits: Waits = new Map();
  for (const thread of membersOf(path, version === 1 ? 'tasks' : 'cgroup.threads', MOST_THREADS))
    addWait(waits, String(thread), readText(posix.join(fileRoot, `proc/${thread}/schedstat`)));
  return waits;
}

/** The ids in this file of a group and of those below it. None if there are more than `most` of them, or of groups. */
function membersOf(top: string, file: string, most = Infinity): number[] {
  const folders = [top];
  const ids: number[] = [];
  for (const folder of folders) {
    // One in another PID namespace shows as 0.
    for (const id of readText(`${folder}/${file}`)?.match(/[1-9]\d*/g) ?? []) ids.push(Number(id));
    if (ids.length > most || folders.length > most) return [];
    folders.push(...subfolders(folder));
  }
  return ids;
}

function subfolders(folder: string): string[] {
  const entries = attempt(() => readdirSync(folder, { withFileTypes: true })) ?? [];
  return entries.flatMap((entry) => (entry.isDirectory() ? `${folder}/${entry.name}` : []));
}

/**
 * Finds the cgroups directly under `parent` for an `Agent`: each is a workload while it has a process. `parent` is
 * named as for {@link collectCgroup}. A workload's kind is its group's name, and its id is `PARENT/NAME@HOST`.
 * @throws `NOT_FOUND` if there is no such parent.
 */
export function cgroupsUnder(parent: string, options: { fileRoot?: string } = {}): WorkloadSource {
  const { fileRoot } = readOptions('cgroupsUnder', options, { fileRoot: orDefault(checkPath, '/') });
  foldersOf(checkPath('parent', parent), fileRoot);
  let meters = new Map<string, Meter>();

  const read = (host: string): FoundWorkload[] => {
    const folders = subfolders(foldersOf(parent, fileRoot).main.path);
    const before = meters;
    meters = new Map();
    return folders.flatMap((folder) => {
      const pids = membersOf(folder, 'cgroup.procs');
      const [pid] = pids;
      const kind = posix.basename(folder);
      const group = posix.join(parent, kind);
      // A group that has just been removed cannot be opened.
      const meter = pid && (before.get(group) ?? attempt(() => perSecond(cgroupMeter(group, fileRoot))));
      if (!meter) return [];
      meters.set(group, meter);
      const use = before.has(group) ? meter() : undefined;
      const cpus = cpusAt(posix.join(fileRoot, `proc/${pid}`));
      return { id: `${group}@${host}`, kind, use, pid, pids, cpus, pinned: pids.includes(process.pid) };
    });
  };
  return { read: async ({ host = hostname() }: { host?: string } = {}) => read(host) };
}

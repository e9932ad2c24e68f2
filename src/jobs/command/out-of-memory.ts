// The kernel counts its out-of-memory kills for the machine and for each cgroup, and does not say whom it killed.
import { totalmem } from 'node:os';
import { readLimits } from '../../probe/limits.js';
import { type CgroupFolder, ownCgroup } from '../../system/cgroup.js';
import { fieldOf, readText } from '../../system/kernel-files.js';

/** Commands that start within this time share one reading of the counts. */
const FRESH_MS = 1000;
/** The kernel kills the largest process, so a job with less than this share of the memory was hardly its victim. */
const VICTIM_SHARE = 0.25;
const NEAR_LIMIT = 0.9;
/** A job can go on growing for about this many samples before word of it is in the store. */
const SAMPLES_AHEAD = 4;

let own: { membership?: string; group?: CgroupFolder; limit?: number } | undefined;
let latest: { at: number; machine?: number; group?: number } = { at: -Infinity };

const machineKills = (): number | undefined => fieldOf(readText('/proc/vmstat'), 'oom_kill');
const groupKills = (group?: CgroupFolder): number | undefined =>
  group &&
  fieldOf(readText(`${group.path}/memory.${group.version === 1 ? 'oom_control' : 'events'}`), 'oom_kill');

function readKills(): typeof latest {
  own ??= { membership: readText('/proc/self/cgroup'), group: ownCgroup('memory') };
  return (latest = { at: performance.now(), machine: machineKills(), group: groupKills(own.group) });
}

const usableBytes = (): number => (own!.limit ??= readLimits().memoryBytes);

/** What the container's limit leaves for a job beside this process. Undefined without a limit. */
export function containerMemory(): number | undefined {
  if (!own) readKills();
  return usableBytes() < totalmem() ? Math.max(0, usableBytes() - process.memoryUsage.rss()) : undefined;
}

/** Whether a job with this peak, which was `before` at the last sample, has filled its container or is about to. */
export function isNearLimit(peak = 0, before = peak): boolean {
  const expected = peak + SAMPLES_AHEAD * (peak - before);
  return peak > 0 && expected >= NEAR_LIMIT * (containerMemory() ?? Infinity);
}

/** Tells whether a job lost a process for lack of memory. Make it as the job starts. */
export class MemoryKills {
  readonly #before = performance.now() - latest.at < FRESH_MS ? latest : readKills();
  /** The cgroup that the job has moved itself to, as under `systemd-run --scope`, and its kills until then. */
  #moved?: { group: CgroupFolder; before: number };

  /** Call it now and then while the job runs. */
  follow(pid: number): void {
    if (this.#moved || (readText(`/proc/${pid}/cgroup`) ?? own!.membership) === own!.membership) return;
    const group = ownCgroup('memory', '/', pid);
    // A process that is ending shows in the root group.
    if (!group || group.lineage.length === 1 || group.path === own!.group?.path) return;
    this.#moved = { group, before: machineKills() === this.#before.machine ? (groupKills(group) ?? 0) : 0 };
  }

  /** For a job that has failed. Undefined where the system does not say. */
  hit(diedOfSigkill: boolean, peakMemory = diedOfSigkill ? Infinity : 0): boolean | undefined {
    const { machine, group } = readKills();
    if (machine === undefined) return undefined;
    if (machine === this.#before.machine) return false;
    if (this.#moved) {
      const kills = groupKills(this.#moved.group);
      return kills === undefined ? diedOfSigkill : kills > this.#moved.before;
    }
    if (group !== undefined && group === this.#before.group) return false;
    // Strangers may share the cgroup.
    return (diedOfSigkill && group !== undefined) || peakMemory >= VICTIM_SHARE * usableBytes();
  }
}

import { availableParallelism, freemem, totalmem } from 'node:os';
import { posix } from 'node:path';
import { parseBytes } from '../core/units.js';
import { ownCgroup, workingSet } from '../system/cgroup.js';
import { cpusAt, fieldOf, parseCpuList, readNumber, readText, toNumber } from '../system/kernel-files.js';

/** What this process may use. */
export interface Limits {
  /** The lesser of the CPUs it may run on and its quota; may be fractional. */
  cores: number;
  /** The machine's memory or the container's limit. */
  memoryBytes: number;
  /** How much more it can take just now without anything being killed or swapped. */
  freeBytes: number;
  cacheBytes: number;
  /** Differs between processes that would not measure the same thing. */
  identity: string;
}

/** Where the system does not tell. */
const ASSUMED_CACHE_BYTES = 32 * 2 ** 20;

export function readLimits(fileRoot = '/'): Limits {
  const read = (path: string): string => readText(posix.join(fileRoot, path))?.trim() ?? '';
  const allowed = cpusAt(posix.join(fileRoot, 'proc/self'));
  // The affinity can name CPUs that are not online.
  const online = read('sys/devices/system/cpu/online');
  const cpus = Math.min(
    allowed?.length ?? availableParallelism(),
    online ? parseCpuList(online).length : Infinity,
  );
  const cpu = ownCgroup('cpu', fileRoot);
  const quotas = cpu?.lineage.map((folder) => quotaOf(folder, cpu.version)) ?? [];
  const tightest = Math.min(...quotas);
  const memory = ownCgroup('memory', fileRoot);
  const groups = memory?.lineage.map((folder) => memoryOf(folder, memory.version)) ?? [];
  const meminfo = read('proc/meminfo');
  const total = 1024 * (fieldOf(meminfo, 'MemTotal') ?? totalmem() / 1024);
  // macOS counts its caches as used, so its free memory says little.
  const free = process.platform === 'darwin' ? total / 4 : freemem();
  const caches = [2, 3, 4].map(
    (index) => parseBytes(read(`sys/devices/system/cpu/cpu0/cache/index${index}/size`)) ?? 0,
  );
  return {
    cores: Math.min(cpus, tightest),
    memoryBytes: Math.min(total, ...groups.map(({ limit }) => limit)),
    freeBytes: Math.min(
      1024 * (fieldOf(meminfo, 'MemAvailable') ?? free / 1024),
      ...groups.map(({ limit, used }) => Math.max(0, limit - used)),
    ),
    cacheBytes: Math.max(...caches) || ASSUMED_CACHE_BYTES,
    identity: `${allowed?.join()} ${tightest < Infinity ? cpu?.lineage[quotas.indexOf(tightest)] : ''}`,
  };
}

function quotaOf(folder: string, version: 1 | 2): number {
  const [quota, period] =
    version === 2
      ? (readText(`${folder}/cpu.max`)?.split(' ').map(toNumber) ?? [])
      : [readNumber(`${folder}/cpu.cfs_quota_us`), readNumber(`${folder}/cpu.cfs_period_us`)];
  return quota && period && quota > 0 ? quota / period : Infinity;
}

function memoryOf(folder: string, version: 1 | 2): { limit: number; used: number } {
  // Past memory.high the whole group is throttled, so it binds as memory.max does.
  const limitFiles = version === 2 ? ['memory.max', 'memory.high'] : ['memory.limit_in_bytes'];
  const limit = Math.min(...limitFiles.map((file) => readNumber(`${folder}/${file}`) ?? Infinity));
  return { limit, used: workingSet(folder, version) ?? process.memoryUsage.rss() };
}

import { availableParallelism, freemem, totalmem } from 'node:os';
import { posix } from 'node:path';
import { ownCgroup } from '../system/cgroup.js';
import { fieldOf, readNumber, readText, toNumber } from '../system/kernel-files.js';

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
  const cpuList = /^Cpus_allowed_list:\s*(\S+)/m.exec(
    readText(posix.join(fileRoot, 'proc/self/status')) ?? '',
  )?.[1];
  // The list can name CPUs that are not online.
  const cpus = Math.min(cpuList ? countCpus(cpuList) : availableParallelism(), onlineCpus(fileRoot));
  const cpu = ownCgroup('cpu', fileRoot);
  const quotas = cpu?.lineage.map((folder) => quotaOf(folder, cpu.version)) ?? [];
  const tightest = Math.min(...quotas);
  const memory = ownCgroup('memory', fileRoot);
  const groups = memory?.lineage.map((folder) => memoryOf(folder, memory.version)) ?? [];
  const meminfo = readText(posix.join(fileRoot, 'proc/meminfo'));
  const total = 1024 * (fieldOf(meminfo, 'MemTotal') ?? totalmem() / 1024);
  // macOS counts its caches as used, so its free memory says little.
  const free = process.platform === 'darwin' ? total / 4 : freemem();
  return {
    cores: Math.min(cpus, tightest),
    memoryBytes: Math.min(total, ...groups.map(({ limit }) => limit)),
    freeBytes: Math.min(
      1024 * (fieldOf(meminfo, 'MemAvailable') ?? free / 1024),
      ...groups.map(({ limit, used }) => Math.max(0, limit - used)),
    ),
    cacheBytes: lastLevelCache(fileRoot) ?? ASSUMED_CACHE_BYTES,
    identity: `${cpuList} ${tightest < Infinity ? cpu?.lineage[quotas.indexOf(tightest)] : ''}`,
  };
}

function onlineCpus(fileRoot: string): number {
  return countCpus(readText(posix.join(fileRoot, 'sys/devices/system/cpu/online')) ?? 'unknown') || Infinity;
}

/** Counts a list such as `0-3,8`. */
function countCpus(list: string): number {
  return list.split(',').reduce((count, range) => {
    const [first, last = first] = range.split('-').map(Number) as [number, number?];
    return count + last - first + 1;
  }, 0);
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
  const current = readNumber(`${folder}/${version === 2 ? 'memory.current' : 'memory.usage_in_bytes'}`);
  const idleCache = fieldOf(
    readText(`${folder}/memory.stat`),
    version === 2 ? 'inactive_file' : 'total_inactive_file',
  );
  return { limit, used: (current ?? process.memoryUsage.rss()) - (idleCache ?? 0) };
}

function lastLevelCache(fileRoot: string): number | undefined {
  const sizes = [2, 3, 4].flatMap((index) => {
    const text = readText(posix.join(fileRoot, `sys/devices/system/cpu/cpu0/cache/index${index}/size`));
    const [, amount, unit] = /^(\d+)([KM])/.exec(text ?? '') ?? [];
    return amount ? [Number(amount) * (unit === 'M' ? 2 ** 20 : 2 ** 10)] : [];
  });
  return Math.max(0, ...sizes) || undefined;
}

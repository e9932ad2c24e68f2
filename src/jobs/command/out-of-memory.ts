// The kernel counts its out-of-memory kills for each cgroup, and does not say whom it killed.
import { totalmem } from 'node:os';
import { ownCgroup } from '../../system/cgroup.js';
import { fieldOf, readText } from '../../system/kernel-files.js';

/** Commands that start within this time share one reading of the count. */
const FRESH_MS = 1000;
/** The kernel kills the largest process, so a job with less than this share of the memory was hardly its victim. */
const VICTIM_SHARE = 0.25;

let counter: { path: string; ownGroup: boolean } | undefined;
let latest = { at: -Infinity, kills: undefined as number | undefined };

function readKills(): number | undefined {
  if (!counter) {
    const group = ownCgroup('memory');
    const path = `${group?.path}/${group?.version === 1 ? 'memory.oom_control' : 'memory.events'}`;
    const ownGroup = group !== undefined && fieldOf(readText(path), 'oom_kill') !== undefined;
    counter = { path: ownGroup ? path : '/proc/vmstat', ownGroup };
  }
  latest = { at: performance.now(), kills: fieldOf(readText(counter.path), 'oom_kill') };
  return latest.kills;
}

/** The bytes that this process's cgroup, or else the machine, may use. */
export function memoryLimit(): number {
  return Math.min(process.constrainedMemory() || Infinity, totalmem());
}

/**
 * Call it as a job starts. The function that it returns tells whether that job, having failed, lost a process for
 * lack of memory: undefined where the system does not say.
 */
export function watchMemoryKills(): (diedOfSigkill: boolean, peakMemory?: number) => boolean | undefined {
  const before = performance.now() - latest.at < FRESH_MS ? latest.kills : readKills();
  return (diedOfSigkill, peakMemory) => {
    if (before === undefined) return undefined;
    if ((readKills() ?? before) <= before) return false;
    if (diedOfSigkill && (counter!.ownGroup || peakMemory === undefined)) return true;
    return (peakMemory ?? 0) >= VICTIM_SHARE * memoryLimit();
  };
}

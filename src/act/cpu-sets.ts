import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { promisify } from 'node:util';
import { checkInteger, checkList, invalid } from '../core/checks.js';
import { codeOf, ForerunError, messageOf } from '../core/errors.js';
import { listProcesses, treeOf } from '../system/process-tree.js';
import { cpusAt } from '../usage/cpus.js';

/** A child born during a round may have inherited the old set, so rounds repeat until one finds nothing to do. */
const MOST_ROUNDS = 10;
/** The kernel's highest CPU number. */
const LAST_CPU = 8191;

/** The CPUs that this process may run on, in rising order. Needs Linux. */
export function allowedCpus(): number[] {
  const cpus = cpusAt('/proc/self');
  if (cpus) return cpus;
  throw new ForerunError('UNSUPPORTED', "CPU sets need Linux's procfs");
}

/** A checked copy, in rising order. */
export function checkCpus(name: string, cpus: readonly number[]): number[] {
  if (checkList(name, cpus).length === 0) throw invalid(name, 'at least one CPU number', cpus);
  return [...new Set(cpus.map((cpu) => checkInteger(name, cpu, 0, LAST_CPU)))].sort(
    (one, other) => one - other,
  );
}

function threadsOf(pid: number): string[] {
  try {
    return readdirSync(`/proc/${pid}/task`).map((thread) => `/proc/${pid}/task/${thread}`);
  } catch {
    return [];
  }
}

/**
 * Pins every thread of a process, or several, and their descendants to `cpus`, which must be in rising order. If that fails
 * halfway, the processes that were pinned get their earlier sets back.
 */
export async function pinTree(
  pid: number | readonly number[],
  cpus: readonly number[],
  signal?: AbortSignal,
): Promise<void> {
  const wanted = cpus.join();
  const earlier = new Map<number, number[]>();
  let failure: unknown;
  try {
    for (let round = 0; round < MOST_ROUNDS; round++) {
      const processes = listProcesses();
      if (!processes) throw new ForerunError('UNSUPPORTED', "CPU sets need Linux's procfs");
      const tree = treeOf(processes, [pid].flat()).filter(({ state }) => state !== 'Z');
      if (tree.length === 0) throw new ForerunError('NOT_FOUND', `No running process has PID ${String(pid)}`);
      const astray = tree.filter((member) =>
        threadsOf(member.pid).some((thread) => (cpusAt(thread)?.join() ?? wanted) !== wanted),
      );
      if (astray.length === 0) return;
      for (const member of astray) {
        signal?.throwIfAborted();
        const before = cpusAt(`/proc/${member.pid}`);
        if (before && !earlier.has(member.pid)) earlier.set(member.pid, before);
        // A process may end under our hands, so a failure counts only if it is still astray after the last round.
        failure = (await taskset(member.pid, cpus)) ?? failure;
      }
    }
    const why = failure
      ? messageOf(failure).trim()
      : 'its cpuset lacks some of them, or it sets its own affinity';
    throw new ForerunError(
      'MOVE_FAILED',
      `Process ${String(pid)} could not be pinned to CPUs ${wanted}: ${why}`,
      {
        cause: failure,
      },
    );
  } catch (error) {
    for (const [member, before] of earlier) await taskset(member, before);
    throw error;
  }
}

/** Node has no call for sched_setaffinity. Returns the error, if any. */
async function taskset(pid: number, cpus: readonly number[]): Promise<unknown> {
  try {
    await promisify(execFile)('taskset', ['-a', '-c', '-p', cpus.join(), String(pid)]);
    return undefined;
  } catch (error) {
    if (codeOf(error) !== 'ENOENT') return error;
    throw new ForerunError('UNSUPPORTED', 'CPU sets need the taskset command: install util-linux', {
      cause: error,
    });
  }
}

import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { checkInteger, checkName } from '../core/checks.js';
import { codeOf, ForerunError, messageOf } from '../core/errors.js';
import { checkOptions, signalOf } from '../core/options.js';
import { integer, list, fullRecord, where } from '../core/shapes.js';
import { type Move, moveRefusal } from '../schedule/decision.js';
import type { HostSpec } from '../schedule/specs.js';
import { listProcesses, readProcessStat, treeOf } from '../system/process-tree.js';
import { cpusAt, listIds } from '../system/kernel-files.js';
import type { Mover } from './mover.js';

/** Settings of a {@link CpuSetMover}. */
export interface CpuSetMoverOptions {
  /** The CPU numbers of each host. Default: `cpu0`, `cpu1` and so on, for each CPU that this process may use. */
  hosts?: Record<string, readonly number[]>;
}

/**
 * Treats sets of this machine's CPUs as hosts, and moves process trees between them. Such a move changes only
 * who competes for a CPU: disks and memory stay shared. Needs Linux and `taskset`.
 */
export class CpuSetMover implements Mover {
  readonly #sets: CpuSets;
  readonly #roots = new Map<string, { pid: number; startTicks: number }>();

  constructor(options: CpuSetMoverOptions = {}) {
    checkOptions('CpuSetMover', options, ['hosts']);
    const { hosts = Object.fromEntries(allowedCpus().map((cpu) => [`cpu${cpu}`, [cpu]])) } = options;
    this.#sets = new CpuSets('hosts', hosts);
  }

  /** The sets, for `Scheduler.setHost`. */
  hosts(): HostSpec[] {
    return this.#sets.hosts();
  }

  /** Takes charge of a process and its descendants under the name `workload`, and pins them to `host`. */
  async attach(
    workload: string,
    pid: number,
    host: string,
    options: { signal?: AbortSignal } = {},
  ): Promise<void> {
    checkName('workload', workload);
    const stat = readProcessStat(checkInteger('pid', pid, 1));
    await pinTree([pid], this.#sets.cpusOf(host), signalOf('attach', options));
    if (stat) this.#roots.set(workload, { pid, startTicks: stat.startTicks });
  }

  /** Forgets a workload. Its processes stay pinned where they are. */
  detach(workload: string): void {
    this.#roots.delete(workload);
  }

  /** A workload that has ended, or is not attached, is refused. A PID that was reused is never touched. */
  async move(move: Move, options: { signal?: AbortSignal } = {}): Promise<void> {
    const cpus = this.#sets.cpusOf(move.to);
    const root = this.#roots.get(move.workload);
    if (!root) throw moveRefusal(move, 'it is not attached to a process');
    const isSame = readProcessStat(root.pid)?.startTicks === root.startTicks;
    await pinWorkload(move, cpus, isSame ? [root.pid] : [], signalOf('move', options));
  }
}

/** A child born during a round may have inherited the old set, so rounds repeat until one finds nothing to do. */
const MOST_ROUNDS = 10;
/** The kernel's highest CPU number. */
const LAST_CPU = 8191;
const checkCpus = where(list(integer(0, LAST_CPU)), 'at least one CPU number', ({ length }) => length > 0);

/** The CPUs that this process may run on, in rising order. Needs Linux. */
export function allowedCpus(): number[] {
  const cpus = cpusAt('/proc/self');
  if (cpus) return cpus;
  throw new ForerunError('UNSUPPORTED', "CPU sets need Linux's procfs");
}

/** Sets of one machine's CPUs that stand for hosts. */
export class CpuSets {
  /** Each set's CPU numbers, in rising order. */
  readonly byHost = new Map<string, number[]>();

  /** `name` is that of the option which gave them. */
  constructor(name: string, given: unknown) {
    for (const [id, cpus] of Object.entries(fullRecord(checkCpus)(name, given))) {
      const rising = [...new Set(cpus)].sort((one, other) => one - other);
      this.byHost.set(checkName("a CPU set's name", id), rising);
    }
  }

  hosts(): HostSpec[] {
    return [...this.byHost].map(([id, cpus]) => ({ id, capacity: { cpu: cpus.length } }));
  }

  cpusOf(host: string): number[] {
    const cpus = this.byHost.get(host);
    if (cpus) return cpus;
    throw new ForerunError('NOT_FOUND', `No CPU set is named ${JSON.stringify(host)}`);
  }

  /** The set that has all of these CPUs, if there are any. */
  holding(cpus: readonly number[] = []): string | undefined {
    return [...this.byHost].find(([, set]) => cpus.length > 0 && cpus.every((cpu) => set.includes(cpu)))?.[0];
  }
}

/** Moves a workload by pinning the process trees with these roots. */
export async function pinWorkload(
  move: Move,
  cpus: readonly number[],
  pids: readonly number[],
  signal?: AbortSignal,
): Promise<void> {
  await pinTree(pids, cpus, signal).catch((error: unknown) => {
    throw codeOf(error) === 'NOT_FOUND' ? moveRefusal(move, 'its processes have ended') : error;
  });
}

/**
 * Pins every thread of some processes and their descendants to `cpus`, which must be in rising order. If that fails
 * halfway, the processes that were pinned get their earlier sets back.
 */
export async function pinTree(
  pids: readonly number[],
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
      const tree = treeOf(processes, [...pids]).filter(({ state }) => state !== 'Z');
      if (tree.length === 0) throw new ForerunError('NOT_FOUND', `No running process has PID ${pids.join()}`);
      const astray = tree.filter(({ pid }) =>
        listIds(`/proc/${pid}/task`)?.some(
          (id) => (cpusAt(`/proc/${pid}/task/${id}`)?.join() ?? wanted) !== wanted,
        ),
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
    const message = `Process ${pids.join()} could not be pinned to CPUs ${wanted}: ${why}`;
    throw new ForerunError('MOVE_FAILED', message, { cause: failure });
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

import { checkInteger, checkName, checkObject } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import type { Move } from '../schedule/decision.js';
import type { HostSpec } from '../schedule/specs.js';
import { readProcessStat } from '../system/process-tree.js';
import { allowedCpus, checkCpus, pinTree } from './cpu-sets.js';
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
  readonly #hosts = new Map<string, number[]>();
  readonly #roots = new Map<string, { pid: number; startTicks: number }>();

  constructor(options: CpuSetMoverOptions = {}) {
    const { hosts = Object.fromEntries(allowedCpus().map((cpu) => [`cpu${cpu}`, [cpu]])) } = checkObject(
      'options',
      options,
    );
    for (const [id, cpus] of Object.entries(checkObject('hosts', hosts))) {
      this.#hosts.set(checkName('a host', id), checkCpus(`hosts.${id}`, cpus));
    }
  }

  /** The sets, for `Scheduler.setHost`. */
  hosts(): HostSpec[] {
    return [...this.#hosts].map(([id, cpus]) => ({ id, capacity: { cpu: cpus.length } }));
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
    await pinTree(pid, this.#cpusOf(host), options.signal);
    if (stat) this.#roots.set(workload, { pid, startTicks: stat.startTicks });
  }

  /** Forgets a workload. Its processes stay pinned where they are. */
  detach(workload: string): void {
    this.#roots.delete(workload);
  }

  /** A workload that has ended, or is not attached, is refused. A PID that was reused is never touched. */
  async move({ workload, to }: Move, options: { signal?: AbortSignal } = {}): Promise<void> {
    const cpus = this.#cpusOf(to);
    const root = this.#roots.get(workload);
    if (!root) throw new ForerunError('MOVE_REFUSED', `${workload} is not attached to a process`);
    const ended = (): boolean => {
      const stat = readProcessStat(root.pid);
      return stat?.startTicks !== root.startTicks || stat.state === 'Z';
    };
    try {
      if (!ended()) return await pinTree(root.pid, cpus, options.signal);
    } catch (error) {
      if (!ended()) throw error;
    }
    throw new ForerunError('MOVE_REFUSED', `The process of ${workload} has ended`);
  }

  #cpusOf(host: string): number[] {
    const cpus = this.#hosts.get(host);
    if (cpus) return cpus;
    throw new ForerunError('NOT_FOUND', `No CPU set is named ${JSON.stringify(host)}`);
  }
}

import { CpuSets } from '../../act/cpu-sets.js';
import { moveFailure, type Mover } from '../../act/mover.js';
import { checkName, checkObject } from '../../core/checks.js';
import { checkOptions, signalOf } from '../../core/options.js';
import { type Move, moveRefusal } from '../../schedule/decision.js';
import type { HostSpec } from '../../schedule/specs.js';
import { parseCpuList } from '../../system/kernel-files.js';
import { type LibvirtOptions, Virsh } from './virsh.js';

/** Settings of a {@link VcpuPinMover}. */
export interface VcpuPinMoverOptions extends LibvirtOptions {
  /** The CPU numbers of each host, on the daemon's machine. */
  hosts: Record<string, readonly number[]>;
}

/** Where a domain's threads may run: those of each vCPU, and QEMU's own. */
interface Pinning {
  vcpus: number[][];
  emulator: number[];
}

/**
 * Treats sets of one machine's CPUs as hosts, and moves a libvirt domain by pinning its vCPUs and emulator threads.
 * The domain's definition is not changed, so the pinning lasts until it stops. Workloads are the names of domains.
 */
export class VcpuPinMover implements Mover {
  readonly #virsh: Virsh;
  readonly #sets: CpuSets;

  constructor(options: VcpuPinMoverOptions) {
    this.#virsh = new Virsh(checkOptions('VcpuPinMover', options, ['uri', 'timeoutSeconds', 'hosts']));
    this.#sets = new CpuSets('hosts', options.hosts);
  }

  /** The sets, for `Scheduler.setHost`. */
  hosts(): HostSpec[] {
    return this.#sets.hosts();
  }

  /** A domain that is not active is refused. If only some threads can be pinned, all get their earlier CPUs back. */
  async move(move: Move, options: { signal?: AbortSignal } = {}): Promise<void> {
    const signal = signalOf('move', options);
    const workload = checkName('workload', checkObject('the move', move).workload);
    const cpus = this.#sets.cpusOf(move.to);
    const notActive = moveRefusal(move, 'no active domain has that name');
    const uuid = (await this.#virsh.domains(signal)).find(({ name }) => name === workload)?.uuid;
    const before = uuid && (await this.#pinningOf(uuid, signal));
    if (!before) throw notActive;

    // From here on the signal is not heeded, since stopping would leave the domain half pinned.
    const errors = await this.#pin(uuid, { vcpus: before.vcpus.map(() => cpus), emulator: cpus });
    if (errors === '') return;
    const after = await this.#pinningOf(uuid);
    if (!after) throw notActive;
    // A transport such as SSH may print warnings although every command succeeded.
    if ([...after.vcpus, after.emulator].every((pinned) => pinned.join() === cpus.join())) return;
    await this.#pin(uuid, before);
    throw moveFailure(move, `it could not be pinned to CPUs ${cpus.join()}: ${errors}`);
  }

  async #pinningOf(uuid: string, signal?: AbortSignal): Promise<Pinning | undefined> {
    const vcpus = (await this.#virsh.vcpuPins([uuid], signal)).get(uuid);
    const { stdout } = await this.#virsh.runAll([`emulatorpin ${uuid} --live`], signal);
    const emulator = /\d[\d,-]*/.exec(stdout)?.[0];
    return vcpus && emulator ? { vcpus, emulator: parseCpuList(emulator) } : undefined;
  }

  /** Gives what `virsh` complained of. */
  async #pin(uuid: string, { vcpus, emulator }: Pinning): Promise<string> {
    const { errors } = await this.#virsh.runAll([
      ...vcpus.map((cpus, vcpu) => `vcpupin ${uuid} ${vcpu} ${cpus.join()} --live`),
      `emulatorpin ${uuid} ${emulator.join()} --live`,
    ]);
    return errors;
  }
}

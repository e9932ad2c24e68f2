import { checkName, checkSignal } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import type { Sample } from '../../core/sample.js';
import { increase } from '../../system/kernel-files.js';
import { checkStep, type CollectOptions, samples, scaled } from '../../usage/sampling.js';
import type { FoundWorkload, WorkloadSource } from '../../usage/source.js';
import { type ActiveDomain, type LibvirtOptions, Virsh } from './virsh.js';

/** Options of {@link collectDomain}. */
export interface CollectDomainOptions extends LibvirtOptions, Omit<CollectOptions, 'fileRoot'> {}

interface Reading extends ActiveDomain {
  stats: DomainStats;
  /** On the clock of `performance.now`. */
  readAt: number;
}

/** Of libvirt's `virDomainState`. */
const STATE = { running: 1, paused: 3 };
/** Of `virDomainPausedReason`: being migrated, and starting up. */
const ARRIVING = [2, 11];

/** Finds a daemon's active domains for an `Agent`. A workload's id is the domain's name. */
export function libvirtDomains(options: LibvirtOptions): WorkloadSource {
  const virsh = new Virsh(checkOptions('libvirtDomains', options, ['uri', 'timeoutSeconds']));
  let last = new Map<string, Reading>();
  return {
    async read({ signal }: { signal?: AbortSignal } = {}) {
      const domains = await virsh.domains(checkSignal(signal));
      const pins = await virsh.vcpuPins(
        domains.map(({ uuid }) => uuid),
        signal,
      );
      // During a migration the domain is active on both hosts. It belongs to the one where it has been running.
      const readings = (await readStats(virsh, domains, [], signal)).filter(
        (reading) => !isArriving(reading) || last.get(reading.uuid)?.id === reading.id,
      );
      const before = last;
      last = new Map(readings.map((reading) => [reading.uuid, reading]));
      return readings.map((reading) => workloadOf(reading, before.get(reading.uuid), pins.get(reading.uuid)));
    },
  };
}

/**
 * Samples a domain until it stops or leaves the host. `cpu` and `memory` are those of its whole process on the host,
 * `io` is the guest's disk traffic, and `waiting` is the time that its vCPUs spent in the host's run queue.
 */
export function collectDomain(name: string, options: CollectDomainOptions): AsyncGenerator<Sample, void> {
  checkName('name', name);
  const virsh = new Virsh(
    checkOptions('collectDomain', options, ['uri', 'timeoutSeconds', 'stepSeconds', 'signal']),
  );
  const signal = checkSignal(options.signal);
  const find = async (): Promise<ActiveDomain | undefined> =>
    (await virsh.domains(signal)).find((domain) => domain.name === name);
  const read = async (): Promise<Reading | undefined> => {
    const domain = await find();
    try {
      return domain && (await readStats(virsh, [domain], [domain.uuid], signal))[0];
    } catch (error) {
      // It may have gone between the two calls.
      if (await find()) throw error;
      return undefined;
    }
  };
  const open = async (): Promise<() => Promise<FoundWorkload['use']>> => {
    let last = await read();
    if (!last) throw new ForerunError('NOT_FOUND', `No active domain is named ${JSON.stringify(name)}`);
    return async () => {
      const before = last;
      last = await read();
      return last && (useSince(before, last) ?? {});
    };
  };
  return samples(open, checkStep(options.stepSeconds ?? 3), signal);
}

/** With no `uuids`, libvirt is asked about every active domain at once. */
async function readStats(
  virsh: Virsh,
  domains: readonly ActiveDomain[],
  uuids: readonly string[],
  signal: AbortSignal | undefined,
): Promise<Reading[]> {
  const found = parseDomainStats(
    await virsh.run([...DOMSTATS, ...(uuids.length > 0 ? uuids : ['--list-active'])], signal),
  );
  const readAt = performance.now();
  return domains.flatMap((domain) => {
    const stats = found.get(domain.name);
    return stats ? [{ ...domain, stats, readAt }] : [];
  });
}

function isArriving({ stats }: Reading): boolean {
  return stats.get('state.state') === STATE.paused && ARRIVING.includes(stats.get('state.reason')!);
}

/** A restarted domain counts from zero again, and may already have passed its old counts. */
function useSince(before: Reading | undefined, now: Reading): FoundWorkload['use'] {
  return before?.id === now.id
    ? useBetween(before.stats, now.stats, (now.readAt - before.readAt) / 1000)
    : undefined;
}

function workloadOf(now: Reading, before: Reading | undefined, pins: number[][] | undefined): FoundWorkload {
  return {
    id: now.name,
    use: useSince(before, now),
    cpus: pins && [...new Set(pins.flat())].sort((one, other) => one - other),
    requests: { memory: scaled(now.stats.get('balloon.current'), BYTES_PER_KIB) },
    pinned: now.stats.get('state.state') !== STATE.running,
  };
}

/** A domain's numbers from `virsh domstats`, under libvirt's names. */
export type DomainStats = Map<string, number>;

/** `--nowait` leaves out the disks of a domain that is busy with another job, where waiting would hold up every domain. */
const DOMSTATS = ['domstats', '--nowait', '--state', '--cpu-total', '--balloon', '--vcpu', '--block'];

const SECONDS_PER_NANOSECOND = 1e-9;
const BYTES_PER_KIB = 1024;

/** Each domain's numbers, by its name. A disk's go under its own name, since its position changes when another is detached. */
export function parseDomainStats(text: string): Map<string, DomainStats> {
  const domains = new Map<string, DomainStats>();
  let stats: DomainStats | undefined;
  let disk = '';
  for (const line of text.split('\n')) {
    const [, key = '', value = ''] = /^ {2}([\w.-]+)=(.*)$/.exec(line) ?? [];
    const name = /^Domain: '(.+)'$/s.exec(line)?.[1];
    if (name !== undefined) domains.set(name, (stats = new Map<string, number>()));
    else if (/^block\.\d+\.name$/.test(key)) disk = value;
    else if (/^\d+$/.test(value))
      stats?.set(
        key.replace(/^block\.\d+/, () => `block.${disk}`),
        Number(value),
      );
  }
  return domains;
}

/** The rates of use between two readings of a domain that was not restarted in between. */
export function useBetween(before: DomainStats, after: DomainStats, seconds: number): Omit<Sample, 'time'> {
  const rate = (pattern: RegExp): number | undefined => {
    const rises = keysOf(after, pattern).flatMap((key) => increase(before.get(key), after.get(key)) ?? []);
    return rises.length > 0 ? rises.reduce((sum, rise) => sum + rise) / seconds : undefined;
  };
  const delay = /^vcpu\.\d+\.delay$/;
  // Where the kernel keeps no count of run-queue delay, libvirt reports zeros.
  const delayIsKept = keysOf(after, delay).some((key) => after.get(key)! > 0);
  const use = {
    cpu: scaled(rate(/^cpu\.time$/), SECONDS_PER_NANOSECOND),
    io: after.get('block.count') === 0 ? 0 : rate(/^block\..+\.(rd|wr)\.bytes$/),
    memory: scaled(after.get('balloon.rss'), BYTES_PER_KIB),
    waiting: delayIsKept ? scaled(rate(delay), SECONDS_PER_NANOSECOND) : undefined,
  };
  return Object.fromEntries(Object.entries(use).filter(([, amount]) => amount !== undefined));
}

function keysOf(stats: DomainStats, pattern: RegExp): string[] {
  return [...stats.keys()].filter((key) => pattern.test(key));
}

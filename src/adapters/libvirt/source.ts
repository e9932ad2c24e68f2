import { checkName, checkObject, checkSignal } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import type { Sample } from '../../core/sample.js';
import { type ActiveDomain, type LibvirtOptions, Virsh } from './virsh.js';
import { BYTES_PER_KIB, type DomainStats, DOMSTATS, parseDomainStats, useBetween } from './stats.js';
import { collect, type CollectOptions, scaled } from '../../usage/sampling.js';
import type { FoundWorkload, WorkloadSource } from '../../usage/source.js';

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
  const virsh = new Virsh(checkObject('options', options));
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
  const virsh = new Virsh(checkObject('options', options));
  const { stepSeconds, signal } = options;
  // An empty meter gives only the times of the steps: a real one cannot wait for libvirt.
  const steps = collect(() => () => ({}), { stepSeconds, signal: checkSignal(signal) });
  return samplesOf(virsh, name, steps, signal);
}

async function* samplesOf(
  virsh: Virsh,
  name: string,
  steps: AsyncIterable<Sample>,
  signal: AbortSignal | undefined,
): AsyncGenerator<Sample, void> {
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
  let before = await read();
  if (!before) throw new ForerunError('NOT_FOUND', `No active domain is named ${JSON.stringify(name)}`);
  for await (const { time } of steps) {
    const now = await read();
    if (!now) return;
    const use = useSince(before, now);
    before = now;
    if (use) yield { time, ...use };
  }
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

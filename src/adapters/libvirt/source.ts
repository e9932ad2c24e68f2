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

/** A domain's numbers from `virsh domstats`, under libvirt's names. */
type DomainStats = Map<string, number>;

/** `--nowait` leaves out the disks of a domain that is busy with another job, where waiting would hold up every domain. */
const DOMSTATS = ['domstats', '--nowait', '--state', '--cpu-total', '--balloon', '--vcpu', '--block'];
const SECONDS_PER_NANOSECOND = 1e-9;
const BYTES_PER_KIB = 1024;
/** Of libvirt's `virDomainState`. */
const STATE = { running: 1, paused: 3 };
/** Of `virDomainPausedReason`: being migrated, and starting up. */
const ARRIVING = [2, 11];

/** Finds a daemon's active domains for an `Agent`. A workload's id is the domain's name. */
export function libvirtDomains(options: LibvirtOptions): WorkloadSource {
  const read = domainReader(new Virsh(checkOptions('libvirtDomains', options, ['uri', 'timeoutSeconds'])));
  return { read: ({ signal }: { signal?: AbortSignal } = {}) => read(signal) };
}

/**
 * Samples a domain until it stops or leaves the host. `cpu` and `memory` are those of its whole process on the host,
 * `io` is the guest's disk traffic, and `waiting` is the time that its vCPUs spent in the host's run queue.
 */
export function collectDomain(name: string, options: CollectDomainOptions): AsyncGenerator<Sample, void> {
  checkName('name', name);
  checkOptions('collectDomain', options, ['uri', 'timeoutSeconds', 'stepSeconds', 'signal']);
  const read = domainReader(new Virsh(options), name);
  const signal = checkSignal(options.signal);
  const open = async (): Promise<() => Promise<FoundWorkload['use']>> => {
    if ((await read(signal)).length === 0)
      throw new ForerunError('NOT_FOUND', `No active domain is named ${JSON.stringify(name)}`);
    return async () => (await read(signal)).map(({ use = {} }) => use)[0];
  };
  return samples(open, checkStep(options.stepSeconds ?? 3), signal);
}

/** A function that gives the active domains, or the one of this name, with their use since it was last called. */
function domainReader(virsh: Virsh, only?: string): (signal?: AbortSignal) => Promise<FoundWorkload[]> {
  // By UUID and id, since a restarted domain counts from zero and may have passed its old counts.
  let last = { stats: new Map<string, DomainStats>(), readAt: 0 };
  return async (signal) => {
    const find = async (): Promise<ActiveDomain[]> =>
      (await virsh.domains(signal)).filter(({ name }) => name === (only ?? name));
    const domains = await find();
    if (domains.length === 0) return [];
    const uuids = domains.map(({ uuid }) => uuid);
    const pins = only === undefined ? await virsh.vcpuPins(uuids, signal) : undefined;
    const { stdout } = await virsh
      .run([...DOMSTATS, only === undefined ? '--list-active' : uuids[0]!], signal)
      .catch(async (error: unknown) => {
        // It may have gone between the two calls.
        if ((await find()).length > 0) throw error;
        return { stdout: '' };
      });
    const byName = parseDomainStats(stdout);
    const before = last;
    last = { stats: new Map(), readAt: performance.now() };
    return domains.flatMap(({ id, uuid, name }) => {
      const stats = byName.get(name);
      const earlier = before.stats.get(`${uuid} ${id}`);
      const state = stats?.get('state.state');
      // During a migration the domain is active on both hosts. It belongs to the one where it has been running.
      if (!stats || (!earlier && state === STATE.paused && ARRIVING.includes(stats.get('state.reason')!)))
        return [];
      last.stats.set(`${uuid} ${id}`, stats);
      const cpus = pins?.get(uuid)?.flat();
      return {
        id: name,
        use: earlier && useBetween(earlier, stats, (last.readAt - before.readAt) / 1000),
        cpus: cpus && [...new Set(cpus)].sort((one, other) => one - other),
        requests: { memory: scaled(stats.get('balloon.current'), BYTES_PER_KIB) },
        pinned: state !== STATE.running,
      };
    });
  };
}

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
        key.replace(/(?<=^block\.)\d+/, () => disk),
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

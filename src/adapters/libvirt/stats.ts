import type { Sample } from '../../core/sample.js';
import { increase } from '../../system/kernel-files.js';
import { scaled } from '../../usage/sampling.js';

/** A domain's numbers from `virsh domstats`, under libvirt's names. */
export type DomainStats = Map<string, number>;

/** `--nowait` leaves out the disks of a domain that is busy with another job, where waiting would hold up every domain. */
export const DOMSTATS = ['domstats', '--nowait', '--state', '--cpu-total', '--balloon', '--vcpu', '--block'];

const SECONDS_PER_NANOSECOND = 1e-9;
export const BYTES_PER_KIB = 1024;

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

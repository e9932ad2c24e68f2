import { ForerunError } from '../../core/errors.js';
import { Random } from '../../core/random.js';
import { RecentMap } from '../../core/recent-map.js';
import type { Conditions } from '../../core/run.js';
import { HostSpeeds } from '../../model/speed/host-speeds.js';
import { Host } from './host.js';
import type { DispatchHost } from './task.js';

/** In a large fleet a task weighs so many hosts drawn at random, and those that its job was last sent to. */
const SAMPLED_HOSTS = 16;
const FAVOURITE_HOSTS = 8;

interface Summary {
  /** Those that have slots. */
  hosts: Host[];
  slots: number;
  mostMemory: number;
  /** These two are of the hosts whose memory is limited, and 0 if there are none. */
  largestLimit: number;
  memoryPerSlot: number;
}

/** The hosts that tasks can be sent to. */
export class Fleet {
  readonly speeds = new HostSpeeds();
  readonly byId = new Map<string, Host>();
  /** Those with a free slot. */
  readonly open = new Set<Host>();
  /** Removed hosts on which tasks still run. */
  readonly #draining = new Map<string, Host>();
  readonly #favourites = new RecentMap<string, RecentMap<Host, true>>(1000);
  readonly #random = new Random(1);
  #summary?: Summary;

  get summary(): Summary {
    if (this.#summary) return this.#summary;
    const hosts = [...this.byId.values()].filter(({ slots }) => slots > 0);
    const limited = hosts.filter(({ memory }) => memory < Infinity);
    const total = (some: Host[], key: 'slots' | 'memory'): number =>
      some.reduce((all, host) => all + host[key], 0);
    return (this.#summary = {
      hosts,
      slots: total(hosts, 'slots'),
      // A host with no slots is paused, and its tasks can wait for it.
      mostMemory: [...this.byId.values()].reduce((most, host) => Math.max(most, host.memory), 0) || Infinity,
      largestLimit: limited.reduce((most, host) => Math.max(most, host.memory), 0),
      memoryPerSlot: total(limited, 'memory') / (total(limited, 'slots') || 1),
    });
  }

  get(id: string): Host {
    const host = this.byId.get(id);
    if (host) return host;
    throw new ForerunError('NOT_FOUND', `No host has the id "${String(id)}"`);
  }

  set(given: DispatchHost): void {
    const host = this.byId.get(given.id) ?? this.#draining.get(given.id) ?? new Host(given.id);
    this.#draining.delete(host.id);
    host.resize(given);
    this.byId.set(host.id, host);
    this.#summary = undefined;
    this.noteChange(host);
  }

  remove(id: string): void {
    const host = this.get(id);
    this.#draining.set(id, host);
    host.slots = 0;
    this.byId.delete(host.id);
    this.#summary = undefined;
    this.noteChange(host);
  }

  report(id: string, { probe, signals }: Conditions, time: number): void {
    this.get(id).reading = { probe, signals, time };
    this.speeds.noteProbe(id, probe, time);
  }

  noteChange(host: Host): void {
    if (host.runs.size < host.slots) this.open.add(host);
    else this.open.delete(host);
    if (host.runs.size === 0) this.#draining.delete(host.id);
  }

  noteChoice(job: string, host: Host): void {
    if (this.byId.size > SAMPLED_HOSTS)
      this.#favourites.touch(job, () => new RecentMap(FAVOURITE_HOSTS)).set(host, true);
  }

  /**
   * The fit hosts worth weighing for a job: all of a few, or else a sample (the power of d choices, with memory). All
   * are tested only if most of a first draw are unfit.
   */
  sample(hosts: Host[], job: string, isFit: (host: Host) => boolean): Host[] {
    if (hosts.length <= SAMPLED_HOSTS + FAVOURITE_HOSTS) return hosts.filter(isFit);
    const drawn = Array.from(
      { length: SAMPLED_HOSTS },
      () => hosts[this.#random.below(hosts.length)]!,
    ).filter(isFit);
    if (drawn.length < SAMPLED_HOSTS / 2) return this.sample(hosts.filter(isFit), job, isFit);
    return [...new Set([...(this.#favourites.get(job)?.keys() ?? []), ...drawn])].filter(isFit);
  }
}

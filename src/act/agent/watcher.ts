import { readRunning } from '../../jobs/running.js';
import type { FoundWorkload } from '../../usage/source.js';
import type { Bulletin } from './bulletin.js';
import { Finder } from './finder.js';
import type { Forecaster } from './forecaster.js';
import { HostWatch } from './host-watch.js';
import { endOf } from './job-ends.js';
import type { AgentSettings } from './options.js';
import type { AgentStep } from './step.js';
import { WorkloadWatch } from './workload-watch.js';

/** One step's measurements: as the step shows them, and as the group is told them. */
export interface Survey {
  seen: Pick<AgentStep, 'time' | 'hosts' | 'workloads'>;
  news: Pick<Bulletin, 'time' | 'hosts' | 'workloads'>;
}

/** The part of an agent that looks at its own machine: it finds, samples, forecasts and records. */
export class Watcher {
  readonly #settings: AgentSettings;
  readonly #forecaster: Forecaster | undefined;
  readonly #finder: Finder;
  readonly #workloads = new Map<string, WorkloadWatch>();
  readonly #closing = new Set<Promise<void>>();
  #hosts = new Map<string, HostWatch>();
  #time = -Infinity;

  constructor(settings: AgentSettings, forecaster: Forecaster | undefined) {
    this.#settings = settings;
    this.#forecaster = forecaster;
    this.#finder = new Finder(settings);
  }

  /** As it was at the latest reading. */
  find(id: string): FoundWorkload | undefined {
    return this.#finder.workloads.get(id);
  }

  async survey(signal: AbortSignal): Promise<Survey> {
    await this.#finder.read(signal);
    const time = (this.#time = Math.max(this.#time, this.#settings.now()));
    const found = [...this.#finder.workloads.values()];
    const { seen, news }: Survey = {
      seen: { time, hosts: [], workloads: [] },
      news: { time, hosts: [], workloads: [] },
    };

    for (const id of this.#workloads.keys()) if (!this.find(id)) this.#drop(id);
    for (const workload of found) {
      const { id, host, requests, pinned, endsAt } = workload;
      const watch = this.#workloads.get(id) ?? new WorkloadWatch(workload, this.#settings, this.#forecaster);
      this.#workloads.set(id, watch);
      seen.workloads.push(watch.take(workload, time));
      if (host !== undefined)
        news.workloads.push({
          spec: { id, kind: watch.kind, requests, pinned, endsAt },
          host,
          outlook: watch.outlook,
        });
    }
    const before = this.#hosts;
    this.#hosts = new Map();
    for (const host of this.#finder.hosts) {
      const watch = before.get(host.id) ?? new HostWatch(host.id, this.#forecaster);
      this.#hosts.set(host.id, watch);
      news.hosts.push(watch.take(host, found, time));
      seen.hosts.push({ id: host.id, capacity: host.capacity, unregistered: watch.unregistered });
    }
    this.#forecaster?.keep(
      new Set([...this.#workloads.values(), ...this.#hosts.values()].map(({ kind }) => kind)),
    );
    return { seen, news };
  }

  /** Adds what launchers have put in the store: when their jobs should end, and their hosts' probe readings. */
  async addLaunchersNews({ time, hosts, workloads }: Survey['news'], signal: AbortSignal): Promise<void> {
    const { store, host, scheduler } = this.#settings;
    if (!store) return;
    const [running, readings] = await Promise.all([
      readRunning(store, signal),
      store.learning.readReadings(
        time - 1000 * scheduler.staleSeconds,
        hosts.length === 1 ? hosts[0]!.spec.id : undefined,
        { signal },
      ),
    ]);
    const here = running.filter((run) => run.host === host);
    for (const { spec } of workloads) spec.endsAt ??= endOf(this.find(spec.id)?.pid, here, time);
    for (const { spec, reports } of hosts)
      reports.push(...readings.filter((reading) => reading.host === spec.id));
  }

  /** Waits for the samples that are still being stored. */
  async close(): Promise<void> {
    for (const id of this.#workloads.keys()) this.#drop(id);
    await Promise.all(this.#closing);
  }

  #drop(id: string): void {
    const closing = this.#workloads
      .get(id)!
      .close()
      .finally(() => this.#closing.delete(closing));
    this.#closing.add(closing);
    this.#workloads.delete(id);
  }
}

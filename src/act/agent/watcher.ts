import { readRunning, type RunningRun } from '../../jobs/running.js';
import type { Outlook } from '../../schedule/demand.js';
import { Monitor } from '../../schedule/monitor.js';
import { readProcessStat } from '../../system/process-tree.js';
import { Recorder } from '../../usage/recorder.js';
import type { FoundWorkload } from '../../usage/source.js';
import type { Bulletin } from './bulletin.js';
import { Finder } from './finder.js';
import type { Forecaster } from './forecaster.js';
import { HostWatch } from './host-watch.js';
import { type AgentSettings, SILENT_STEPS } from './options.js';
import type { AgentStep, WatchedWorkload } from './step.js';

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
  readonly #workloads = new Map<string, { kind: string; monitor: Monitor; outlook?: Outlook }>();
  readonly #recorder: Recorder | undefined;
  #hosts = new Map<string, HostWatch>();
  #time = -Infinity;

  constructor(settings: AgentSettings, forecaster: Forecaster | undefined) {
    this.#settings = settings;
    this.#forecaster = forecaster;
    this.#finder = new Finder(settings);
    const { store, watchOnly, retentionSeconds, notices } = settings;
    if (store && watchOnly?.save !== false) this.#recorder = new Recorder(store, retentionSeconds, notices);
  }

  /** As it was at the latest reading. */
  find(id: string): FoundWorkload | undefined {
    return this.#finder.workloads.get(id);
  }

  async survey(signal: AbortSignal): Promise<Survey> {
    await this.#finder.read(signal);
    const time = this.#readClock();
    const found = [...this.#finder.workloads.values()];
    const { seen, news }: Survey = {
      seen: { time, hosts: [], workloads: [] },
      news: { time, hosts: [], workloads: [] },
    };

    for (const id of this.#workloads.keys()) if (!this.find(id)) this.#workloads.delete(id);
    for (const workload of found) {
      const { id, host, requests, pinned, endsAt } = workload;
      seen.workloads.push(this.#take(workload, time));
      const { kind, outlook } = this.#workloads.get(id)!;
      if (host !== undefined)
        news.workloads.push({ spec: { id, kind, requests, pinned, endsAt }, host, outlook });
    }
    this.#recorder?.add(
      time,
      seen.workloads.flatMap(({ id, sample }) => (sample ? [[id, sample] as const] : [])),
    );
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
    await this.#recorder?.close();
  }

  /** Time stands still over a small step back. After a large one, as when a wrong clock is put right, watching starts afresh. */
  #readClock(): number {
    const now = this.#settings.now();
    if (this.#time - now <= 1000 * SILENT_STEPS * this.#settings.stepSeconds)
      return (this.#time = Math.max(this.#time, now));
    this.#workloads.clear();
    this.#hosts.clear();
    return (this.#time = now);
  }

  /** Forecasts a workload, and stores a change of its profile. */
  #take({ id, kind: given = id, host, use }: FoundWorkload, time: number): WatchedWorkload {
    const { store, watchOnly, retentionSeconds, notices } = this.#settings;
    const watch = this.#workloads.get(id) ?? {
      kind: given,
      monitor: new Monitor({ predictor: this.#forecaster?.track(given, id) }),
    };
    this.#workloads.set(id, watch);
    const { kind, monitor } = watch;
    const source = this.#forecaster?.sourceOf(kind) ?? 'moving-average';
    if (!use) return { id, kind, host, forecasts: [], source };
    const sample = { time, ...use };
    const { outlook, forecasts, event } = monitor.push(
      watchOnly ? { ...sample, waiting: undefined } : sample,
    );
    watch.outlook = outlook;
    if (event && !watchOnly)
      store
        ?.appendEvent(id, event, { retentionSeconds })
        .catch((error: unknown) => notices.warn(error, 'a change of profile was not stored'));
    return { id, kind, host, sample, forecasts, source };
  }
}

/**
 * When the run-time model expects the workload whose first process is `pid` to end. That process may be a job's
 * command, a descendant of it, or the `forerun run` that started it. A job that is overdue may go on for any time.
 */
function endOf(pid: number | undefined, running: readonly RunningRun[], now: number): number | undefined {
  const commands = running.filter((run) => run.pid !== undefined && !run.lost);
  if (pid === undefined || commands.length === 0) return undefined;
  const lineage = new Set<number>();
  for (let each = pid; each > 0 && !lineage.has(each); each = parentOf(each)) lineage.add(each);
  const runs = commands.filter((run) => lineage.has(run.pid!) || parentOf(run.pid!) === pid);
  const timeLeft = runs.length === 1 ? runs[0]!.timeLeft : undefined;
  return timeLeft && !timeLeft.overdue ? now + 1000 * timeLeft.mean : undefined;
}

function parentOf(pid: number): number {
  return readProcessStat(pid)?.parent ?? 0;
}

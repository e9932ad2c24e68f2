import { ForerunError } from '../../core/errors.js';
import { withTimeout } from '../../core/time.js';
import { readRunning, type RunningRun } from '../../jobs/running.js';
import type { Outlook } from '../../schedule/demand.js';
import { Monitor } from '../../schedule/monitor.js';
import { readProcessStat } from '../../system/process-tree.js';
import { Recorder } from '../../usage/recorder.js';
import type { FoundWorkload } from '../../usage/source.js';
import type { Bulletin } from './board.js';
import { checkFoundHosts, checkFoundWorkloads, type FoundHost } from './sources.js';
import type { Forecaster } from './forecaster.js';
import { HostWatch } from './host-watch.js';
import { type AgentSettings, SILENT_STEPS } from './options.js';
import type { AgentStep, WatchedWorkload } from './step.js';

const READ_SECONDS = 60;

interface Watched {
  /** At the latest reading, with the host that it is on if that is one of the agent's. */
  found: FoundWorkload;
  kind: string;
  monitor: Monitor;
  outlook?: Outlook;
}

/** The part of an agent that looks at its own machine: it finds, samples, forecasts and records. */
export class Watcher {
  /** By id. */
  workloads = new Map<string, Watched>();
  readonly #recorder: Recorder | undefined;
  #hosts = new Map<string, HostWatch>();
  #foundHosts: FoundHost[] = [];
  #bySource: FoundWorkload[][] = [];
  #time = -Infinity;

  constructor(
    private readonly settings: AgentSettings,
    private readonly forecaster: Forecaster | undefined,
  ) {
    const { store, watchOnly } = settings;
    if (store && watchOnly?.save !== false) this.#recorder = new Recorder(store, settings);
  }

  async survey(signal: AbortSignal): Promise<Pick<AgentStep, 'time' | 'hosts' | 'workloads'>> {
    await this.#readSources(signal);
    const hosts = this.#foundHosts;
    const time = this.#readClock();
    this.workloads = new Map(this.#bySource.flat().map((found) => [found.id, this.#follow(found)]));
    const workloads = [...this.workloads.values()].map((watched) => this.#take(watched, time));
    const samples = workloads.flatMap(({ id, sample }) => (sample ? [[id, sample] as const] : []));
    this.#recorder?.add(time, samples);

    const found = [...this.workloads.values()].map((watched) => watched.found);
    this.#hosts = new Map(
      hosts.map(({ id }) => [id, this.#hosts.get(id) ?? new HostWatch(id, this.forecaster)]),
    );
    const seen = hosts.map((host) => this.#hosts.get(host.id)!.take(host, found, time));
    this.forecaster?.keep(
      new Set([...this.workloads.values(), ...this.#hosts.values()].map(({ kind }) => kind)),
    );
    return { time, hosts: seen, workloads };
  }

  /** The latest survey, with what launchers have stored: when their jobs should end, and their hosts' probe readings. */
  async news(signal: AbortSignal): Promise<Pick<Bulletin, 'hosts' | 'workloads'>> {
    const { store, host: machine, scheduler } = this.settings;
    const since = this.#time - 1000 * scheduler.staleSeconds;
    const only = this.#hosts.size === 1 ? [...this.#hosts.keys()][0] : undefined;
    const [running, readings] = store
      ? await Promise.all([readRunning(store, signal), store.learning.readReadings(since, only, { signal })])
      : [[], []];
    const commands = running.filter((run) => run.host === machine && run.pid !== undefined && !run.lost);
    return {
      hosts: [...this.#hosts.values()].map(({ entry: { spec, reports } }) => ({
        spec,
        reports: [...reports, ...readings.filter(({ host }) => host === spec.id)],
      })),
      workloads: [...this.workloads.values()].flatMap(({ found, kind, outlook }) => {
        const { id, host, pid, requests, pinned, endsAt = endOf(pid, commands, this.#time) } = found;
        return host === undefined ? [] : { spec: { id, kind, requests, pinned, endsAt }, host, outlook };
      }),
    };
  }

  /** Waits for the samples that are still being stored. */
  async close(): Promise<void> {
    await this.#recorder?.close();
  }

  /** What a source that fails last found stays, with no new measurements, and is left alone. */
  async #readSources(stop: AbortSignal): Promise<void> {
    const { hosts, sources, host, notices } = this.settings;
    const late = (): Error => new ForerunError('TIMEOUT', `A source gave no answer in ${READ_SECONDS} s`);
    const readOr = <T>(
      read: (signal: AbortSignal) => Promise<T[]>,
      last: T[],
      held: Partial<T>,
    ): Promise<T[]> =>
      withTimeout(READ_SECONDS, late, read, stop).catch((error: unknown) => {
        stop.throwIfAborted();
        notices.warn(error, 'the agent keeps what that source last found', 'REMOTE_FAILED');
        return last.map((each) => ({ ...each, use: undefined, ...held }));
      });
    const readHosts = async (signal: AbortSignal): Promise<FoundHost[]> =>
      checkFoundHosts('hosts', await hosts.read({ signal }));
    [this.#foundHosts, ...this.#bySource] = await Promise.all([
      readOr(readHosts, this.#foundHosts, { cordoned: true }),
      ...sources.map((source, index) => {
        const read = async (signal: AbortSignal): Promise<FoundWorkload[]> =>
          checkFoundWorkloads('workloads', await source.read({ signal, host }));
        return readOr(read, this.#bySource[index] ?? [], { pinned: true });
      }),
    ]);
  }

  /** Time stands still over a small step back. After a large one, as when a wrong clock is put right, watching starts afresh. */
  #readClock(): number {
    const now = this.settings.now();
    if (this.#time - now <= 1000 * SILENT_STEPS * this.settings.stepSeconds)
      return (this.#time = Math.max(this.#time, now));
    this.workloads.clear();
    this.#hosts.clear();
    return (this.#time = now);
  }

  #follow(found: FoundWorkload): Watched {
    const { cpuSets, host: machine } = this.settings;
    const { id, kind = id, host = cpuSets ? cpuSets.holding(found.cpus) : machine } = found;
    const watched = this.workloads.get(id) ?? {
      kind,
      monitor: new Monitor({ predictor: this.forecaster?.track(kind, id) }),
    };
    const isKnown = this.#foundHosts.some((each) => each.id === host);
    return { ...watched, found: { ...found, host: isKnown ? host : undefined } };
  }

  /** Forecasts a workload, and stores a change of its profile. */
  #take(watched: Watched, time: number): WatchedWorkload {
    const { store, watchOnly, retentionSeconds, notices } = this.settings;
    const { kind, monitor, found } = watched;
    const { id, host, use } = found;
    const source = this.forecaster?.sourceOf(kind) ?? 'moving-average';
    if (!use) return { id, kind, host, forecasts: [], source };
    const sample = { time, ...use };
    const { outlook, forecasts, event } = monitor.push(
      watchOnly ? { ...sample, waiting: undefined } : sample,
    );
    watched.outlook = outlook;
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
function endOf(pid: number | undefined, commands: readonly RunningRun[], now: number): number | undefined {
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

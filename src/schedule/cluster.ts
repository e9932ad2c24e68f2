import { ForerunError } from '../core/errors.js';
import { isEmpty, type Outlook } from './demand.js';
import { Host } from './host.js';
import { type Load, loadOf, PRESENT, type Slice, slicesOf, typicalLoad } from './load.js';
import type { Settings } from './scheduler-options.js';
import type { HostSpec, WorkloadSpec } from './specs.js';
import { Workload } from './workload.js';

/** Enough workloads of a kind to tell what is typical of it. */
const KIND_SAMPLE = 32;

/** Which workload is where. It takes checked input and decides nothing. */
export class Cluster {
  readonly settings: Settings;
  readonly hosts = new Map<string, Host>();
  readonly workloads = new Map<string, Workload>();
  readonly #slices: readonly Slice[];
  readonly #reportingByKind = new Map<string, Set<Workload>>();
  /** Removed hosts with moves still on their way there: if one comes back, so do its reservations. */
  readonly #awaited = new Map<string, Host>();

  constructor(settings: Settings) {
    this.settings = settings;
    const { policy, moveSeconds, lookaheadSeconds } = settings;
    this.#slices =
      policy === 'published'
        ? PRESENT.map((slice) => ({ ...slice, seconds: lookaheadSeconds }))
        : slicesOf(moveSeconds, lookaheadSeconds);
  }

  /** Reports from before this instant are stale. */
  freshSince(now: number): number {
    return now - 1000 * this.settings.staleSeconds;
  }

  host(id: string): Host {
    return found(this.hosts, 'host', id);
  }

  workload(id: string): Workload {
    return found(this.workloads, 'workload', id);
  }

  setHost(spec: HostSpec): void {
    const host =
      this.hosts.get(spec.id) ??
      this.#awaited.get(spec.id) ??
      new Host(spec, this.settings.affinity, this.#slices);
    this.#awaited.delete(spec.id);
    host.spec = spec;
    host.touch();
    this.hosts.set(spec.id, host);
  }

  removeHost(id: string): void {
    const host = this.hosts.get(id);
    if (!host) return;
    for (const workload of host.residents) this.remove(workload);
    this.hosts.delete(id);
    if (host.arrivals.size > 0) this.#awaited.set(id, host);
  }

  /** The known workload as it stands, or else one that is not entered anywhere. */
  candidate(spec: WorkloadSpec): Workload {
    const known = this.workloads.get(spec.id);
    if (known) return known;
    const workload = new Workload(spec);
    workload.load = this.#assumedLoad(spec);
    return workload;
  }

  /** Enters the workload, or changes its description or host. */
  put(workload: Workload, spec: WorkloadSpec, host: Host): void {
    this.remove(workload);
    workload.spec = spec;
    workload.host = host;
    host.residents.add(workload);
    this.workloads.set(spec.id, workload);
    this.setOutlook(workload, workload.outlook);
  }

  remove(workload: Workload): void {
    if (!workload.host) return;
    const { id, kind = '' } = workload.spec;
    workload.touch();
    workload.host.residents.delete(workload);
    workload.host = undefined;
    this.workloads.delete(id);
    const ofKind = this.#reportingByKind.get(kind);
    if (ofKind?.delete(workload) && ofKind.size === 0) this.#reportingByKind.delete(kind);
  }

  setOutlook(workload: Workload, outlook: Outlook | undefined): void {
    const { kind, endsAt = Infinity } = workload.spec;
    workload.outlook = outlook;
    workload.touch();
    if (!outlook) {
      workload.load = this.#assumedLoad(workload.spec);
      return;
    }
    const secondsLeft = endsAt > outlook.time ? (endsAt - outlook.time) / 1000 : Infinity;
    workload.load = loadOf(outlook, this.#slices, kind, secondsLeft);
    if (kind === undefined) return;
    this.#reportingByKind.set(kind, (this.#reportingByKind.get(kind) ?? new Set()).add(workload));
  }

  /** Reserves `destination` for the workload, or with undefined releases what it had reserved. */
  setDestination(workload: Workload, destination: Host | undefined): void {
    workload.touch();
    const previous = workload.destination;
    if (previous?.arrivals.delete(workload) && previous.arrivals.size === 0)
      this.#awaited.delete(previous.spec.id);
    workload.destination = destination;
    destination?.arrivals.add(workload);
    workload.touch();
  }

  #assumedLoad({ kind, profile, demand, requests }: WorkloadSpec): Load | undefined {
    const typical = isEmpty(demand) && kind !== undefined ? this.#typicalOf(kind) : undefined;
    if (typical) return { ...typical, profile: profile ?? typical.profile };
    const assumed = (isEmpty(demand) ? requests : demand) ?? {};
    const known =
      !isEmpty(assumed) || profile === 'idle' || this.settings.affinity.pairs.lists({ kind, profile });
    return known ? loadOf({ demand: assumed, profile }, this.#slices, kind) : undefined;
  }

  #typicalOf(kind: string): Load | undefined {
    const since = this.freshSince(this.settings.now());
    const loads: Load[] = [];
    for (const { outlook, load } of this.#reportingByKind.get(kind) ?? []) {
      if (outlook!.time >= since && loads.push(load!) === KIND_SAMPLE) break;
    }
    return loads.length > 0 ? typicalLoad(loads) : undefined;
  }
}

function found<T>(entries: Map<string, T>, what: string, id: string): T {
  const entry = entries.get(id);
  if (entry) return entry;
  throw new ForerunError('NOT_FOUND', `The scheduler knows no ${what} ${JSON.stringify(id)}`);
}

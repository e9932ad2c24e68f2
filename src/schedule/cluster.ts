import { ForerunError } from '../core/errors.js';
import { demandOf, isEmpty, type Outlook } from './demand.js';
import { type Timing, withAmounts } from './episodes.js';
import { Host, Workload } from './host.js';
import { type Load, loadOf, PRESENT, slicesOf, typicalLoad } from './load.js';
import type { Settings } from './scheduler-options.js';
import type { HostSpec, WorkloadSpec } from './specs.js';

/** Enough workloads of a kind to tell what is typical of it. */
const KIND_SAMPLE = 32;

/** Which workload is where. It takes checked input and decides nothing. */
export class Cluster {
  readonly settings: Settings;
  readonly hosts = new Map<string, Host>();
  readonly workloads = new Map<string, Workload>();
  /** Workloads that are on no host just now, but keep their cooldown if they turn up again. */
  readonly absent = new Map<string, Workload>();
  readonly timing: Timing;
  readonly #reportingByKind = new Map<string, Set<Workload>>();
  /** Removed hosts with moves still on their way there: if one comes back, so do its reservations. */
  readonly #awaited = new Map<string, Host>();

  constructor(settings: Settings) {
    this.settings = settings;
    const { policy, moveSeconds, lookaheadSeconds, staleSeconds, now } = settings;
    const slices =
      policy === 'published'
        ? PRESENT.map((slice) => ({ ...slice, seconds: lookaheadSeconds }))
        : slicesOf(moveSeconds, lookaheadSeconds);
    this.timing = { now, slices, lookaheadSeconds, staleSeconds };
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
    const host = this.hosts.get(spec.id) ?? this.#awaited.get(spec.id) ?? this.#newHost(spec);
    this.#awaited.delete(spec.id);
    host.spec = spec;
    host.touch();
    this.hosts.set(spec.id, host);
  }

  /** The host that a restored move is bound for, which may have been removed since the move began. */
  destination(id: string): Host {
    const host = this.hosts.get(id) ?? this.#awaited.get(id) ?? this.#newHost({ id, capacity: {} });
    if (!this.hosts.has(id)) this.#awaited.set(id, host);
    return host;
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
    if (workload.host !== host) {
      const movedAt = workload.outlook && this.settings.now();
      workload.host?.background.endRound(movedAt);
      host.background.endRound(movedAt);
    }
    this.#unlist(workload);
    workload.spec = spec;
    workload.host = host;
    host.residents.add(workload);
    this.workloads.set(spec.id, workload);
    this.absent.delete(spec.id);
    this.#setOutlook(workload, workload.outlook);
  }

  remove(workload: Workload): void {
    workload.host?.background.endRound();
    this.#unlist(workload);
  }

  /** Removes the workload, and remembers its last move for as long as that restricts the next. */
  setAside(workload: Workload): void {
    this.remove(workload);
    if (workload.destination) return;
    workload.outlook = undefined;
    this.absent.set(workload.spec.id, workload);
    const { now, cooldownSeconds, noReturnSeconds } = this.settings;
    const since = now() - 1000 * Math.max(cooldownSeconds, noReturnSeconds);
    for (const [id, { movedAt, backoff }] of this.absent) {
      if (movedAt < since && backoff.until < now()) this.absent.delete(id);
    }
  }

  /** Takes a new outlook of a workload that is on a host. */
  report(workload: Workload, outlook: Outlook): void {
    const { time, measured } = outlook;
    const { background, spec } = workload.host!;
    if (measured && time !== workload.outlook?.time) {
      background.expectReport(workload, time);
      workload.measuredSince = workload.outlook?.time ?? -Infinity;
      const wanted = demandOf({ time, ...measured });
      workload.trends = withAmounts(workload.trends, time, wanted, spec.capacity, this.timing);
    }
    this.#setOutlook(workload, outlook);
  }

  #newHost(spec: HostSpec): Host {
    return new Host(spec, this.settings.affinity, this.timing);
  }

  #unlist(workload: Workload): void {
    if (!workload.host) return;
    const { id, kind = '' } = workload.spec;
    workload.touch();
    workload.host.residents.delete(workload);
    workload.host = undefined;
    this.workloads.delete(id);
    const ofKind = this.#reportingByKind.get(kind);
    if (ofKind?.delete(workload) && ofKind.size === 0) this.#reportingByKind.delete(kind);
  }

  #setOutlook(workload: Workload, outlook: Outlook | undefined): void {
    const { kind, endsAt = Infinity } = workload.spec;
    workload.outlook = outlook;
    workload.touch();
    if (!outlook) {
      workload.load = this.#assumedLoad(workload.spec);
      return;
    }
    const secondsLeft = endsAt > outlook.time ? (endsAt - outlook.time) / 1000 : Infinity;
    workload.load = loadOf(outlook, this.timing.slices, kind, secondsLeft);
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
    return known ? loadOf({ demand: assumed, profile }, this.timing.slices, kind) : undefined;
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

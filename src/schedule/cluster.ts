import { checkCount, checkName, checkTime } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { fields, list, optional } from '../core/shapes.js';
import { checkBackground } from './background.js';
import { checkMove, type Move, type MoveResult } from './decision.js';
import { demandOf, isEmpty, type Outlook } from './demand.js';
import { checkTrends, scalesOf, withAmounts } from './episodes.js';
import { type Backoff, Host, NO_BACKOFF, Workload } from './host.js';
import { type Load, loadOf, typicalLoad } from './load.js';
import type { HostSpec, Settings, WorkloadSpec } from './specs.js';
import { checkHostSpec, checkWorkloadSpec } from './specs.js';

/** Enough workloads of a kind to tell what is typical of it. */
const KIND_SAMPLE = 32;
const MOST_DOUBLINGS = 6;

/** JSON has no −∞. */
const timeOrNever = (name: string, time: unknown): number =>
  optional(checkTime)(name, time ?? undefined) ?? -Infinity;
const checkBackoff = fields<Backoff>({ until: timeOrNever, failures: checkCount });

/** What a workload's earlier moves mean for its next. `left` has the hosts that it must not return to yet. */
const PAST = {
  movedAt: timeOrNever,
  left: list(fields({ host: checkName, time: checkTime })),
  backoff: checkBackoff,
};
type Past = { [Key in keyof typeof PAST]: ReturnType<(typeof PAST)[Key]> };
const NO_PAST: Past = { movedAt: -Infinity, left: [], backoff: NO_BACKOFF };

export const checkCluster = fields({
  hosts: list(fields({ spec: checkHostSpec, backoff: checkBackoff, background: checkBackground })),
  workloads: list(
    fields({
      spec: checkWorkloadSpec,
      host: optional(checkName),
      move: optional(checkMove),
      trends: checkTrends,
      ...PAST,
    }),
  ),
  begunAt: list(checkTime),
  time: optional(checkTime),
});

/** Which workload is where, and which are moving. It takes checked input and decides nothing. */
export class Cluster {
  readonly hosts = new Map<string, Host>();
  readonly workloads = new Map<string, Workload>();
  /** A move outlives its workload, since an evicted pod is deleted first. */
  readonly moving = new Map<string, Workload>();
  /** When the moves of the last hour began. */
  begunAt: number[] = [];
  /** By id, so that a workload that drops out of sight keeps its cooldown. */
  readonly #pasts = new Map<string, Past>();
  readonly #reportingByKind = new Map<string, Set<Workload>>();
  /** The latest at which it has taken a report. */
  #time: number | undefined;

  constructor(readonly settings: Settings) {}

  /** Reports from before this instant are stale. */
  freshSince(now: number): number {
    return now - 1000 * this.settings.staleSeconds;
  }

  /** Once a clock that ran ahead has been put right, reports and waits from the future would hold up every move. */
  followClock(now: number): void {
    this.#time = Math.max(this.#time ?? now, now);
    if (now >= this.freshSince(this.#time)) return;
    this.#time = now;
    this.begunAt = [];
    this.#pasts.clear();
    this.#reportingByKind.clear();
    for (const host of this.hosts.values()) host.forgetPast();
    for (const workload of [...this.workloads.values(), ...this.moving.values()]) {
      workload.trends = {};
      this.#setOutlook(workload, undefined);
    }
  }

  host(id: string): Host {
    return found(this.hosts, 'host', id);
  }

  workload(id: string): Workload {
    return found(this.workloads, 'workload', id);
  }

  /** A workload that is on a host or on its way to one. */
  known(id: string): Workload | undefined {
    return this.workloads.get(id) ?? this.moving.get(id);
  }

  pastOf(id: string): Past {
    return this.#pasts.get(id) ?? NO_PAST;
  }

  setHost(spec: HostSpec): Host {
    const host = this.hosts.get(spec.id) ?? new Host(spec, this.settings);
    this.hosts.set(spec.id, host);
    host.spec = spec;
    host.scales = scalesOf(spec.capacity, this.settings);
    host.touch();
    // If it was removed with moves on their way there, its reservations come back with it.
    for (const workload of this.moving.values())
      if (workload.move!.to === spec.id) this.setMove(workload, workload.move);
    return host;
  }

  /** A workload that is not entered anywhere. */
  newcomer(spec: WorkloadSpec): Workload {
    return Object.assign(new Workload(spec), { load: this.#assumedLoad(spec) });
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
    this.#setOutlook(workload, workload.outlook);
  }

  remove(workload: Workload): void {
    workload.host?.background.endRound();
    this.#unlist(workload);
  }

  /** Takes a new outlook of a workload that is on a host. */
  report(workload: Workload, outlook: Outlook): void {
    const { time, measured } = outlook;
    if (measured && time !== workload.outlook?.time) {
      const { background, scales } = workload.host!;
      background.expectReport(workload, time);
      workload.measuredSince = workload.outlook?.time ?? -Infinity;
      const wanted = demandOf({ time, ...measured });
      workload.trends = withAmounts(workload.trends, time, wanted, scales);
    }
    this.#setOutlook(workload, outlook);
  }

  /** Reserves the destination of `move` for the workload, or with undefined releases what it had reserved. */
  setMove(workload: Workload, move: Move | undefined): void {
    workload.touch();
    workload.destination?.arrivals.delete(workload);
    workload.move = move;
    workload.destination = move && this.hosts.get(move.to);
    workload.destination?.arrivals.add(workload);
    workload.touch();
    if (move) this.moving.set(workload.spec.id, workload);
    else this.moving.delete(workload.spec.id);
  }

  completeMove(id: string, result: MoveResult, now: number): void {
    const { workload, from, to } = this.#endMove(id, now);
    const newId = result.workload ?? id;
    const host = this.hosts.get(result.host ?? to);
    const hasEnded = !workload.host && newId === id;
    workload.host?.background.endRound(now);
    this.remove(workload);
    if (hasEnded || !host) return;

    // Whoever watches the cluster may have entered the replacement already; its description is the newer one.
    const replacement = this.workloads.get(newId);
    const landed = replacement ?? workload;
    landed.outlook ??= workload.outlook;
    this.put(landed, replacement?.spec ?? { ...workload.spec, id: newId }, host);
    if (host.spec.id === to) host.backoff = NO_BACKOFF;

    const { backoffSeconds, noReturnSeconds } = this.settings;
    const past = this.pastOf(id);
    const left = past.left.filter(({ time }) => time > now - 1000 * noReturnSeconds);
    left.push({ host: from, time: now });
    // Landing where it started is a disruption for nothing, and likely to happen again, so the wait is a long one.
    const longSeconds = Math.max(backoffSeconds, noReturnSeconds);
    const backoff = host.spec.id === from ? afterFailure(past.backoff, now, longSeconds) : NO_BACKOFF;
    this.#pasts.set(newId, { movedAt: now, left, backoff });
  }

  failMove(id: string, refused: boolean, now: number): void {
    const destination = this.hosts.get(this.#endMove(id, now).to);
    const { backoffSeconds } = this.settings;
    const past = this.pastOf(id);
    this.#pasts.set(id, { ...past, backoff: afterFailure(past.backoff, now, backoffSeconds) });
    if (destination && !refused) destination.backoff = afterFailure(destination.backoff, now, backoffSeconds);
  }

  toJSON(): ReturnType<typeof checkCluster> {
    const ids = new Set([...this.workloads.keys(), ...this.moving.keys(), ...this.#pasts.keys()]);
    return {
      hosts: [...this.hosts.values()].map(({ spec, backoff, background }) => ({
        spec: { ...spec, affinity: undefined },
        backoff,
        background: background.withRound(),
      })),
      workloads: [...ids].map((id) => {
        const { spec, host, move, trends } = this.known(id) ?? new Workload({ id });
        return { spec, host: host?.spec.id, move, trends, ...this.pastOf(id) };
      }),
      begunAt: this.begunAt,
      time: this.#time,
    };
  }

  /** Fills a cluster that is still empty. */
  restore({ hosts, workloads, begunAt, time }: ReturnType<typeof checkCluster>): void {
    for (const { spec, backoff, background } of hosts) {
      const host = this.setHost(spec);
      host.backoff = backoff;
      host.background.memory = background;
    }
    for (const { spec, host: hostId = '', move, trends, ...past } of workloads) {
      const workload = Object.assign(new Workload(spec), { trends });
      const host = this.hosts.get(hostId);
      if (host) this.put(workload, spec, host);
      if (move) this.setMove(workload, move);
      if (past.left.length > 0 || past.backoff.failures > 0) this.#pasts.set(spec.id, past);
    }
    this.begunAt = begunAt;
    this.#time = time;
  }

  /** Releases the reservation. It is also the moment to forget workloads that are gone and have rested. */
  #endMove(id: string, now: number): { workload: Workload; from: string; to: string } {
    const workload = found(this.moving, 'move in flight of', id);
    const since = now - 1000 * Math.max(this.settings.cooldownSeconds, this.settings.noReturnSeconds);
    for (const [other, { movedAt, backoff }] of this.#pasts)
      if (!this.known(other) && movedAt < since && backoff.until < now) this.#pasts.delete(other);
    const { from, to } = workload.move!;
    this.setMove(workload, undefined);
    return { workload, from, to };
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
    workload.load = loadOf(outlook, this.settings.slices, kind, secondsLeft);
    if (kind === undefined) return;
    this.#reportingByKind.set(kind, (this.#reportingByKind.get(kind) ?? new Set()).add(workload));
  }

  #assumedLoad({ kind, profile, demand, requests }: WorkloadSpec): Load | undefined {
    const typical = isEmpty(demand) && kind !== undefined ? this.#typicalOf(kind) : undefined;
    if (typical) return { ...typical, profile: profile ?? typical.profile };
    const assumed = (isEmpty(demand) ? requests : demand) ?? {};
    const known = !isEmpty(assumed) || profile === 'idle' || this.settings.affinity.lists({ kind, profile });
    return known ? loadOf({ demand: assumed, profile }, this.settings.slices, kind) : undefined;
  }

  #typicalOf(kind: string): Load | undefined {
    const since = this.freshSince(this.settings.now());
    const loads: Load[] = [];
    for (const { outlook, load } of this.#reportingByKind.get(kind) ?? []) {
      if (outlook!.time >= since) loads.push(load!);
      if (loads.length === KIND_SAMPLE) break;
    }
    return loads.length > 0 ? typicalLoad(loads) : undefined;
  }
}

function found<T>(entries: Map<string, T>, what: string, id: string): T {
  const entry = entries.get(id);
  if (entry) return entry;
  throw new ForerunError('NOT_FOUND', `The scheduler knows no ${what} ${JSON.stringify(id)}`);
}

function afterFailure({ failures }: Backoff, now: number, firstSeconds: number): Backoff {
  const seconds = firstSeconds * 2 ** Math.min(MOST_DOUBLINGS, failures);
  return { until: now + 1000 * seconds, failures: failures + 1 };
}

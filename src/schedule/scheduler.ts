import { checkList, checkName, checkObject, checkTime, invalid } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { fields, restore } from '../core/shapes.js';
import type { Occupant } from './affinity.js';
import { checkCluster, Cluster } from './cluster.js';
import { decide, planMoves } from './decide.js';
import type { Assessment, Decision, Move, MoveDecision, MoveResult, Placement } from './decision.js';
import { checkMove, checkMoveResult, moveRefusal } from './decision.js';
import type { Amounts, HostReport, Outlook } from './demand.js';
import { checkHostReport, checkOutlook, isEmpty } from './demand.js';
import { Workload } from './host.js';
import { assess, choosePlacement } from './placement.js';
import type { HostSpec, PlacedWorkload, SchedulerOptions, WorkloadSpec } from './specs.js';
import { checkHostSpec, checkWorkloadSpec, settingsOf } from './specs.js';

/** The JSON form of a {@link Scheduler}. Its `state` is not for reading. */
export interface SchedulerSnapshot {
  format: 'forerun-scheduler';
  version: 1;
  state: unknown;
}

const HOUR_MS = 3_600_000;

/**
 * Decides where workloads should run, and explains why. It does no I/O: tell it about hosts, workloads and
 * their outlooks, and have a {@link Rebalancer} carry out its moves. An unknown id is a `NOT_FOUND` error.
 */
export class Scheduler {
  readonly #cluster: Cluster;

  constructor(options: SchedulerOptions) {
    this.#cluster = new Cluster(settingsOf(options));
  }

  /**
   * Restores what {@link Scheduler.toJSON} gave. Nothing moves until the workloads have reported again.
   * @throws `INVALID_SNAPSHOT` for damaged input or a newer version.
   */
  static fromJSON(json: unknown, options: SchedulerOptions): Scheduler {
    const scheduler = new Scheduler(options);
    scheduler.#cluster.restore(restore(json, 'forerun-scheduler', 1, fields({ state: checkCluster })).state);
    return scheduler;
  }

  /** Hosts, workloads, cooldowns, moves in flight and how long load has lasted; not options, affinities or outlooks. */
  toJSON(): SchedulerSnapshot {
    return { format: 'forerun-scheduler', version: 1, state: JSON.parse(JSON.stringify(this.#cluster)) };
  }

  /** The time on the scheduler's clock, in epoch milliseconds. */
  now(): number {
    return checkTime('the result of now()', this.#cluster.settings.now());
  }

  /** Adds a host, or replaces its description. */
  setHost(host: HostSpec): void {
    this.#cluster.setHost(checkHostSpec('host', host));
  }

  /** Forgets a host, if it is known, and the workloads on it. */
  removeHost(id: string): void {
    for (const workload of this.#cluster.hosts.get(id)?.residents ?? []) this.#cluster.remove(workload);
    this.#cluster.hosts.delete(id);
  }

  /** Records where a workload is, whether or not it fits there. Its last report and its cooldown are kept. */
  setWorkload(workload: PlacedWorkload): void {
    const spec = checkWorkloadSpec('workload', workload);
    const host = this.#cluster.host(checkName('host', workload.host));
    this.#cluster.put(this.#cluster.known(spec.id) ?? new Workload(spec), spec, host);
  }

  /** Forgets a workload, if it is known. It keeps its cooldown, and a move in flight keeps its reservation. */
  removeWorkload(id: string): void {
    const workload = this.#cluster.workloads.get(id);
    if (workload) this.#cluster.remove(workload);
  }

  /** The ids of the known hosts. */
  hosts(): string[] {
    return [...this.#cluster.hosts.keys()];
  }

  /** The ids of the known workloads. */
  workloads(): string[] {
    return [...this.#cluster.workloads.keys()];
  }

  /** Where a workload is, or undefined if it is unknown. During a move, that is where it started. */
  hostOf(workload: string): string | undefined {
    return this.#cluster.workloads.get(workload)?.host?.spec.id;
  }

  /** The moves that have begun and not ended. */
  movesInFlight(): Move[] {
    return [...this.#cluster.moving.values()].map(({ move }) => ({ ...move! }));
  }

  /**
   * Takes a workload's latest outlook. Returns false, and changes nothing, for one that is empty or older than
   * the last, or for an unknown workload: a monitor may well outlive its workload by a sample.
   */
  report(workload: string, outlook: Outlook): boolean {
    const checked = checkOutlook('outlook', outlook);
    checked.time = this.#dateOf(checked);
    const known = this.#cluster.workloads.get(workload);
    if (!known || checked.time < (known.outlook?.time ?? -Infinity)) return false;
    if (isEmpty(checked.demand) && !checked.profile) return false;
    this.#cluster.report(known, checked);
    return true;
  }

  /**
   * Takes a sample or a probe reading of a whole host. What its workloads do not account for is unregistered load,
   * which counts for moves from and to it. Returns false for an unknown host, and for an empty or old report.
   */
  reportHost(host: string, report: HostReport): boolean {
    // A probe's own reading has seconds in `cpu`, where a sample has cores.
    const isReading = 'method' in checkObject('report', report);
    const { time, signals } = report;
    const checked = checkHostReport('report', isReading ? { time, signals, probe: report } : report);
    checked.time = this.#dateOf(checked);
    const known = this.#cluster.hosts.get(host);
    known?.touch();
    return known?.background.report(checked) ?? false;
  }

  /** The load last inferred on a host that belongs to no known workload. What nothing has shown is absent. */
  unregisteredLoad(host: string): Amounts {
    return this.#cluster.host(host).background.present();
  }

  /** Teaches the affinity that a workload ran at `observed` = solo time / shared time beside its present neighbours. */
  observe(workload: string, observed: number): void {
    const job = this.#cluster.workload(workload);
    const host = job.host!;
    const neighbours = [...host.residents].filter((other) => other !== job).map(occupantOf);
    const { capacity } = host.spec;
    const unregistered = host.background.present();
    host.affinity.learn({ job: occupantOf(job), neighbours, capacity, unregistered }, observed);
  }

  /**
   * How each of `hosts` (default: all) would suit a workload, in the order given; an unknown host is `no-data`.
   * The workload need not be placed. One whose id is known or in flight is judged as the scheduler knows it, and
   * not counted against itself. Changes nothing.
   */
  assess(workload: WorkloadSpec, hosts: readonly string[] = this.hosts()): Assessment[] {
    const spec = checkWorkloadSpec('workload', workload);
    const candidate = this.#cluster.known(spec.id) ?? this.#cluster.newcomer(spec);
    const now = this.now();
    return checkList('hosts', hosts).map((id) => {
      const host = this.#cluster.hosts.get(id);
      if (host) return assess(this.#cluster, candidate, host, now)!;
      return { host: id, status: 'no-data', reason: 'the scheduler does not know it' };
    });
  }

  /** Chooses one of `hosts` (default: all) for a new workload and, if any has room, records it there. */
  place(workload: WorkloadSpec, hosts: readonly string[] = this.hosts()): Placement {
    const cluster = this.#cluster;
    const spec = checkWorkloadSpec('workload', workload);
    if (cluster.known(spec.id)) throw invalid('id', 'that of a workload not placed yet', spec.id);
    const among = checkList('hosts', hosts).map((id) => cluster.host(id));
    const candidate = cluster.newcomer(spec);
    const placement = choosePlacement(cluster, candidate, among, this.now());
    if (placement.host !== undefined) cluster.put(candidate, spec, cluster.host(placement.host));
    return placement;
  }

  /** Whether one workload should move now, and where to. Changes nothing. */
  decide(workload: string): Decision {
    const cluster = this.#cluster;
    const now = this.now();
    const decision = decide(cluster, cluster.workload(workload), cluster.hosts.values(), now);
    if (decision.action === 'stay' || this.#allowance(now) > 0) return decision;
    const { from, to, ...figures } = decision;
    const reason = `the cap on moves is reached; ${decision.reason}`;
    return { ...figures, action: 'stay', cause: 'capped', host: from, alternative: to, reason };
  }

  /** The moves worth making now, which fit together and within the caps. Changes nothing. */
  plan(): MoveDecision[] {
    const now = this.now();
    return planMoves(this.#cluster, this.#allowance(now), now);
  }

  /**
   * Reserves the destination until {@link completeMove} or {@link failMove}.
   * @throws `MOVE_REFUSED` if the workload is pinned, moving or elsewhere, there is no room, or a cap is reached.
   */
  beginMove(move: Move): void {
    const cluster = this.#cluster;
    const now = this.now();
    const checked = checkMove('move', move);
    const workload = cluster.workloads.get(move.workload);
    const destination = cluster.hosts.get(move.to);
    if (!workload || !destination)
      throw moveRefusal(move, `the scheduler knows no such ${workload ? 'host' : 'workload'}`);
    if (workload.move) throw moveRefusal(move, 'it is already moving');
    if (workload.spec.pinned) throw moveRefusal(move, 'it is pinned');
    if (workload.host!.spec.id !== move.from) throw moveRefusal(move, `it is no longer on ${move.from}`);
    if (workload.host === destination) throw moveRefusal(move, 'it is there already');
    if (this.#allowance(now) <= 0) throw moveRefusal(move, 'the cap on moves is reached');
    const refusal = destination.refusal(workload);
    if (refusal) throw moveRefusal(move, refusal);

    for (const host of [workload.host!, destination]) host.background.endRound();
    cluster.setMove(workload, checked);
    cluster.begunAt = [...this.#begunLastHour(now), now];
  }

  /** Records where the workload landed and starts its cooldown. On an unknown host it is forgotten. */
  completeMove(workload: string, result: MoveResult = {}): void {
    this.#cluster.completeMove(workload, checkMoveResult('result', result), this.now());
  }

  /** Releases the reservation and backs off: from the workload and, unless the move was only refused, the destination. */
  failMove(workload: string, options: { refused?: boolean } = {}): void {
    const { refused } = checkOptions('failMove', options, ['refused']);
    this.#cluster.failMove(workload, refused === true, this.now());
  }

  /** A report from a clock that runs ahead would stay fresh, and shut out the ones after it, so none is later than now. */
  #dateOf({ time }: { time: number }): number {
    const now = this.now();
    this.#cluster.followClock(now);
    return Math.min(time, now);
  }

  #begunLastHour(now: number): number[] {
    return this.#cluster.begunAt.filter((time) => time > now - HOUR_MS);
  }

  /** How many more moves the caps allow now. */
  #allowance(now: number): number {
    const { settings, moving } = this.#cluster;
    return Math.min(
      settings.maxMovesInFlight - moving.size,
      settings.maxMovesPerHour - this.#begunLastHour(now).length,
    );
  }
}

export function checkScheduler(name: string, scheduler: unknown): Scheduler {
  if (scheduler instanceof Scheduler) return scheduler;
  throw invalid(name, 'a Scheduler', scheduler);
}

function occupantOf({ spec, outlook, load }: Workload): Occupant {
  return { kind: spec.kind, profile: load?.profile, demand: outlook?.demand ?? spec.demand ?? spec.requests };
}

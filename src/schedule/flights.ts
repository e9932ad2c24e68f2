import { ForerunError } from '../core/errors.js';
import type { Cluster } from './cluster.js';
import { type Move, moveRefusal, type MoveResult } from './decision.js';
import type { Host, Workload } from './host.js';

interface Flight {
  move: Move;
  workload: Workload;
  destination: Host;
}

const HOUR_MS = 3_600_000;

/** The moves under way, by workload id. A move outlives its workload, since an evicted pod is deleted first. */
export class Flights {
  readonly #cluster: Cluster;
  readonly #flights = new Map<string, Flight>();
  /** When the moves of the last hour began, if their number is capped. */
  begunAt: number[] = [];

  constructor(cluster: Cluster) {
    this.#cluster = cluster;
  }

  list(): Move[] {
    return [...this.#flights.values()].map(({ move }) => ({ ...move }));
  }

  /** The workload that is moving under this id, even if it has been removed. */
  workload(id: string): Workload | undefined {
    return this.#flights.get(id)?.workload;
  }

  /** How many more moves the caps allow now. */
  allowance(now: number): number {
    const { maxMovesInFlight, maxMovesPerHour } = this.#cluster.settings;
    const lastHour = this.begunAt.filter((time) => time > now - HOUR_MS).length;
    return Math.min(maxMovesInFlight - this.#flights.size, maxMovesPerHour - lastHour);
  }

  begin(move: Move, now: number): void {
    const workload = this.#cluster.workloads.get(move.workload);
    const destination = this.#cluster.hosts.get(move.to);
    if (!workload || !destination)
      throw moveRefusal(move, `the scheduler knows no such ${workload ? 'host' : 'workload'}`);
    if (workload.destination) throw moveRefusal(move, 'it is already moving');
    if (workload.spec.pinned) throw moveRefusal(move, 'it is pinned');
    if (workload.host!.spec.id !== move.from) throw moveRefusal(move, `it is no longer on ${move.from}`);
    if (workload.host === destination) throw moveRefusal(move, 'it is there already');
    if (this.allowance(now) <= 0) throw moveRefusal(move, 'the cap on moves is reached');
    const refusal = destination.refusal(workload);
    if (refusal) throw moveRefusal(move, refusal);

    for (const host of [workload.host!, destination]) host.background.endRound();
    this.enter(move, workload, destination);
    if (this.#cluster.settings.maxMovesPerHour === Infinity) return;
    this.begunAt = [...this.begunAt.filter((time) => time > now - HOUR_MS), now];
  }

  /** Records a move as under way, with no checks. */
  enter(move: Move, workload: Workload, destination: Host): void {
    this.#cluster.setDestination(workload, destination);
    this.#flights.set(move.workload, { move, workload, destination });
  }

  complete(id: string, result: MoveResult, now: number): void {
    const cluster = this.#cluster;
    const { move, workload, destination } = this.#end(id);
    const newId = result.workload ?? id;
    const host = cluster.hosts.get(result.host ?? move.to);
    const ended = !workload.host && newId === id;
    workload.host?.background.endRound(now);
    cluster.remove(workload);
    if (ended || !host) return;

    // Whoever watches the cluster may have entered the replacement already; its description is the newer one.
    const replacement = cluster.workloads.get(newId);
    const landed = replacement ?? workload;
    landed.outlook ??= workload.outlook;
    landed.backoff = workload.backoff;
    landed.movedAt = now;
    const since = now - 1000 * cluster.settings.noReturnSeconds;
    landed.leftAt = new Map([...(workload.leftAt ?? [])].filter(([, time]) => time > since)).set(
      move.from,
      now,
    );
    cluster.put(landed, replacement?.spec ?? { ...workload.spec, id: newId }, host);
    if (host === destination) destination.backoff.reset();
    // Landing where it started is a disruption for nothing, and likely to happen again, so the wait is a long one.
    const { backoffSeconds, noReturnSeconds } = cluster.settings;
    if (host.spec.id === move.from) landed.backoff.fail(now, Math.max(backoffSeconds, noReturnSeconds));
    else landed.backoff.reset();
  }

  fail(id: string, refused: boolean, now: number): void {
    const { workload, destination } = this.#end(id);
    const { backoffSeconds } = this.#cluster.settings;
    workload.backoff.fail(now, backoffSeconds);
    if (!refused) destination.backoff.fail(now, backoffSeconds);
  }

  #end(id: string): Flight {
    const flight = this.#flights.get(id);
    if (!flight) throw new ForerunError('NOT_FOUND', `No move of ${JSON.stringify(id)} is in flight`);
    this.#flights.delete(id);
    this.#cluster.setDestination(flight.workload, undefined);
    return flight;
  }
}

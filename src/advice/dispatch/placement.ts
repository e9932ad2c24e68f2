import type { Slowdown } from '../../model/speed/host-speeds.js';
import type { Fleet } from './fleet.js';
import { type Host, type Need, scaled, secondsLeft } from './host.js';
import type { Task } from './task.js';

/** A task, with what it is taken to need. */
export interface Request extends Need {
  task: Task;
  seconds: number;
  /** A host with less memory than this will not do. */
  hostMemory: number;
}

/** When a host will have room for a task, and what will then be left over. */
interface Room {
  host: Host;
  seconds: number;
  spare: Need;
}

/** A host is taken to be this many standard deviations faster than expected, so that one in doubt gets tried. */
const OPTIMISM = 0.8;
/** A wait for a busy host is less sure than a start now, and holds others up, so it counts double. */
const WAIT_WEIGHT = 2;
/** A task waits for a better host for at most this many times as long as it would run on a free one. */
const PATIENCE = 2;
/** A task does not wait for a faster host while the ready tasks will outlast its own path this many times over. */
const DEEP_QUEUE = 2;
/** A round weighs waiting for this many tasks divided by the hosts, or two: in a large fleet it gains little. */
const WAIT_EFFORT = 200;
/** A retry waits this long for a host where it has not failed. */
const RETRY_PATIENCE_SECONDS = 300;

/** One round of choosing hosts. It remembers the slots and the room that tasks earlier in the round are waiting for. */
export class Placement {
  readonly #fleet: Fleet;
  readonly #now: number;
  readonly #readySeconds: number;
  /** For each busy host, the seconds of the tasks that have chosen to wait for it, per slot. */
  readonly #booked = new Map<Host, number>();
  /** The hosts that had room for this need. Room only shrinks during a round, so a larger need fits no others. */
  #candidates?: Need & { hosts: Host[] };
  #waitsLeft: number;
  #reservation?: Room;

  constructor(fleet: Fleet, now: number, readySeconds: number) {
    this.#fleet = fleet;
    this.#now = now;
    this.#readySeconds = readySeconds;
    this.#waitsLeft = Math.max(2, WAIT_EFFORT / fleet.summary.hosts.length);
  }

  /** The host to start the task on now; or `wait`, for a better one; or `no-room`. */
  choose(request: Request): Host | 'wait' | 'no-room' {
    const fleet = this.#fleet;
    const { task } = request;
    const { hosts, slots } = fleet.summary;
    if (!this.hasRoom(request)) {
      this.#reservation ??= this.#reserve(request);
      return 'no-room';
    }
    const isSound = this.#soundFor(request);
    const isUsable = (host: Host): boolean => this.#admits(host, request) && isSound(host);
    const usable = fleet.sample(this.#candidatesFor(request), task.job, isUsable);
    if (usable.length === 0) return 'wait';
    const isDeep = this.#readySeconds / slots > DEEP_QUEUE * task.path;
    const mayWait = hosts.length > 1 && !isDeep && this.#waitsLeft > 0;
    if (usable.length === 1 && !mayWait) return usable[0]!;

    const here = least(usable, (host) => this.#cost(request, host).total)!;
    const waited = (this.#now - task.readyAt) / 1000;
    if (!mayWait || here.cost <= request.seconds || waited > PATIENCE * here.cost) return here.item;
    this.#waitsLeft--;
    const weighed = fleet.sample(hosts, task.job, isSound);
    const booked = (host: Host): number => this.#booked.get(host) ?? 0;
    const later = least(
      weighed.filter((host) => !host.hasRoom(request) && host !== this.#reservation?.host),
      (host) =>
        WAIT_WEIGHT * (this.#roomOn(host, request).seconds + booked(host)) +
        this.#cost(request, host, true).total,
    );
    if (!later || later.cost >= here.cost) return here.item;
    // A slot goes to the most urgent task anyway, but memory and cores come free bit by bit and have to be kept.
    if (later.item.memory < Infinity || later.item.cores < Infinity)
      this.#reservation ??= this.#roomOn(later.item, request);
    // A host in a sample stands for those that were not drawn.
    const seconds = (this.#cost(request, later.item, true).seconds * hosts.length) / weighed.length;
    this.#booked.set(later.item, booked(later.item) + seconds / later.item.slots);
    return 'wait';
  }

  hasRoom(request: Request): boolean {
    return this.#candidatesFor(request).some((host) => this.#admits(host, request));
  }

  /** Call it when a task is started. */
  take(host: Host, { task, seconds, memory, cores }: Request): void {
    this.#fleet.noteChoice(task.job, host);
    if (this.#reservation?.host !== host || seconds <= this.#reservation.seconds) return;
    this.#reservation.spare.memory -= memory;
    this.#reservation.spare.cores -= cores;
  }

  slowdown(job: string, host: Host, beside = host.jobs): Slowdown {
    const probe = host.readingAt(this.#now)?.probe;
    return this.#fleet.speeds.slowdown(job, { host: host.id, time: this.#now, probe, beside });
  }

  /** The seconds that the task would take on the host, and in `total` also those that it would cost the runs there. */
  #cost({ task, seconds: usual }: Request, host: Host, isFull = false): { seconds: number; total: number } {
    const others = host.runs.size - Number(isFull);
    const beside = isFull ? scaled(host.jobs, others / host.runs.size) : host.jobs;
    let seconds = usual * hopedPace(this.slowdown(task.job, host, beside));
    let [harm, overrun] = [0, 1];
    for (const run of host.runs) {
      const overlap = Math.min(seconds, secondsLeft(run, this.#now));
      harm += overlap * this.#fleet.speeds.harm(run.task.job, task.job, others - 1);
      // A host that has turned slow shows it in its overdue runs, long before one of them ends.
      const elapsed = (this.#now - run.time) / 1000;
      if (run.prediction && elapsed > run.prediction.high) overrun = Math.max(overrun, elapsed / run.seconds);
    }
    seconds *= overrun;
    return { seconds, total: seconds + (harm * others) / (host.runs.size || 1) };
  }

  /** Which hosts a task may go to. It avoids a host only if another is left, so that nothing stalls. */
  #soundFor({ task, hostMemory }: Request): (host: Host) => boolean {
    const isLarge = (host: Host): boolean => host.slots > 0 && host.memory >= hostMemory;
    const works = (host: Host): boolean => isLarge(host) && !host.backoff.holds(task.job, this.#now);
    const isPatient = this.#now - task.readyAt < 1000 * RETRY_PATIENCE_SECONDS;
    const isUntried = (host: Host): boolean => works(host) && !(isPatient && task.failedOn.includes(host.id));
    return [isUntried, works].find((test) => this.#fleet.summary.hosts.some(test)) ?? isLarge;
  }

  #candidatesFor(request: Request): Host[] {
    const { memory, cores } = request;
    if (!this.#candidates || memory < this.#candidates.memory || cores < this.#candidates.cores) {
      const hosts = [...this.#fleet.open].filter((host) => host.hasRoom(request));
      this.#candidates = { memory, cores, hosts };
    }
    return this.#candidates.hosts;
  }

  #admits(host: Host, request: Request): boolean {
    if (host.memory < request.hostMemory || !host.hasRoom(request)) return false;
    if (this.#reservation?.host !== host) return true;
    const { seconds, spare } = this.#reservation;
    const endsInTime = request.task.estimate.prediction !== undefined && request.seconds <= seconds;
    return endsInTime || (request.memory <= spare.memory && request.cores <= spare.cores);
  }

  /**
   * Keeps a host for the most urgent task that has no room, or small tasks would take its room for ever. Others start
   * there only if they do not delay it (EASY backfilling).
   */
  #reserve(request: Request): Room | undefined {
    const fleet = this.#fleet;
    const { task } = request;
    const isFit = this.#soundFor(request);
    const kept = fleet.byId.get(task.reservedOn ?? '');
    const hosts = kept && isFit(kept) ? [kept] : fleet.sample(fleet.summary.hosts, task.job, isFit);
    const rooms = hosts.map((host) => this.#roomOn(host, request));
    const soonest = least(rooms, ({ seconds }) => seconds)?.item;
    task.reservedOn = soonest?.host.id;
    return soonest;
  }

  #roomOn(host: Host, need: Need): Room {
    const used = { ...host.used };
    let count = host.runs.size;
    let seconds = 0;
    const ends = [...host.runs].map((run) => ({ run, left: secondsLeft(run, this.#now) }));
    for (const { run, left } of ends.sort((one, other) => one.left - other.left)) {
      if (host.hasRoom(need, used, count--)) break;
      used.memory -= run.memory;
      used.cores -= run.cores;
      seconds = left;
    }
    const memory = host.memory - used.memory - need.memory;
    return { host, seconds, spare: { memory, cores: host.cores - used.cores - need.cores } };
  }
}

/** How many times as long as usual a run is taken to last, giving its host the benefit of the doubt. */
export function hopedPace({ log, variance }: Slowdown): number {
  return Math.exp(log - OPTIMISM * Math.sqrt(variance));
}

function least<T>(items: T[], costOf: (item: T) => number): { item: T; cost: number } | undefined {
  let best: { item: T; cost: number } | undefined;
  for (const item of items) {
    const cost = costOf(item);
    if (!best || cost < best.cost) best = { item, cost };
  }
  return best;
}

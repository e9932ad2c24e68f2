import { setImmediate } from 'node:timers';
import type { Notices } from '../core/notices.js';
import { clamp } from '../core/statistics.js';
import { LONGEST_TIMER_MS } from '../core/time.js';
import { followRun } from '../model/progress.js';
import { type TimeLeft, timeLeft } from '../model/time-left.js';
import { newId } from '../store/ids.js';
import type { StoreLink } from '../store/link.js';
import { runningKey } from '../store/rows.js';
import { resultIfLost } from './command/result.js';
import type { RunningCommand } from './command/started.js';
import type { JobState } from './history/job-state.js';
import type { Outbox } from './outbox.js';
import { processEntries, processEntry, type RunEntry, SILENT_SECONDS } from './running.js';
import { readTicket, runOf, type Ticket } from './ticket.js';
import type { ForerunEvent } from './types.js';

/** Three renewals fit into the silence after which a process counts as dead. */
const RENEW_MS = 10_000;
/** A ticket that is never finished is given up after a day, or after so many times the top of its range. */
const SHORTEST_RUN_LEASE_SECONDS = 86_400;
const LEASE_PER_HIGH = 5;
/** A lost command is stored by the next process that opens the store, which for a monthly job is a month later. */
const COMMAND_LEASE_SECONDS = 40 * 86_400;
/** A command's time left is published whenever it has run this much longer, between once a second and once a renewal. */
const PROGRESS_SHARE = 0.05;
const LEAST_PROGRESS_MS = 1000;

/** One listener serves all instances, since Node warns of more than ten. */
const handOvers = new Set<() => void>();
const handOverAll = (): void => handOvers.forEach((handOver) => handOver());

interface Held {
  entry: RunEntry;
  /** Any process may finish a ticket. So that a finished one is never entered again, it is written only once. */
  isTicket: boolean;
  leaseSeconds: number;
  /** On the monotonic clock: when its record has to be written again. Infinite while a write is under way. */
  renewAt: number;
  overdueTimer?: NodeJS.Timeout;
  progressTimer?: NodeJS.Timeout;
}

/** Enters this process's running jobs in the store, and says when one is overdue. No job waits for it or fails by it. */
export class Leases {
  readonly #owner = newId();
  readonly #runs = new Map<string, Held>();
  #heartbeat?: NodeJS.Timeout;

  constructor(
    private readonly link: StoreLink,
    private readonly outbox: Outbox,
    private readonly notices: Notices<ForerunEvent>,
    private readonly now: () => number,
  ) {}

  enter(ticket: Ticket, timedHere: boolean): void {
    const { job, id, host = '', time: startedAt, labels, execution, predicted, limitSeconds = 0 } = ticket;
    const entry = { job, id, host, startedAt, labels, execution, predicted, owner: this.#owner };
    const longest = Math.max(LEASE_PER_HIGH * (predicted?.high ?? 0), limitSeconds);
    const leaseSeconds = Math.max(SHORTEST_RUN_LEASE_SECONDS, longest);
    const held: Held = { entry, isTicket: !timedHere, leaseSeconds, renewAt: Infinity };
    this.leave(ticket);
    this.#runs.set(runningKey(ticket), held);
    if (predicted && 1000 * predicted.high < LONGEST_TIMER_MS)
      held.overdueTimer = setTimeout(() => this.#reportOverdue(held), 1000 * predicted.high).unref();
    if (!this.#heartbeat) {
      this.#heartbeat = setInterval(() => this.#renew(), RENEW_MS).unref();
      if (handOvers.size === 0) process.on('beforeExit', handOverAll);
      handOvers.add(this.#handOver);
      void this.#put(this.#owner, processEntry(), SILENT_SECONDS);
    }
    // A job that ends before the event loop turns need never be entered.
    setImmediate(() => this.#runs.get(runningKey(ticket)) === held && this.#putRun(held));
  }

  /** Publishes a command's PID now, and its time left as it runs, in the store and as events. It gives that time too. */
  follow(ticket: Ticket, command: RunningCommand, state?: JobState): () => TimeLeft | undefined {
    const predicted = readTicket(ticket);
    const timeLeftNow = (): TimeLeft | undefined => {
      const byWallTime = predicted && timeLeft(predicted, command.seconds);
      return byWallTime && state ? followRun(state.work, ticket, command.cpuTrace, byWallTime) : byWallTime;
    };
    const held = this.#runs.get(runningKey(ticket));
    if (!held) return timeLeftNow;
    const { entry } = held;
    const pids = [command.pid, command.supervisorPid];
    const save = (): void => {
      entry.ifLost = runOf(ticket, resultIfLost(command));
      this.#putRun(held);
      // Until its first sample, the spool already has all that is needed of a supervised command.
      if (command.seconds > 0 || !command.supervisorPid) this.outbox.hold(entry.job, entry.ifLost, pids);
    };
    const publish = (): void => {
      save();
      const waitMs = clamp(1000 * PROGRESS_SHARE * command.seconds, LEAST_PROGRESS_MS, RENEW_MS);
      held.progressTimer = setTimeout(update, waitMs).unref();
    };
    const update = (): void => {
      const left = timeLeftNow();
      entry.left = left && { ...left, at: this.now() };
      publish();
      if (left) this.notices.emit({ type: 'progress', job: entry.job, id: entry.id, timeLeft: left });
    };
    entry.pid = command.pid;
    entry.processes = processEntries(pids);
    held.leaseSeconds = Math.max(held.leaseSeconds, COMMAND_LEASE_SECONDS);
    command.onNearLimit = save;
    publish();
    return timeLeftNow;
  }

  /** For a run that has ended. Its record goes when the run is stored. */
  leave(run: { job: string; id: string }): void {
    const held = this.#runs.get(runningKey(run));
    clearTimeout(held?.overdueTimer);
    clearTimeout(held?.progressTimer);
    this.#runs.delete(runningKey(run));
  }

  /** For a run that will not be stored. */
  drop(ticket: Ticket): void {
    this.leave(ticket);
    this.outbox.release(ticket);
    this.#delete(runningKey(ticket));
  }

  close(): void {
    if (this.#heartbeat) this.#handOver();
    for (const { entry } of this.#runs.values()) this.leave(entry);
  }

  /** When this process ends in good order, its tickets have not been lost: they stay for as long as their leases. */
  readonly #handOver = (): void => {
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
    handOvers.delete(this.#handOver);
    if (handOvers.size === 0) process.off('beforeExit', handOverAll);
    const longest = this.#tickets().reduce((most, each) => Math.max(most, each.leaseSeconds), 0);
    if (longest > 0) void this.#put(this.#owner, {}, longest);
    else this.#delete(this.#owner);
  };

  #tickets(): Held[] {
    return [...this.#runs.values()].filter(({ isTicket }) => isTicket);
  }

  #renew(): void {
    if (this.#runs.size === 0) return this.#handOver();
    void this.#put(this.#owner, processEntry(), SILENT_SECONDS);
    const soon = performance.now() + 2 * RENEW_MS;
    for (const held of this.#runs.values()) if (!held.isTicket && held.renewAt <= soon) this.#putRun(held);
    const tickets = this.#tickets().filter(({ renewAt }) => renewAt !== Infinity);
    if (tickets.length === 0) return;
    // Forgets those that other processes have finished, and those whose leases are over.
    void this.link.inBackground(async ({ records }, signal) => {
      const listed = await records.list('running', { signal });
      const open = new Set(listed.flatMap(({ key, live }) => (live ? key : [])));
      for (const { entry } of tickets) if (!open.has(runningKey(entry))) this.leave(entry);
    });
  }

  #reportOverdue({ entry: { job, id, host, startedAt }, isTicket }: Held): void {
    void this.link.inBackground(async ({ records }, signal) => {
      if (!isTicket || (await records.read('running', runningKey({ job, id }), { signal })))
        this.notices.emit({ type: 'overdue', job, id, host, startedAt });
    });
  }

  #putRun(held: Held): void {
    held.renewAt = Infinity;
    void this.#put(runningKey(held.entry), held.entry, held.leaseSeconds).then((written) => {
      held.renewAt = written ? performance.now() + 1000 * held.leaseSeconds : 0;
    });
  }

  #put(key: string, value: object, leaseSeconds: number): Promise<boolean> {
    return this.link.inBackground(({ records }, signal) =>
      records.put('running', key, JSON.stringify(value), { leaseSeconds, signal }),
    );
  }

  #delete(key: string): void {
    void this.link.inBackground(({ records }, signal) => records.delete('running', key, { signal }));
  }
}

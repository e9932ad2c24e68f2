import { setMaxListeners } from 'node:events';
import type { Notices } from '../core/notices.js';
import { checkTuple } from '../core/run.js';
import { clamp } from '../core/statistics.js';
import type { TimeLeft } from '../model/time-left.js';
import { resultIfLost } from './command/result.js';
import type { RunningCommand } from './command/started.js';
import { after, LONGEST_TIMER_MS } from '../core/time.js';
import type { StoreLink } from './history/store-link.js';
import { newId } from '../store/ids.js';
import { runningKey } from '../store/rows.js';
import type { TupleStore } from '../store/tuple-store.js';
import { reportPath, storeLost } from './lost-runs.js';
import { type OwnerEntry, processEntry, type RunEntry } from './running.js';
import type { Ticket } from './ticket.js';
import type { ForerunEvent } from './types.js';

/** A process counts as dead when it has missed three renewals. */
const RENEW_MS = 10_000;
const OWNER_LEASE_SECONDS = 35;
/** A ticket that is never finished is given up after a day, or after so many times the top of its range. */
const SHORTEST_RUN_LEASE_SECONDS = 86_400;
const LEASE_PER_HIGH = 5;
/** A run that is expected to take less is given a turn of the event loop in which to end, before it is entered. */
const BRIEF_RUN_SECONDS = 0.01;
/** A lost command is stored by the next process that opens the store, which for a monthly job is a month later. */
const COMMAND_LEASE_SECONDS = 40 * 86_400;
const RECOVERY_PAUSE_MS = 100;
const RECOVERY_WAIT_SECONDS = 0.2;
/** A command's time left is published whenever it has run this much longer, between once a second and once a renewal. */
const PROGRESS_SHARE = 0.05;
const LEAST_PROGRESS_MS = 1000;

/** One listener serves all instances, since Node warns of more than ten. */
const handOvers = new Set<() => void>();
const handOverAll = (): void => handOvers.forEach((handOver) => handOver());

interface Held {
  entry: RunEntry;
  leaseSeconds: number;
  /** On the monotonic clock: when its record has to be written again. Infinite while a write is under way. */
  renewAt: number;
  overdueTimer?: NodeJS.Timeout;
  progressTimer?: NodeJS.Timeout;
}

/** Enters this process's running jobs in the store, and says when one is overdue. No job waits for it or fails by it. */
export class Leases {
  readonly #link: StoreLink;
  readonly #notices: Notices<ForerunEvent>;
  readonly #now: () => number;
  readonly #owner = newId();
  /** Runs that this process times itself. */
  readonly #timed = new Map<string, Held>();
  /** Tickets, which any process may finish. They are written once, so that a finished one is never entered again. */
  readonly #tickets = new Map<string, Held>();
  readonly #writes = new Set<Promise<unknown>>();
  readonly #closed = new AbortController();
  #heartbeat?: NodeJS.Timeout;
  #recoverAt = 0;

  constructor(link: StoreLink, notices: Notices<ForerunEvent>, now: () => number) {
    this.#now = now;
    this.#link = link;
    this.#notices = notices;
    setMaxListeners(0, this.#closed.signal);
  }

  enter(ticket: Ticket, timedHere: boolean): void {
    const { job, id, host = '', time: startedAt, labels, execution, predicted, limitSeconds = 0 } = ticket;
    const entry = { job, id, host, startedAt, labels, execution, predicted, owner: this.#owner };
    const longest = Math.max(LEASE_PER_HIGH * (predicted?.high ?? 0), limitSeconds);
    const leaseSeconds = Math.max(SHORTEST_RUN_LEASE_SECONDS, longest);
    const held: Held = { entry, leaseSeconds, renewAt: Infinity };
    this.leave(ticket);
    (timedHere ? this.#timed : this.#tickets).set(runningKey(ticket), held);
    if (predicted && 1000 * predicted.high < LONGEST_TIMER_MS)
      held.overdueTimer = setTimeout(() => this.#reportOverdue(entry), 1000 * predicted.high).unref();
    if (!this.#heartbeat) {
      this.#heartbeat = setInterval(() => this.#renew(), RENEW_MS).unref();
      if (handOvers.size === 0) process.on('beforeExit', handOverAll);
      handOvers.add(this.#handOver);
      this.#putOwner(processEntry(), OWNER_LEASE_SECONDS);
    }
    this.#putRun(held);
  }

  /** Publishes a command's PID now, and its time left as it runs, in the store and as `progress` events. */
  follow(ticket: Ticket, command: RunningCommand, timeLeft: () => TimeLeft | undefined): void {
    const held = this.#timed.get(runningKey(ticket));
    if (!held) return;
    const { entry } = held;
    const write = (): void => {
      entry.ifLost = checkTuple({ ...ticket, ...resultIfLost(command) });
      this.#putRun(held);
    };
    const publish = (): void => {
      write();
      const waitMs = clamp(1000 * PROGRESS_SHARE * command.seconds, LEAST_PROGRESS_MS, RENEW_MS);
      held.progressTimer = setTimeout(update, waitMs).unref();
    };
    const update = (): void => {
      const left = timeLeft();
      entry.left = left && { ...left, at: this.#now() };
      publish();
      if (left) this.#notices.emit({ type: 'progress', job: entry.job, id: entry.id, timeLeft: left });
    };
    entry.pid = command.pid;
    entry.processes = [command.pid, command.supervisorPid ?? []].flat().map((pid) => processEntry(pid));
    held.leaseSeconds = Math.max(held.leaseSeconds, COMMAND_LEASE_SECONDS);
    command.onNearLimit = write;
    publish();
  }

  reportPath(ticket: Ticket): string {
    return reportPath({ ...ticket, owner: this.#owner });
  }

  /** Stores the commands that other processes have lost. A slow store is left to it. */
  async recover(): Promise<void> {
    if (performance.now() < this.#recoverAt) return;
    this.#recoverAt = performance.now() + RECOVERY_PAUSE_MS;
    this.#write(storeLost);
    await this.written(RECOVERY_WAIT_SECONDS);
  }

  /** For a run that has ended. Its record goes when the run is stored. */
  leave(run: { job: string; id: string }): void {
    const key = runningKey(run);
    for (const runs of [this.#timed, this.#tickets]) {
      clearTimeout(runs.get(key)?.overdueTimer);
      clearTimeout(runs.get(key)?.progressTimer);
      runs.delete(key);
    }
  }

  /** For a run that will not be stored. */
  drop(ticket: Ticket): void {
    this.leave(ticket);
    this.#write((store, signal) => store.records.delete('running', runningKey(ticket), { signal }));
  }

  /** Waits for the writes so far, but for no longer than `seconds`. */
  async written(seconds: number): Promise<void> {
    await new Promise<void>((resolve) => {
      const cancel = after(seconds, resolve);
      void Promise.all(this.#writes).then(() => (cancel(), resolve()));
    });
  }

  async close(waitSeconds: number): Promise<void> {
    if (this.#heartbeat) this.#handOver();
    await this.written(waitSeconds);
    for (const { entry } of [...this.#timed.values(), ...this.#tickets.values()]) this.leave(entry);
    this.#closed.abort();
  }

  /** When this process ends in good order, its tickets have not been lost: they stay for as long as their leases. */
  readonly #handOver = (): void => {
    clearInterval(this.#heartbeat);
    this.#heartbeat = undefined;
    handOvers.delete(this.#handOver);
    if (handOvers.size === 0) process.off('beforeExit', handOverAll);
    const longest = [...this.#tickets.values()].reduce((most, each) => Math.max(most, each.leaseSeconds), 0);
    if (longest > 0) this.#putOwner({}, longest);
    else this.#write((store, signal) => store.records.delete('running', this.#owner, { signal }));
  };

  #renew(): void {
    if (this.#timed.size + this.#tickets.size === 0) return this.#handOver();
    const now = performance.now();
    this.#putOwner(processEntry(), OWNER_LEASE_SECONDS);
    for (const held of this.#timed.values()) if (held.renewAt <= now + 2 * RENEW_MS) this.#putRun(held);
    if (this.#tickets.size > 0) this.#forgetFinishedTickets();
  }

  /** Those that other processes have finished, and those whose leases are over. */
  #forgetFinishedTickets(): void {
    const asked = [...this.#tickets];
    this.#write(async (store, signal) => {
      const records = await store.records.list('running', { signal });
      const open = new Set(records.flatMap(({ key, live }) => (live ? key : [])));
      for (const [key, { entry, renewAt }] of asked)
        if (!open.has(key) && renewAt !== Infinity) this.leave(entry);
    });
  }

  #reportOverdue({ job, id, host, startedAt }: RunEntry): void {
    const key = runningKey({ job, id });
    const report = (): void => this.#notices.emit({ type: 'overdue', job, id, host, startedAt });
    if (this.#timed.has(key)) return report();
    this.#write(async (store, signal) => (await store.records.read('running', key, { signal })) && report());
  }

  #putOwner(entry: OwnerEntry, leaseSeconds: number): void {
    const text = JSON.stringify(entry);
    this.#write((store, signal) => store.records.put('running', this.#owner, text, { leaseSeconds, signal }));
  }

  #putRun(held: Held): void {
    const { entry, leaseSeconds } = held;
    const key = runningKey(entry);
    held.renewAt = Infinity;
    const put = async (store: TupleStore, signal: AbortSignal): Promise<void> => {
      if ((entry.predicted?.high ?? Infinity) < BRIEF_RUN_SECONDS) await new Promise(setImmediate);
      // It can have ended meanwhile, or while the store was being opened.
      if (!this.#timed.has(key) && !this.#tickets.has(key)) return;
      await store.records.put('running', key, JSON.stringify(entry), { leaseSeconds, signal });
      held.renewAt = performance.now() + 1000 * leaseSeconds;
    };
    this.#write(put, () => (held.renewAt = 0));
  }

  /** Trouble with the store shows when a run is stored, so it is not reported here. */
  #write(work: (store: TupleStore, signal: AbortSignal) => Promise<unknown>, onFailure?: () => void): void {
    const writing = this.#link
      .open()
      .then((store) => work(store, this.#closed.signal))
      .catch(() => onFailure?.())
      .finally(() => this.#writes.delete(writing));
    this.#writes.add(writing);
  }
}

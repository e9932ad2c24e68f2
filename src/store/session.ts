import { setMaxListeners } from 'node:events';
import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { checkSignal } from '../core/checks.js';
import { codeOf, ForerunError } from '../core/errors.js';
import { sleep, untilAborted } from '../core/time.js';
import type { Location } from './address.js';
import { type Change, commitChanges } from './changes.js';
import { countOf, type Database, ROWS_PER_STATEMENT, type Settings, type Sql } from './sql.js';

type Work<T> = (database: Database) => Promise<T>;

/** Changes that share a transaction, and its deadline. */
interface Group {
  members: { change: Change; signal?: AbortSignal }[];
  deadline: number;
  added: Promise<Set<Change>>;
}

const LONGEST_GATHERING_MS = 10;
/** A change that joins a group loses at most this much of its time to wait. */
const LATEST_JOINING_MS = 250;
/** Doubling would leave the store idle for about as long again as each wait for it. */
const PAUSE_GROWTH = 1.3;
const LONGEST_PAUSE_MS = 50;

/** A database that is opened on first use. Calls are tried again while it is busy, and writes keep their order. */
export class Session {
  /** Opened for reading, a store may be missing or of an older format. Undefined until it is open. */
  found?: Database['found'];
  /** Why calls are having to wait. Undefined once a write has gone through. */
  obstacle?: ForerunError;
  readonly #inOrder = pLimit(1);
  readonly #reads = { waiting: 0, since: 0 };
  readonly #writes = { waiting: 0, since: 0 };
  readonly #closed = new AbortController();
  #database?: Promise<Database>;
  /** The last write in the queue, if changes may still join it. */
  #group?: Group;
  #closing?: Promise<void>;

  constructor(
    readonly location: Location,
    readonly settings: Settings,
  ) {
    setMaxListeners(0, this.#closed.signal);
  }

  /** How long the database has answered no read, or no write. Time in our own queue does not count. */
  get silentMs(): number {
    const busy = [this.#reads, this.#writes].filter(({ waiting }) => waiting > 0);
    return Math.max(0, ...busy.map(({ since }) => performance.now() - since));
  }

  async open(signal?: AbortSignal): Promise<void> {
    if (!this.found) await this.call(async () => undefined, signal);
  }

  /** The rows of each statement, from one consistent view. */
  async read<Rows extends unknown[][]>(statements: Sql[], signal?: AbortSignal): Promise<Rows> {
    return (await this.call((database) => database.read(statements), signal)).map(({ rows }) => rows) as Rows;
  }

  async select<Row>(statement: Sql, signal?: AbortSignal): Promise<Row[]> {
    return (await this.read<[Row[]]>([statement], signal))[0];
  }

  /** Gives the rows of the counted statements. Once aborted, a write that a server already has may still take effect. */
  async write(statements: Sql[], signal?: AbortSignal): Promise<number> {
    return countOf(statements, await this.callInOrder((database) => database.write(statements), signal));
  }

  /** As `write`, in one transaction with the other changes that are waiting. True for each run that was new. */
  async change(changes: Change[], signal?: AbortSignal): Promise<boolean[]> {
    const deadline = this.#deadline(signal);
    const results = changes.map(async (change) => {
      const { members, added } = this.#openGroup(deadline);
      members.push({ change, signal });
      return (await added).has(change);
    });
    return untilAborted(Promise.all(results), signal);
  }

  async call<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
    return untilAborted(this.#persist(this.#reads, work, this.#deadline(signal), signal), signal);
  }

  /** As `call`, after the writes that were asked for earlier. */
  async callInOrder<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
    this.#group = undefined;
    return untilAborted(this.#enqueue(work, this.#deadline(signal), [], signal), signal);
  }

  /** Resolves when the writes so far have ended, one way or the other. */
  written(): Promise<void> {
    return this.#inOrder(() => undefined);
  }

  checkWritable(): void {
    if (this.settings.readOnly)
      throw new ForerunError('UNSUPPORTED', `The store ${this.location.name} is open for reading only`);
  }

  /** Lets the writes already asked for finish first, unless `now`. */
  close({ now = false } = {}): Promise<void> {
    const end = async (): Promise<void> => {
      if (!now) await this.written();
      this.#closed.abort(this.#closedError());
      await (await this.#database?.catch(() => undefined))?.close();
    };
    return (this.#closing ??= end());
  }

  #openGroup(deadline: number): Group {
    const last = this.#group;
    if (last && last.members.length < ROWS_PER_STATEMENT && deadline < last.deadline + LATEST_JOINING_MS)
      return last;
    const members: Group['members'] = [];
    const wanted = (): Change[] => members.flatMap(({ change, signal }) => (signal?.aborted ? [] : change));
    const added = this.#enqueue((database) => commitChanges(database, wanted()), deadline, members);
    return (this.#group = { members, deadline, added });
  }

  #enqueue<T>(work: Work<T>, deadline: number, members: Group['members'], signal?: AbortSignal): Promise<T> {
    this.checkWritable();
    return this.#inOrder(async () => {
      // Timers and I/O get their turn, and go on getting it while the changes that they ask for fill the group.
      const end = performance.now() + LONGEST_GATHERING_MS;
      for (let before = -1; before < members.length && performance.now() < end; await setImmediate())
        before = members.length;
      if (this.#group?.members === members) this.#group = undefined;
      // Its time has gone on the writes before it, so a queue for a silent server ends in one wait.
      if (this.obstacle && performance.now() >= deadline) throw this.obstacle;
      const result = await this.#persist(this.#writes, work, deadline, signal);
      this.obstacle = undefined;
      return result;
    });
  }

  /** The one retry loop. Its back-off is exponential and random, so that processes which collided do not again. */
  async #persist<T>(
    calls: { waiting: number; since: number },
    work: Work<T>,
    deadline: number,
    signal?: AbortSignal,
  ): Promise<T> {
    if (calls.waiting++ === 0) calls.since = performance.now();
    try {
      for (let failures = 1; ; failures++) {
        try {
          const database = await (this.#database ??= this.#connect());
          for (const each of [signal, this.#closed.signal]) each?.throwIfAborted();
          const result = await work(database);
          calls.since = performance.now();
          return result;
        } catch (error) {
          if (codeOf(error) !== 'STORE_BUSY') throw error;
          this.obstacle = error as ForerunError;
          if (performance.now() >= deadline) throw error;
        }
        await sleep((Math.random() * Math.min(PAUSE_GROWTH ** failures, LONGEST_PAUSE_MS)) / 1000, signal);
      }
    } finally {
      calls.waiting--;
    }
  }

  #connect(): Promise<Database> {
    this.#closed.signal.throwIfAborted();
    return this.location.open(this.settings, this.#closed.signal).then(
      (database) => {
        this.found = database.found;
        this.obstacle = undefined;
        return database;
      },
      (error: ForerunError) => {
        this.#database = undefined;
        this.obstacle = error;
        throw error;
      },
    );
  }

  /** For a call that starts now. Throws if none may. */
  #deadline(signal?: AbortSignal): number {
    if (this.#closing) throw this.#closedError();
    checkSignal(signal)?.throwIfAborted();
    return performance.now() + 1000 * this.settings.timeoutSeconds;
  }

  #closedError(): ForerunError {
    return new ForerunError('STORE_CLOSED', `The store ${this.location.name} is closed`);
  }
}

import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { checkSignal } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { untilAborted } from '../core/time.js';
import { type Change, commitChanges } from './changes.js';
import { countOf, type Database, ROWS_PER_STATEMENT, type Sql } from './sql.js';
import { whileBusy } from './wait.js';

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

/** An open database with the rules for waiting on it: bounded, abortable, and writes in the order asked. */
export class Session {
  /** Why calls are having to wait. Undefined once a write has gone through. */
  obstacle?: ForerunError;
  readonly #database: Database;
  readonly #timeoutMs: number;
  readonly #inOrder = pLimit(1);
  readonly #calls = { reads: { waiting: 0, since: 0 }, writes: { waiting: 0, since: 0 } };
  /** The last write in the queue, if changes may still join it. */
  #group?: Group;
  #closing?: Promise<void>;
  #closed = false;

  constructor(
    readonly name: string,
    database: Database,
    timeoutSeconds: number,
    readonly readOnly: boolean,
  ) {
    this.#database = database;
    this.#timeoutMs = timeoutSeconds * 1000;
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
    this.checkWritable();
    const results = changes.map(async (change) => {
      const { members, added } = this.#openGroup(deadline);
      members.push({ change, signal });
      return (await added).has(change);
    });
    return untilAborted(Promise.all(results), signal);
  }

  async call<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
    return untilAborted(this.#persist('reads', work, this.#deadline(signal), signal), signal);
  }

  /** As `call`, after the writes that were asked for earlier. */
  async callInOrder<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
    const deadline = this.#deadline(signal);
    this.checkWritable();
    this.#group = undefined;
    return untilAborted(this.#enqueue(work, deadline, { signal }), signal);
  }

  /** How long the database has kept calls of a kind waiting. Time in our own queue does not count. */
  silentSeconds(kind: 'reads' | 'writes'): number {
    const { waiting, since } = this.#calls[kind];
    return waiting === 0 ? 0 : (performance.now() - since) / 1000;
  }

  /** Resolves when the writes so far have ended, one way or the other. */
  written(): Promise<void> {
    return this.#inOrder(() => undefined);
  }

  checkWritable(): void {
    if (this.readOnly)
      throw new ForerunError('UNSUPPORTED', `The store ${this.name} is open for reading only`);
  }

  /** Lets the writes already asked for finish first, unless `now`. */
  close({ now = false } = {}): Promise<void> {
    const end = (): Promise<void> => ((this.#closed = true), this.#database.close());
    return (this.#closing ??= now ? end() : this.written().then(end));
  }

  #openGroup(deadline: number): Group {
    const last = this.#group;
    if (last && last.members.length < ROWS_PER_STATEMENT && deadline < last.deadline + LATEST_JOINING_MS)
      return last;
    const members: Group['members'] = [];
    const wanted = (): Change[] => members.flatMap(({ change, signal }) => (signal?.aborted ? [] : change));
    const added = this.#enqueue((database) => commitChanges(database, wanted()), deadline, { members });
    return (this.#group = { members, deadline, added });
  }

  #enqueue<T>(
    work: Work<T>,
    deadline: number,
    { signal, members = [] }: { signal?: AbortSignal; members?: Group['members'] },
  ): Promise<T> {
    return this.#inOrder(async () => {
      // Timers and I/O get their turn, and go on getting it while the changes that they ask for fill the group.
      const end = performance.now() + LONGEST_GATHERING_MS;
      for (let before = -1; before < members.length && performance.now() < end; await setImmediate())
        before = members.length;
      if (this.#group?.members === members) this.#group = undefined;
      // Its time has gone on the writes before it, so a queue for a silent server ends in one wait.
      if (this.obstacle && performance.now() >= deadline) throw this.obstacle;
      const result = await this.#persist('writes', work, deadline, signal);
      this.obstacle = undefined;
      return result;
    });
  }

  async #persist<T>(
    kind: 'reads' | 'writes',
    work: Work<T>,
    deadline: number,
    signal?: AbortSignal,
  ): Promise<T> {
    const attempt = (): Promise<T> =>
      this.#closed ? Promise.reject(this.#closedError()) : work(this.#database);
    const calls = this.#calls[kind];
    if (calls.waiting++ === 0) calls.since = performance.now();
    try {
      const result = await whileBusy(attempt, deadline, signal, (error) => (this.obstacle = error));
      calls.since = performance.now();
      return result;
    } finally {
      calls.waiting--;
    }
  }

  /** For a call that starts now. Throws if none may. */
  #deadline(signal?: AbortSignal): number {
    if (this.#closing) throw this.#closedError();
    checkSignal(signal)?.throwIfAborted();
    return performance.now() + this.#timeoutMs;
  }

  #closedError(): ForerunError {
    return new ForerunError('STORE_CLOSED', `The store ${this.name} is closed`);
  }
}

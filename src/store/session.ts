import { checkSignal } from '../core/checks.js';
import { codeOf, ForerunError } from '../core/errors.js';
import { untilAborted } from '../core/time.js';
import type { Backend, RecordChange, RunRow } from './backend.js';
import { runningKey } from './rows.js';
import { Silence } from './silence.js';
import { whileBusy } from './retry.js';
import { type Commit, WriteQueue } from './write-queue.js';

/** What may be seen of a session from outside the store. */
export type Traffic = Pick<Session, 'obstacle' | 'silence' | 'written' | 'abandon'>;

type Work<T> = (backend: Backend) => Promise<T>;

/** An open back end with the rules for waiting on it: bounded, abortable, and writes in the order asked. */
export class Session {
  /** Why calls are having to wait. Undefined once a write has gone through. */
  obstacle?: ForerunError;
  readonly silence = { reads: new Silence(), writes: new Silence() };
  readonly #backend: Backend;
  readonly #timeoutMs: number;
  readonly #writes = new WriteQueue();
  #closing?: Promise<void>;
  #closed = false;

  constructor(
    readonly name: string,
    backend: Backend,
    timeoutSeconds: number,
    readonly readOnly: boolean,
  ) {
    this.#backend = backend;
    this.#timeoutMs = timeoutSeconds * 1000;
  }

  async read<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
    const deadline = this.#deadline(signal);
    return this.silence.reads.during(
      untilAborted(
        whileBusy(() => this.#attempt(work), deadline, signal),
        signal,
      ),
    );
  }

  /** Once aborted, a write that had already been sent to a server may still take effect. */
  async write<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
    const [result] = await this.#enqueue(async () => [await this.#change(work)], [work], signal);
    return result!;
  }

  /** As `write`, in one transaction with the other runs that are waiting. False for each id that was known. */
  async appendRuns(rows: RunRow[], signal?: AbortSignal): Promise<boolean[]> {
    return this.#enqueue(this.#commitGroup, rows, signal);
  }

  /** As `write`, in one transaction with the other changes of records that are waiting. */
  async changeRecord(change: RecordChange, signal?: AbortSignal): Promise<void> {
    await this.#enqueue(this.#commitGroup, [change], signal);
  }

  /** Resolves when the writes so far have ended, one way or the other. */
  written(): Promise<void> {
    return this.#writes.idle();
  }

  checkWritable(): void {
    if (this.readOnly)
      throw new ForerunError('UNSUPPORTED', `The store ${this.name} is open for reading only`);
  }

  /** Lets the writes already asked for finish first. */
  close(): Promise<void> {
    return (this.#closing ??= this.#writes.idle().then(() => this.#closeBackend()));
  }

  /** Closes at once. Writes that are still waiting are rejected. */
  abandon(): Promise<void> {
    this.#writes.clear(this.#closedError());
    return (this.#closing ??= this.#closeBackend());
  }

  #closeBackend(): Promise<void> {
    this.#closed = true;
    return this.#backend.close();
  }

  readonly #commitGroup: Commit<RunRow | RecordChange, boolean> = async (items) => {
    const rows = items.filter((item) => 'json' in item);
    const changes = new Map<string, RecordChange>();
    for (const item of items) if ('kind' in item) changes.set(`${item.kind}\0${item.key}`, item);
    // Storing a run deletes this record, so a job that has already ended need not be entered.
    for (const row of rows) changes.delete(`running\0${runningKey(row)}`);
    if (changes.size > 0) await this.#change((backend) => backend.changeRecords([...changes.values()]));
    const added = rows.length > 0 ? await this.#change((backend) => backend.appendRuns(rows)) : [];
    return items.map((item) => 'kind' in item || added.shift()!);
  };

  #enqueue<Item, T>(commit: Commit<Item, T>, items: Item[], signal?: AbortSignal): Promise<T[]> {
    const terms = { deadline: this.#deadline(signal), signal };
    this.checkWritable();
    const results = Promise.all(items.map((item) => this.#writes.add(commit, item, terms)));
    return this.silence.writes.during(untilAborted(results, signal));
  }

  async #change<T>(work: Work<T>): Promise<T> {
    const result = await this.#attempt(work);
    this.obstacle = undefined;
    return result;
  }

  async #attempt<T>(work: Work<T>): Promise<T> {
    if (this.#closed) throw this.#closedError();
    try {
      return await work(this.#backend);
    } catch (error) {
      if (codeOf(error) === 'STORE_BUSY') this.obstacle = error as ForerunError;
      throw error;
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

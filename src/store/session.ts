import { checkSignal } from '../core/checks.js';
import { codeOf, ForerunError } from '../core/errors.js';
import { untilAborted } from '../core/time.js';
import type { Backend, RecordChange, RunRow } from './backend.js';
import { whileBusy } from './retry.js';
import { type Commit, WriteQueue } from './write-queue.js';

type Work<T> = (backend: Backend) => Promise<T>;

/** An open back end with the rules for waiting on it: bounded, abortable, and writes in the order asked. */
export class Session {
  /** Why calls are having to wait. Undefined once a write has gone through. */
  obstacle?: ForerunError;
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
    return untilAborted(
      whileBusy(() => this.#attempt(work), deadline, signal),
      signal,
    );
  }

  /** Once aborted, a write that had already been sent to a server may still take effect. */
  async write<T>(work: Work<T>, signal?: AbortSignal): Promise<T> {
    return this.#enqueue(async () => [await this.#change(work)], undefined, false, signal);
  }

  /** As `write`, in one transaction with the other runs that are waiting. */
  async appendRun(row: RunRow, signal?: AbortSignal): Promise<boolean> {
    return this.#enqueue(this.#commitRuns, row, true, signal);
  }

  /** As `write`, in one transaction with the other changes of records that are waiting. */
  async changeRecord(change: RecordChange, signal?: AbortSignal): Promise<boolean> {
    return this.#enqueue(this.#commitRecords, change, true, signal);
  }

  checkWritable(): void {
    if (this.readOnly)
      throw new ForerunError('UNSUPPORTED', `The store ${this.name} is open for reading only`);
  }

  /** Lets the writes already asked for finish first. */
  close(): Promise<void> {
    return (this.#closing ??= this.#writes.idle().then(() => {
      this.#closed = true;
      return this.#backend.close();
    }));
  }

  readonly #commitRuns: Commit<RunRow, boolean> = (rows) =>
    this.#change((backend) => backend.appendRuns(rows));

  readonly #commitRecords: Commit<RecordChange, boolean> = async (changes) => {
    const lastOfEach = new Map(changes.map((change) => [`${change.kind}\0${change.key}`, change]));
    await this.#change((backend) => backend.changeRecords([...lastOfEach.values()]));
    return changes.map(() => true);
  };

  #enqueue<Item, T>(commit: Commit<Item, T>, item: Item, grouped: boolean, signal?: AbortSignal): Promise<T> {
    const deadline = this.#deadline(signal);
    this.checkWritable();
    return untilAborted(this.#writes.add(commit, item, { grouped, deadline, signal }), signal);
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

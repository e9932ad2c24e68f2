import { ForerunError } from '../core/errors.js';
import { untilAborted } from '../core/time.js';
import type { Backend } from './backend.js';
import { whileBusy } from './retry.js';

/** An open back end with the rules for waiting on it: bounded, abortable, and writes in the order asked. */
export class Session {
  readonly #backend: Backend;
  readonly #timeoutMs: number;
  #lastWrite: Promise<unknown> = Promise.resolve();
  #closing?: Promise<void>;
  #closed = false;

  constructor(
    readonly name: string,
    backend: Backend,
    timeoutSeconds: number,
  ) {
    this.#backend = backend;
    this.#timeoutMs = timeoutSeconds * 1000;
  }

  async read<T>(work: (backend: Backend) => Promise<T>, signal?: AbortSignal): Promise<T> {
    return untilAborted(this.#attempts(work, signal)(), signal);
  }

  /** Once aborted, a write that had already been sent to a server may still take effect. */
  async write<T>(work: (backend: Backend) => Promise<T>, signal?: AbortSignal): Promise<T> {
    const result = this.#lastWrite.then(this.#attempts(work, signal));
    this.#lastWrite = result.catch(() => undefined);
    return untilAborted(result, signal);
  }

  /** Lets the writes already asked for finish first. */
  close(): Promise<void> {
    return (this.#closing ??= this.#lastWrite.then(() => {
      this.#closed = true;
      return this.#backend.close();
    }));
  }

  #attempts<T>(work: (backend: Backend) => Promise<T>, signal?: AbortSignal): () => Promise<T> {
    if (this.#closing) throw this.#closedError();
    const deadline = performance.now() + this.#timeoutMs;
    const attempt = (): Promise<T> =>
      this.#closed ? Promise.reject(this.#closedError()) : work(this.#backend);
    return () => whileBusy(attempt, deadline, signal);
  }

  #closedError(): ForerunError {
    return new ForerunError('STORE_CLOSED', `The store ${this.name} is closed`);
  }
}

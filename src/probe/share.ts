import { untilAborted } from '../core/time.js';

interface Flight<T> {
  result: Promise<T>;
  controller: AbortController;
  waiting: number;
}

/** Gives callers that ask for the same thing at the same time one result. The work stops when all have given up. */
export class SharedWork<T> {
  readonly #flights = new Map<string, Flight<T>>();

  async join(key: string, work: (signal: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    signal?.throwIfAborted();
    let flight = this.#flights.get(key);
    if (!flight) {
      const controller = new AbortController();
      flight = { result: work(controller.signal), controller, waiting: 0 };
      this.#flights.set(key, flight);
    }
    flight.waiting++;
    try {
      return await untilAborted(flight.result, signal);
    } finally {
      if (--flight.waiting === 0) {
        this.#flights.delete(key);
        flight.controller.abort();
      }
    }
  }
}

import type { ArrivalModel } from '../../forecast/arrivals/arrival-model.js';
import { checkedBy, list, restore } from '../../core/shapes.js';
import type { Forerun } from '../../jobs/forerun.js';
import { readArrivals, writeArrivals } from '../../jobs/history/arrivals.js';
import { checkDescribed, type Described } from './jobs.js';

/** How many of the latest jobs stand for those to come. */
const SAMPLE_SIZE = 24;
/** A short history is saved at every step, and one of several weeks about once a minute. */
const SAVED_CHARACTERS_PER_MS = 4;

const checkSample = list(checkedBy(checkDescribed));

/** Counts a queue's arrivals by step, learns each step once it is over, and keeps what it learnt in the store. */
export class ArrivalLog {
  /** Undefined until the store has been read, so that a store which is down is never overwritten with less. */
  model: ArrivalModel | undefined;
  sample: Described[] = [];
  readonly #forerun: Forerun;
  readonly #name: string;
  readonly #stepMs: number;
  readonly #counts = new Map<number, number>();
  /** The next step to learn. Undefined while arrivals are not being counted. */
  #next: number | undefined;
  #due: number | undefined;
  /** Jobs that were counted when they fell due, and whose event is still to come. */
  #owed = 0;
  #saveAt = 0;

  constructor(forerun: Forerun, name: string, stepSeconds: number) {
    [this.#forerun, this.#name, this.#stepMs] = [forerun, name, 1000 * stepSeconds];
  }

  /** A job has become ready to run. */
  count(time: number): void {
    if (this.#next === undefined) return;
    const step = Math.floor(time / this.#stepMs);
    this.#counts.set(step, (this.#counts.get(step) ?? 0) + 1);
  }

  remember(jobs: Described[]): void {
    this.sample = [...this.sample, ...jobs].slice(-SAMPLE_SIZE);
  }

  /** Events may have been missed, so the steps until the next whole one count as not observed, and not as quiet. */
  interrupt(): void {
    this.#next = this.#due = undefined;
    this.#owed = 0;
    this.#counts.clear();
  }

  /**
   * Learns the steps that were over by `time`. A delayed job has no event until a worker moves it on, so `due`, the
   * number of those that wait for that, counts it at the time when it fell due.
   */
  advance(time: number, due: number): void {
    const present = Math.floor(time / this.#stepMs);
    if (!this.model || (this.#next ?? 0) > present + 1) return this.interrupt();
    const newlyDue = due - (this.#due ?? due);
    this.#due = due;
    this.#owed -= newlyDue;
    for (this.#next ??= present + 1; this.#next < present; this.#next++) {
      const step = this.#next;
      const count = (this.#counts.get(step) ?? 0) - this.#owed;
      // An event can fall in the step after the one that owes it. A job that was removed never has one.
      this.#owed = newlyDue < 0 ? Math.max(0, -count) : 0;
      this.model.learn({ time: step * this.#stepMs, count: Math.max(0, count) });
    }
    for (const step of this.#counts.keys()) if (step < present) this.#counts.delete(step);
  }

  async load(signal: AbortSignal): Promise<void> {
    if (this.model) return;
    const stepSeconds = this.#stepMs / 1000;
    const { model, extra } = await readArrivals(await this.#forerun.openStore(), this.#name, {
      stepSeconds,
      signal,
    });
    if (extra !== undefined)
      this.sample = restore(extra, 'forerun-job-sample', 1, (_, json) =>
        checkSample('jobs', (json as { jobs: unknown }).jobs),
      );
    this.model = model;
  }

  /** Saves if it is time to. Pass `Infinity` to save now. */
  async save(time: number, signal: AbortSignal): Promise<void> {
    const { model, sample } = this;
    if (!model || time < this.#saveAt) return;
    const extra = { format: 'forerun-job-sample', version: 1, jobs: sample };
    const written = await writeArrivals(
      await this.#forerun.openStore(),
      this.#name,
      { model, extra },
      { signal },
    );
    this.#saveAt = time + written / SAVED_CHARACTERS_PER_MS;
  }
}

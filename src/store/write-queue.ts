import { setImmediate } from 'node:timers/promises';
import { codeOf } from '../core/errors.js';
import { pause } from './retry.js';

/** Does one write, or a group of them, and gives a result for each. */
export type Commit<Item, Result> = (items: Item[]) => Promise<Result[]>;

interface Entry {
  commit: Commit<unknown, unknown>;
  item: unknown;
  deadline: number;
  signal?: AbortSignal;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** SQLite commits this many in a few milliseconds, during which the event loop stands still. */
const LARGEST_GROUP = 100;
const LONGEST_GATHERING_MS = 10;

/** Writes in the order asked, with group commit. One that meets a lock is tried again until its deadline. */
export class WriteQueue {
  readonly #entries: Entry[] = [];
  #draining?: Promise<void>;

  add<Item, Result>(
    commit: Commit<Item, Result>,
    item: Item,
    terms: Pick<Entry, 'deadline' | 'signal'>,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.#entries.push({ commit: commit as Entry['commit'], item, ...terms, resolve, reject });
      this.#draining ??= this.#drain();
    });
  }

  /** Resolves when every write has ended, one way or the other. */
  async idle(): Promise<void> {
    await this.#draining;
  }

  /** Rejects the writes that have not been sent. */
  clear(reason: Error): void {
    for (const entry of this.#entries.splice(0)) entry.reject(reason);
  }

  async #drain(): Promise<void> {
    for (let failures = 0; this.#entries.length > 0;) {
      await (failures > 0 ? pause(failures) : this.#gather());
      failures = (await this.#commitNext()) ? 0 : failures + 1;
    }
    this.#draining = undefined;
  }

  /** Gives timers and I/O their turn, and goes on doing so while the writes that they ask for fill the group. */
  async #gather(): Promise<void> {
    const end = performance.now() + LONGEST_GATHERING_MS;
    for (let before = 0; before < this.#entries.length;) {
      before = this.#entries.length;
      await setImmediate();
      if (before >= LARGEST_GROUP || performance.now() > end) return;
    }
  }

  /** False if the store was busy. */
  async #commitNext(): Promise<boolean> {
    const group = this.#takeGroup();
    if (!group[0]) return true;
    try {
      const results = await group[0].commit(group.map(({ item }) => item));
      group.forEach((entry, index) => entry.resolve(results[index]));
      return true;
    } catch (error) {
      const busy = codeOf(error) === 'STORE_BUSY';
      const now = performance.now();
      for (const entry of busy ? [...group, ...this.#entries.splice(0)] : group) {
        if (busy && now < entry.deadline) this.#entries.push(entry);
        else entry.reject(error);
      }
      return !busy;
    }
  }

  /** Removes the first write, and those right behind it that share its commit. Aborted ones are dropped. */
  #takeGroup(): Entry[] {
    const { commit } = this.#entries[0] ?? {};
    const end = this.#entries.findIndex((entry, index) => entry.commit !== commit || index === LARGEST_GROUP);
    const group = this.#entries.splice(0, end === -1 ? Infinity : end);
    for (const entry of group) if (entry.signal?.aborted) entry.reject(entry.signal.reason);
    return group.filter(({ signal }) => !signal?.aborted);
  }
}

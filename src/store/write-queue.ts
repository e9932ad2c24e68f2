import { codeOf } from '../core/errors.js';
import { pause } from './retry.js';

/** Does several writes of one sort in one transaction, and gives a result for each. */
export type Commit<Item, Result> = (items: Item[]) => Promise<Result[]>;

interface Entry {
  commit: Commit<unknown, unknown>;
  item: unknown;
  /** Whether it may be committed with others, and change places with those of other sorts that may. */
  grouped: boolean;
  deadline: number;
  signal?: AbortSignal;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** SQLite commits this many in a few milliseconds, during which the event loop stands still. */
const LARGEST_GROUP = 200;

/** Writes in the order asked, with group commit. One that meets a lock is tried again until its deadline. */
export class WriteQueue {
  #entries: Entry[] = [];
  #draining?: Promise<void>;

  add<Item, Result>(
    commit: Commit<Item, Result>,
    item: Item,
    terms: Pick<Entry, 'grouped' | 'deadline' | 'signal'>,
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

  async #drain(): Promise<void> {
    for (let failures = 0; this.#entries.length > 0;) {
      // Timers and I/O get their turn, and the writes that they ask for join the group.
      await (failures > 0 ? pause(failures) : new Promise(setImmediate));
      failures = (await this.#commitNext()) ? 0 : failures + 1;
    }
    this.#draining = undefined;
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

  /** Removes the first write and those that can be committed with it. Aborted ones are dropped on the way. */
  #takeGroup(): Entry[] {
    const group: Entry[] = [];
    const passed: Entry[] = [];
    let seen = 0;
    for (const entry of this.#entries) {
      const [first] = group;
      if (first && (!first.grouped || !entry.grouped || group.length === LARGEST_GROUP)) break;
      seen++;
      if (entry.signal?.aborted) entry.reject(entry.signal.reason);
      else (!first || first.commit === entry.commit ? group : passed).push(entry);
    }
    this.#entries = passed.concat(this.#entries.slice(seen));
    return group;
  }
}

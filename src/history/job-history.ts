import { ForerunError, messageOf } from '../core/errors.js';
import type { Learner } from '../runtime/learner.js';
import type { Shift } from '../runtime/shift.js';
import type { TupleStore } from '../store/tuple-store.js';
import type { StoredRun } from '../store/types.js';
import { JobState } from './job-state.js';

const PAGE_ROWS = 500;
const SNAPSHOT_EVERY_MS = 10_000;

/** Keeps one job's state level with the store. Runs are learnt only from there, so all processes agree. */
export class JobHistory {
  /** As far as it has been brought. */
  state?: JobState;
  /** How many runs this process has gone through, which shows whether an update got anywhere. */
  learntRuns = 0;
  readonly #job: string;
  readonly #choose: (stored?: string) => Promise<Learner | undefined>;
  readonly #onShift: (shift: Shift, run: StoredRun) => void;
  #queue: Promise<unknown> = Promise.resolve();
  #savedPosition = 0;
  #savedAt = -Infinity;

  constructor(
    job: string,
    choose: (stored?: string) => Promise<Learner | undefined>,
    onShift: (shift: Shift, run: StoredRun) => void,
  ) {
    this.#job = job;
    this.#choose = choose;
    this.#onShift = onShift;
  }

  /** Learns what was stored since the last call. Aborted, it keeps what it has learnt. */
  update(store: TupleStore, signal?: AbortSignal): Promise<JobState> {
    return this.#inTurn(async () => {
      for (;;) {
        const { state } = this;
        const { revision, model, rows } = await store.readLog(
          this.#job,
          state?.position ?? 0,
          state ? PAGE_ROWS : 0,
          { signal },
        );
        if (!state || state.revision !== revision || state.storedModel !== model) {
          await this.#startOver(store, new JobState(revision, model, await this.#choose(model)), signal);
          continue;
        }
        for (const { position, run } of rows) {
          signal?.throwIfAborted();
          await this.#learn(state, run, position);
          this.learntRuns++;
        }
        if (rows.length < PAGE_ROWS) return state;
        await new Promise(setImmediate);
      }
    });
  }

  /** Writes a snapshot if there is anything new, and unless `now` only every so often. */
  async save(store: TupleStore, signal?: AbortSignal, { now = false } = {}): Promise<void> {
    const { state } = this;
    const key = state?.snapshotKey;
    if (!state || key === undefined || state.position === this.#savedPosition) return;
    if (!now && performance.now() - this.#savedAt < SNAPSHOT_EVERY_MS) return;
    this.#savedAt = performance.now();
    const [position, text] = await this.#inTurn(async () => [state.position, state.toSnapshot()] as const);
    if (state !== this.state) return;
    await store.writeSnapshot(this.#job, key, text, { signal });
    this.#savedPosition = position;
  }

  /** Resolves when no learning is under way. */
  async idle(): Promise<void> {
    await this.#queue;
  }

  async #startOver(store: TupleStore, state: JobState, signal?: AbortSignal): Promise<void> {
    const key = state.snapshotKey;
    const snapshot = key && (await store.readSnapshot(this.#job, key, { signal }));
    if (snapshot) state.restore(snapshot);
    this.state = state;
    this.#savedPosition = state.position;
  }

  async #learn(state: JobState, run: StoredRun, position: number): Promise<void> {
    try {
      const shift = await state.learn(run, position);
      if (shift) this.#onShift(shift, run);
    } catch (cause) {
      // Half a run may have been learnt.
      this.state = undefined;
      throw new ForerunError('TRAINING_FAILED', `The model of ${this.#job} failed: ${messageOf(cause)}`, {
        cause,
      });
    }
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#queue.then(work);
    this.#queue = result.catch(() => undefined);
    return result;
  }
}

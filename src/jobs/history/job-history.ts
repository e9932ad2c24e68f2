import { setImmediate } from 'node:timers/promises';
import { ForerunError, messageOf } from '../../core/errors.js';
import type { Learner } from '../../model/learner.js';
import type { Shift } from '../../model/shift.js';
import type { TupleStore } from '../../store/tuple-store.js';
import type { StoredRun } from '../../store/types.js';
import { JobState } from './job-state.js';
import { LearningBudget } from './learning-budget.js';

const PAGE_ROWS = 100;
const SHORT_PAGE_ROWS = 20;
/** This many of others' runs in one update cost nothing, so a few processes that take turns never fall behind. */
const FREE_RUNS = 3;
/** Learning yields to the event loop this often. */
const SLICE_MS = 2;
const MOST_OWN_RUNS = 10_000;
const SNAPSHOT_EVERY_MS = 10_000;

/** Of the run that is waiting. */
export type Moment = 'start' | 'end';

/** What one update has done so far. */
interface Effort {
  othersRuns: number;
  othersMs: number;
  caughtUp: boolean;
}

/** Keeps one job's state level with the store. Runs are learnt only from there, so all processes agree. */
export class JobHistory {
  /** As far as it has been brought. */
  state?: JobState;
  /** How many runs this process has gone through, which shows whether an update got anywhere. */
  learntRuns = 0;
  readonly #job: string;
  readonly #choose: (stored?: string) => Promise<Learner | undefined>;
  readonly #onShift: (shift: Shift) => void;
  #queue: Promise<unknown> = Promise.resolve();
  readonly #budgets: Record<Moment, LearningBudget> = {
    start: new LearningBudget({ overdraws: true }),
    // No prediction waits for what is learnt now.
    end: new LearningBudget({ overdraws: false }),
  };
  readonly #ownRuns = new Set<string>();
  #calls = 0;
  #callsServed = 0;
  #savedPosition = 0;
  #savedAt = -Infinity;

  constructor(
    job: string,
    choose: (stored?: string) => Promise<Learner | undefined>,
    onShift: (shift: Shift) => void,
  ) {
    this.#job = job;
    this.#choose = choose;
    this.#onShift = onShift;
  }

  /** Learns what was stored before the call. Aborted, it keeps what it has learnt. */
  update(store: TupleStore, signal?: AbortSignal): Promise<JobState> {
    return this.#update(store, undefined, signal);
  }

  /** As `update`, for a job that is waiting: it falls behind while other processes store runs very fast. */
  keepUp(store: TupleStore, moment: Moment, signal?: AbortSignal): Promise<JobState> {
    return this.#update(store, this.#budgets[moment], signal);
  }

  /** The state, if `keepUp` would leave it as it is. */
  heldBack(moment: Moment): JobState | undefined {
    return this.#budgets[moment].allowance() === 0 ? this.state : undefined;
  }

  /** Marks a run as this process's own, until it is learnt. */
  expect(id: string): void {
    this.#ownRuns.add(id);
    if (this.#ownRuns.size > MOST_OWN_RUNS) this.#ownRuns.delete(this.#ownRuns.values().next().value!);
  }

  /** Whether a snapshot would hold anything new. Unless `now`, one is due only every so often. */
  needsSaving({ now }: { now: boolean }): boolean {
    if (this.state?.snapshotKey === undefined || this.state.position === this.#savedPosition) return false;
    return now || performance.now() - this.#savedAt >= SNAPSHOT_EVERY_MS;
  }

  async save(store: TupleStore, signal?: AbortSignal): Promise<void> {
    const { state } = this;
    const key = state?.snapshotKey;
    if (!state || key === undefined || !this.needsSaving({ now: true })) return;
    this.#savedAt = performance.now();
    const [position, text] = await this.#inTurn(async () => [state.position, state.toSnapshot()] as const);
    if (state !== this.state) return;
    await store.learning.writeSnapshot(this.#job, key, text, { signal });
    this.#savedPosition = position;
  }

  /** Resolves when no learning is under way. */
  async idle(): Promise<void> {
    await this.#queue;
  }

  #update(store: TupleStore, budget: LearningBudget | undefined, signal?: AbortSignal): Promise<JobState> {
    const asked = ++this.#calls;
    return this.#inTurn(async () => {
      const allowed = this.state && budget ? budget.allowance() : Infinity;
      // Callers that queued up together are served by one read.
      if (this.state && (asked <= this.#callsServed || allowed === 0)) return this.state;
      const calls = this.#calls;
      const effort: Effort = { othersRuns: 0, othersMs: 0, caughtUp: false };
      try {
        return await this.#catchUp(store, allowed, effort, signal);
      } finally {
        // A store that gave nothing to learn has not put this process behind.
        if (effort.caughtUp || effort.othersRuns > 0) budget?.charge(effort.othersMs, effort);
        if (effort.caughtUp) this.#callsServed = calls;
      }
    });
  }

  async #catchUp(
    store: TupleStore,
    allowedMs: number,
    effort: Effort,
    signal?: AbortSignal,
  ): Promise<JobState> {
    let sliceStart = performance.now();
    for (;;) {
      const { state } = this;
      const limit = !state ? 0 : allowedMs === Infinity ? PAGE_ROWS : SHORT_PAGE_ROWS;
      const { revision, model, rows } = await store.learning.readLog(this.#job, state?.position ?? 0, limit, {
        signal,
      });
      if (!state || state.revision !== revision || state.storedModel !== model) {
        await this.#startOver(store, new JobState(revision, model, await this.#choose(model)), signal);
        continue;
      }
      for (const { position, run } of rows) {
        if (effort.othersMs >= allowedMs) return state;
        if (performance.now() - sliceStart > SLICE_MS) {
          await setImmediate();
          sliceStart = performance.now();
        }
        signal?.throwIfAborted();
        const [start, own] = [performance.now(), this.#ownRuns.delete(run.id)];
        const shift = await this.#learn(state, run, position);
        // Every process learns every run, but only the one that made it reports a shift.
        if (own && shift) this.#onShift(shift);
        if (!own && ++effort.othersRuns > FREE_RUNS) effort.othersMs += performance.now() - start;
        this.learntRuns++;
      }
      effort.caughtUp = rows.length < limit;
      if (effort.caughtUp) return state;
    }
  }

  async #startOver(store: TupleStore, state: JobState, signal?: AbortSignal): Promise<void> {
    const key = state.snapshotKey;
    const snapshot = key && (await store.learning.readSnapshot(this.#job, key, { signal }));
    if (snapshot) state.restore(snapshot);
    this.state = state;
    this.#savedPosition = state.position;
  }

  async #learn(state: JobState, run: StoredRun, position: number): Promise<Shift | undefined> {
    try {
      return await state.learn(run, position);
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

import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { ForerunError, messageOf } from '../../core/errors.js';
import { clamp } from '../../core/statistics.js';
import { RuntimeModel } from '../../model/default/runtime-model.js';
import type { Scorecard } from '../../model/scorecard.js';
import type { Shift } from '../../model/shift.js';
import type { RunLog } from '../../store/learning.js';
import type { TupleStore } from '../../store/tuple-store.js';
import type { StoredRun } from '../../store/types.js';
import { JobState, sealed } from './job-state.js';
import { chooseLearner, type ModelOption } from './learner-choice.js';
import { scoreLatest } from './play.js';

const PAGE_ROWS = 100;
const SHORT_PAGE_ROWS = 20;
/** Learning yields to the event loop this often. */
const SLICE_MS = 2;
const MOST_OWN_RUNS = 10_000;

// Every process learns every run, so the work would grow with the square of the number of busy writers. A token
// bucket bounds the time for which jobs wait while other processes' runs are learnt.
const SHARE_OF_TIME = 0.05;
const MOST_SAVED_MS = 500;
const FIRST_MS = 100;
/** With less in the bucket, reading the store is not worth it. */
const LEAST_MS = 5;
/** An import is one long update. With this much in the bucket a backlog of any size is learnt, at this price. */
const BACKLOG_MS = 50;
/** An update with no more of others' runs is free, so a few processes that take turns never fall behind. */
const FREE_RUNS = 3;

/** Keeps one job's state level with the store. Runs are learnt only from there, so all processes agree. */
export class JobHistory {
  /** As far as it has been brought. */
  state?: JobState;
  /** How many runs this process has gone through, which shows whether an update got anywhere. */
  learntRuns = 0;
  readonly #inTurn = pLimit(1);
  readonly #bucket = { ms: FIRST_MS, filledAt: Date.now(), behind: false };
  readonly #ownRuns = new Set<string>();
  #calls = 0;
  #callsServed = 0;
  #savedPosition = 0;

  constructor(
    readonly job: string,
    private readonly model?: ModelOption,
    private readonly onShift?: (shift: Shift) => void,
  ) {}

  /**
   * Learns what was stored before the call. Aborted, it keeps what it has learnt.
   *
   * @param mayFallBehind - For a job that is waiting, while other processes store runs very fast.
   */
  update(store: TupleStore, signal?: AbortSignal, mayFallBehind = false): Promise<JobState> {
    const asked = ++this.#calls;
    return this.#inTurn(async () => {
      const allowedMs = mayFallBehind ? this.allowedMs() : Infinity;
      // Callers that queued up together are served by one read.
      if (this.state && (asked <= this.#callsServed || allowedMs === 0)) return this.state;
      const calls = this.#calls;
      const spent = { since: 0, othersRuns: 0 };
      let caughtUp = false;
      try {
        caughtUp = await this.#catchUp(store, allowedMs, spent, signal);
        if (caughtUp) this.#callsServed = calls;
        return this.state!;
      } finally {
        const ms = performance.now() - spent.since;
        if (mayFallBehind && spent.othersRuns > (caughtUp ? FREE_RUNS : 0))
          this.#bucket.ms -= caughtUp ? Math.min(ms, BACKLOG_MS) : ms;
        // A store that gave nothing to learn has not put this process behind.
        if (caughtUp || spent.othersRuns > 0) this.#bucket.behind = !caughtUp;
      }
    });
  }

  /** The scores of the latest runs that were stored before the call, each on what had ended when it started. */
  async scorecard(store: TupleStore, signal?: AbortSignal): Promise<Scorecard> {
    const state = await this.update(store, signal);
    if (state.scorecard) return state.scorecard;
    const { position, storedModel } = state;
    const scorecard = await scoreLatest(
      (limit) => store.read(this.job, { limit, all: true, signal }),
      async () => ({
        model: new RuntimeModel(),
        chosen: await chooseLearner(this.model, this.job, storedModel),
      }),
      signal,
    );
    if (state.position === position) state.scorecard = scorecard;
    return scorecard;
  }

  /** For how long a job may now wait while others' runs are learnt. */
  allowedMs(): number {
    const bucket = this.#bucket;
    const now = Date.now();
    bucket.ms = clamp(bucket.ms + SHARE_OF_TIME * Math.max(0, now - bucket.filledAt), 0, MOST_SAVED_MS);
    bucket.filledAt = now;
    if (!this.state || (!bucket.behind && bucket.ms >= BACKLOG_MS)) return Infinity;
    return bucket.ms < LEAST_MS ? 0 : bucket.ms;
  }

  /** Marks a run as this process's own, until it is learnt. */
  expect(id: string): void {
    this.#ownRuns.add(id);
    if (this.#ownRuns.size > MOST_OWN_RUNS) this.#ownRuns.delete(this.#ownRuns.values().next().value!);
  }

  /** Writes a snapshot, if it would hold anything new. It takes its turn, so that no run is half learnt. */
  async save(store: TupleStore, signal?: AbortSignal): Promise<void> {
    const snapshot = await this.#inTurn(() => {
      const { state } = this;
      if (!state?.snapshotKey || state.position === this.#savedPosition) return undefined;
      return { key: state.snapshotKey, position: state.position, text: sealed(state) };
    });
    if (!snapshot) return;
    await store.learning.writeSnapshot(this.job, snapshot.key, snapshot.text, { signal });
    this.#savedPosition = snapshot.position;
  }

  /** False if the time ran out. That counts from the first of others' runs, and includes reading the later ones. */
  async #catchUp(
    store: TupleStore,
    allowedMs: number,
    spent: { since: number; othersRuns: number },
    signal?: AbortSignal,
  ): Promise<boolean> {
    let sliceStart = performance.now();
    for (;;) {
      const { state } = this;
      const limit = !state ? 0 : allowedMs === Infinity ? PAGE_ROWS : SHORT_PAGE_ROWS;
      const log = await store.learning.readLog(this.job, state?.position ?? 0, limit, { signal });
      if (state?.revision !== log.revision || state.storedModel !== log.model) {
        await this.#startOver(store, log, signal);
        continue;
      }
      for (const { position, run } of log.rows) {
        if (spent.othersRuns > 0 && performance.now() - spent.since >= allowedMs) return false;
        if (performance.now() - sliceStart > SLICE_MS) {
          await setImmediate();
          sliceStart = performance.now();
        }
        signal?.throwIfAborted();
        const own = this.#ownRuns.delete(run.id);
        if (!own && spent.othersRuns++ === 0) spent.since = performance.now();
        const shift = await this.#learn(state, run, position);
        // Every process learns every run, but only the one that made it reports a shift.
        if (own && shift) this.onShift?.(shift);
        this.learntRuns++;
      }
      if (log.rows.length < limit) return true;
    }
  }

  async #startOver(store: TupleStore, log: RunLog, signal?: AbortSignal): Promise<void> {
    const state = new JobState(log.revision, log.model, await chooseLearner(this.model, this.job, log.model));
    const key = state.snapshotKey;
    const snapshot = key && (await store.learning.readSnapshot(this.job, key, { signal }));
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
      const message = `The model of ${this.job} failed: ${messageOf(cause)}`;
      throw new ForerunError('TRAINING_FAILED', message, { cause });
    }
  }
}

/** Learns and scores a job's stored runs, a page at a time, and saves the result so that no other process has to. */
export async function refreshSnapshot(store: TupleStore, job: string): Promise<void> {
  const history = new JobHistory(job);
  await history.scorecard(store);
  await history.save(store);
}

import type { Notices } from '../../../core/notices.js';
import type { Conditions } from '../../../core/run.js';
import { hashOf } from '../../../model/default/table.js';
import { FEW_RUNS } from '../../../model/first-runs/prior.js';
import type { StoredRun } from '../../../store/types.js';
import type { JobState } from '../job-state.js';
import { NewestRuns } from '../newest-runs.js';
import type { StoreLink } from '../../../store/link.js';
import { PoolHistory, WORTH_SAVING } from './pool-history.js';
import { Predictor } from './predictor.js';

const SNAPSHOT_EVERY_MS = 10_000;
/** Jobs that start in quick succession share one look at the newest runs. */
const NEWEST_EVERY_MS = 1000;

/** The way from a job's state to its predictions. Other jobs' labelled runs are read only when they could help. */
export class Borrowing {
  readonly #history = new PoolHistory();
  readonly #newest = new NewestRuns();
  #newestAt = -Infinity;
  /** Only asking about a job must write nothing, not even a snapshot. */
  #hasWritten = false;
  #refreshedAt = -Infinity;
  #refreshing?: Promise<void>;

  constructor(
    private readonly link: StoreLink,
    private readonly notices: Pick<Notices, 'warn'>,
    private readonly now: () => number,
  ) {}

  /** For runs with the labels and host of `conditions`. Rejects on a bad store. */
  async predictor(
    job: string,
    state: JobState,
    conditions: Conditions,
    signal?: AbortSignal,
  ): Promise<Predictor> {
    const store = await this.link.open();
    const borrows = couldBorrow(state, conditions);
    if (conditions.host !== undefined) await this.#newest.update(store, signal);
    if (borrows) await this.#history.update(store, signal);
    return this.#predictor(job, state, conditions, borrows);
  }

  /** The same for a job about to start: after a bounded wait, it makes do with what is known of other jobs. */
  async forJob(
    job: string,
    state: JobState,
    conditions: Conditions,
    outer?: AbortSignal,
  ): Promise<Predictor> {
    const borrows = couldBorrow(state, conditions);
    if (conditions.host !== undefined && Math.abs(this.now() - this.#newestAt) >= NEWEST_EVERY_MS) {
      this.#newestAt = this.now();
      await this.link
        .briefly((store, signal) => this.#newest.update(store, signal), outer)
        .catch(() => undefined);
    }
    try {
      if (borrows) await this.link.forJob((store, signal) => this.#history.update(store, signal), outer);
    } catch (error) {
      outer?.throwIfAborted();
      this.notices.warn(error, `${job} is predicted without the latest runs of other jobs`);
    }
    return this.#predictor(job, state, conditions, borrows);
  }

  /** Who names no host, as a dispatcher does, allows for the speed of hosts itself. */
  #predictor(job: string, state: JobState, { host }: Conditions, borrows: boolean): Predictor {
    const pooled = borrows ? this.#history.pooled : undefined;
    return new Predictor(job, state, pooled, host ? this.#newest.recent : undefined);
  }

  /**
   * Hears of a run that this process stored. One labelled run in `WORTH_SAVING`, picked by its id, brings the
   * snapshot up to date. It so keeps up however short-lived the writers are, and most of them pay nothing.
   */
  noteStored(run: StoredRun): void {
    if (!hasLabels(run)) return;
    this.#hasWritten = true;
    if (hashOf(run.id) % WORTH_SAVING !== 0 || performance.now() - this.#refreshedAt < SNAPSHOT_EVERY_MS)
      return;
    this.#refreshedAt = performance.now();
    this.#refreshing = this.#refresh();
  }

  async close(): Promise<void> {
    await this.#refreshing;
    if (this.#hasWritten && this.#history.pooled) await this.#refresh();
  }

  /** A snapshot is a cache, so trouble is passed over, and what was learnt in the time allowed is saved. */
  async #refresh(): Promise<void> {
    await this.link.briefly((store, signal) => this.#history.update(store, signal)).catch(() => undefined);
    await this.link.briefly((store, signal) => this.#history.save(store, signal)).catch(() => undefined);
  }
}

function hasLabels({ labels = {} }: Conditions): boolean {
  return Object.keys(labels).length > 0;
}

/** Whether other jobs could add to a prediction. */
function couldBorrow({ model }: JobState, conditions: Conditions): boolean {
  return hasLabels(conditions) && (model.learntRuns < FEW_RUNS || model.newValues(conditions).length > 0);
}

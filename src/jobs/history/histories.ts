import { setImmediate } from 'node:timers/promises';
import pLimit from 'p-limit';
import { codeOf, ForerunError } from '../../core/errors.js';
import type { Notices } from '../../core/notices.js';
import { RecentMap } from '../../core/recent-map.js';
import type { Scorecard } from '../../model/scorecard.js';
import type { Shift } from '../../model/shift.js';
import type { StoreLink } from '../../store/link.js';
import type { ForerunEvent } from '../types.js';
import { JobHistory } from './job-history.js';
import type { JobState } from './job-state.js';
import { checkModelOption, type ModelOption } from './learner-choice.js';

/** Jobs whose state stays in memory; the others are restored from their snapshots. */
const MOST_JOBS = 1000;
const SNAPSHOT_EVERY_MS = 10_000;

/** So many turns take about a millisecond. */
const inTurn = pLimit(4);

/**
 * Resolves in a later round of the event loop, for only a few callers in each. A burst of jobs would otherwise
 * hold up the timers and I/O of those that are running, and be measured as part of their time.
 */
export function nextTurn(): Promise<void> {
  return inTurn(() => setImmediate());
}

/** The learnt state of every job that this process has dealt with. */
export class Histories {
  /** The latest run that is being stored with no caller waiting for it. Questions wait, so that they see it. */
  backgroundWrite?: Promise<void>;
  readonly #jobs = new RecentMap<string, JobHistory>(MOST_JOBS);
  /** Of the jobs that have stored a run. Only asking about a job must write nothing, not even a snapshot. */
  readonly #savedAt = new WeakMap<JobHistory, number>();

  /** @param mayFallBehind - Whether jobs go ahead without the runs that other processes store very fast. */
  constructor(
    private readonly link: StoreLink,
    private readonly notices: Notices<ForerunEvent>,
    private readonly model: ModelOption,
    private readonly mayFallBehind: boolean,
  ) {
    checkModelOption(model);
  }

  /** A job's state with every stored run learnt. Rejects on a bad store. */
  async current(job: string, signal?: AbortSignal): Promise<JobState> {
    await this.backgroundWrite;
    await nextTurn();
    return this.#history(job).update(await this.link.open(), signal);
  }

  /** The scores of a job's latest runs. Rejects on a bad store. */
  async scorecard(job: string, signal?: AbortSignal): Promise<Scorecard> {
    await this.backgroundWrite;
    return this.#history(job).scorecard(await this.link.open(), signal);
  }

  /** For a job about to start: the current state, or after a bounded wait the last one known. */
  async forJob(job: string, outer?: AbortSignal): Promise<JobState | undefined> {
    const history = this.#history(job);
    try {
      // Jobs that have waited for one read would otherwise all start at once.
      return await this.#keepUp(history, outer).finally(nextTurn);
    } catch (error) {
      outer?.throwIfAborted();
      this.notices.warn(error, `${job} runs ${history.state ? 'on older history' : 'with no prediction'}`);
      return history.state;
    }
  }

  /** Stores a run with `write`, which says whether it did, and then learns it. */
  async add(job: string, id: string, write: () => Promise<boolean>): Promise<boolean> {
    const history = this.#history(job);
    history.expect(id);
    if (!(await write())) return false;
    await this.#keepUp(history).catch((error: unknown) => {
      // A long history is learnt bit by bit, which matters only to a job that has to start without it.
      if (codeOf(error) !== 'TIMEOUT')
        this.notices.warn(error, `a run of ${job} is stored and will be learnt later`);
    });
    if (performance.now() - (this.#savedAt.get(history) ?? -Infinity) >= SNAPSHOT_EVERY_MS)
      await this.#save(history);
    return true;
  }

  async close(): Promise<void> {
    const written = [...this.#jobs.values()].filter((history) => this.#savedAt.has(history));
    this.#jobs.clear();
    await Promise.all(written.map((history) => this.#save(history)));
  }

  async #keepUp(history: JobHistory, outer?: AbortSignal): Promise<JobState> {
    await nextTurn();
    if (history.allowedMs() === 0) return history.state!;
    const learnt = history.learntRuns;
    try {
      return await this.link.forJob(
        (store, signal) => history.update(store, signal, this.mayFallBehind),
        outer,
      );
    } catch (error) {
      if (codeOf(error) !== 'STORE_BUSY' || history.learntRuns === learnt) throw error;
      throw new ForerunError('TIMEOUT', `The history of ${history.job} is too long to learn in one wait`);
    }
  }

  /** Snapshots are a cache, so nobody waits long for one to be written. */
  async #save(history: JobHistory): Promise<void> {
    this.#savedAt.set(history, performance.now());
    await this.link.briefly((store, signal) => history.save(store, signal)).catch(() => undefined);
  }

  #history(job: string): JobHistory {
    const onShift = (shift: Shift): void => this.notices.emit({ type: 'shift', job, shift });
    return this.#jobs.touch(job, () => new JobHistory(job, this.model, onShift));
  }
}

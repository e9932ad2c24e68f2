import { codeOf, ForerunError } from '../../core/errors.js';
import type { Notices } from '../../core/notices.js';
import { JobHistory } from './job-history.js';
import type { JobState } from './job-state.js';
import { checkModelOption, type ModelOption } from './learner-choice.js';
import type { StoreLink } from './store-link.js';
import { nextTurn } from './turns.js';
import type { Shift } from '../../model/shift.js';

/** Where warnings and shifts are reported. */
type Reporter = Pick<Notices, 'warn'> & { emit(event: { type: 'shift'; job: string; shift: Shift }): void };

/** Jobs whose state stays in memory; the others are restored from their snapshots. */
const MOST_JOBS = 1000;

/** The learnt state of every job that this process has dealt with. */
export class Histories {
  /** The latest run that is being stored with no caller waiting for it. Questions wait, so that they see it. */
  backgroundWrite?: Promise<void>;
  readonly #link: StoreLink;
  readonly #notices: Reporter;
  readonly #model: ModelOption;
  readonly #jobs = new Map<string, JobHistory>();
  /** Only asking about a job must write nothing, not even a snapshot. */
  readonly #written = new WeakSet<JobHistory>();

  constructor(
    link: StoreLink,
    notices: Reporter,
    model: ModelOption,
    private readonly keepingUp: { mayFallBehind: boolean },
  ) {
    checkModelOption(model);
    this.#link = link;
    this.#notices = notices;
    this.#model = model;
  }

  /** A job's state with every stored run learnt. Rejects on a bad store. */
  async current(job: string, signal?: AbortSignal): Promise<JobState> {
    await this.backgroundWrite;
    await nextTurn();
    return this.#history(job).update(await this.#link.open(), signal);
  }

  /** For a job about to start: the current state, or after a bounded wait the last one known. */
  async forJob(job: string, outer?: AbortSignal): Promise<JobState | undefined> {
    await nextTurn();
    const history = this.#history(job);
    try {
      // Jobs that have waited for one read would otherwise all start at once.
      return await this.#keepUp(job, history, outer).finally(nextTurn);
    } catch (error) {
      outer?.throwIfAborted();
      this.#notices.warn(error, `${job} runs ${history.state ? 'on older history' : 'with no prediction'}`);
      return history.state;
    }
  }

  /** Stores a run with `write`, which says whether it did, and then learns it. */
  async add(job: string, id: string, write: () => Promise<boolean>): Promise<boolean> {
    const history = this.#history(job);
    history.expect(id);
    const stored = await write();
    if (stored) {
      await this.#learn(job, history);
      this.#link.recovered();
    }
    return stored;
  }

  async close(): Promise<void> {
    const histories = [...this.#jobs.values()].filter((history) => this.#written.has(history));
    this.#jobs.clear();
    await Promise.all(histories.map((history) => history.idle().then(() => this.#save(history, true))));
  }

  async #learn(job: string, history: JobHistory): Promise<void> {
    this.#written.add(history);
    try {
      await nextTurn();
      await this.#keepUp(job, history);
      await this.#save(history, false);
    } catch (error) {
      this.#notices.warn(error, `a run of ${job} is stored and will be learnt later`);
    }
  }

  async #keepUp(job: string, history: JobHistory, outer?: AbortSignal): Promise<JobState> {
    if (history.allowedMs() === 0) return history.state!;
    const learnt = history.learntRuns;
    try {
      return await this.#link.forJob((store, signal) => history.update(store, signal, this.keepingUp), outer);
    } catch (error) {
      if (codeOf(error) !== 'STORE_BUSY' || history.learntRuns === learnt) throw error;
      throw new ForerunError('TIMEOUT', `The history of ${job} is too long to learn in one wait`);
    }
  }

  /** Snapshots are a cache, so nobody waits long for one to be written. */
  async #save(history: JobHistory, now: boolean): Promise<void> {
    if (!history.needsSaving({ now })) return;
    await this.#link.briefly((store, signal) => history.save(store, signal)).catch(() => undefined);
  }

  #history(job: string): JobHistory {
    const history =
      this.#jobs.get(job) ??
      new JobHistory(job, this.#model, (shift) => this.#notices.emit({ type: 'shift', job, shift }));
    // Set anew, so that the first key is the job unused for longest.
    this.#jobs.delete(job);
    this.#jobs.set(job, history);
    if (this.#jobs.size > MOST_JOBS) this.#jobs.delete(this.#jobs.keys().next().value!);
    return history;
  }
}

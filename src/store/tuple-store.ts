import {
  checkFlag,
  checkName,
  checkObject,
  checkPositive,
  checkSignal,
  checkTime,
  invalid,
} from '../core/checks.js';
import { checkTuple } from '../core/run.js';
import type { Sample, WorkloadEvent } from '../core/sample.js';
import { defaultAddress, locate, type Location } from './address.js';
import { appendAll } from './bulk.js';
import { copyStore } from './copy.js';
import { Learning } from './learning.js';
import { Records } from './records.js';
import { whileBusy } from './retry.js';
import { checkedSample, checkRange, eventJson, parseRow, runRow, sortedBy } from './rows.js';
import { Session, type Traffic } from './session.js';
import type {
  JobSummary,
  NewRun,
  RangeOptions,
  StoredRun,
  StoreEntry,
  StoreOptions,
  WaitOptions,
  WorkloadSummary,
} from './types.js';

const PAGE_ROWS = 1000;

/**
 * The history of jobs and workloads. Any number of processes may share one store. Once a write has resolved it
 * survives the death of the process, and runs are removed only by {@link TupleStore.forget}.
 */
export class TupleStore {
  /** @internal */
  readonly session: Session;

  /** @internal */
  readonly location: Location;

  /** @internal */
  readonly learning: Learning;

  /** @internal */
  readonly records: Records;

  private constructor(session: Session, location: Location) {
    this.session = session;
    this.location = location;
    this.learning = new Learning(session);
    this.records = new Records(session);
  }

  /**
   * Its address for messages, without any password.
   * @internal
   */
  get name(): string {
    return this.session.name;
  }

  /** @internal How calls are faring, for those who bound their waits. */
  get traffic(): Traffic {
    return this.session;
  }

  /** @internal */
  get readOnly(): boolean {
    return this.session.readOnly;
  }

  /**
   * Opens a store, creating it if need be. A damaged, foreign or newer one is refused and left untouched.
   *
   * @param address - `':memory:'`, the path of a SQLite file, or `postgres://…`. By default `FORERUN_STORE`, or
   * else a file in the user's state folder.
   */
  static async open(address: string = defaultAddress(), options: StoreOptions = {}): Promise<TupleStore> {
    const { timeoutSeconds = 30, readOnly = false, signal, onBusy } = checkObject('options', options);
    const deadline = performance.now() + 1000 * checkPositive('timeoutSeconds', timeoutSeconds);
    checkFlag('readOnly', readOnly);
    const location = locate(address);
    const backend = await whileBusy(
      () => location.open({ timeoutSeconds, readOnly, signal }),
      deadline,
      checkSignal(signal),
      onBusy,
    );
    return new TupleStore(new Session(location.name, backend, timeoutSeconds, readOnly), location);
  }

  /** Stores a run. Resolves to false, adding nothing, when the job already has a run with its `id`. */
  async append(job: string, run: NewRun, { signal }: WaitOptions = {}): Promise<boolean> {
    const [added] = await this.appendRuns([{ job, run }], { signal });
    return added!;
  }

  /**
   * Stores any number of runs and samples, all or none, without holding them in memory. Runs enter in order of
   * time. `known` counts the entries that the store already had.
   */
  async appendAll(
    entries: Iterable<StoreEntry> | AsyncIterable<StoreEntry>,
    { signal }: WaitOptions = {},
  ): Promise<{ added: number; known: number }> {
    return appendAll(this.session, entries, signal);
  }

  /**
   * Adds what another store has and this one lacks: runs, model choices, arrivals, samples and events. A job that already
   * has a model here keeps it. Repeating a copy adds only what is new; the counts are of runs and samples.
   */
  async copyFrom(other: TupleStore, { signal }: WaitOptions = {}): Promise<{ added: number; known: number }> {
    if (other instanceof TupleStore) return copyStore(other, this, signal);
    // Not shown, since an address given by mistake may hold a password.
    throw invalid('The store to copy', 'an open TupleStore', typeof other);
  }

  /** A job's runs, oldest first: the successful ones, or with `all` those of every outcome. */
  async read(job: string, options: RangeOptions & { all?: boolean } = {}): Promise<StoredRun[]> {
    checkName('job', job);
    const range = checkRange(options);
    const rows = await this.session.read(
      (backend) => backend.readRuns(job, range, !options.all),
      options.signal,
    );
    return rows.map((json) => parseRow<StoredRun>(json, this.session.name, checkTuple));
  }

  /** Streams all of a job's runs, of every outcome, in the order they were stored. */
  async *scan(job: string, { signal }: WaitOptions = {}): AsyncIterable<StoredRun> {
    checkName('job', job);
    for (let position = 0; ;) {
      const { rows } = await this.learning.readLog(job, position, PAGE_ROWS, { signal });
      for (const { run } of rows) yield run;
      if (rows.length < PAGE_ROWS) return;
      position = rows.at(-1)!.position;
    }
  }

  /** Every job, by name. */
  async jobs({ signal }: WaitOptions = {}): Promise<JobSummary[]> {
    return sortedBy('name', await this.session.read((backend) => backend.listJobs(), signal));
  }

  /** Removes a job, or only its runs that started `before` an instant or have an `id`. Counts the runs removed. */
  async forget(job: string, options: WaitOptions & { before?: number; id?: string } = {}): Promise<number> {
    checkName('job', job);
    const { before, id, signal } = checkObject('options', options);
    if (before !== undefined) checkTime('before', before);
    if (id !== undefined) checkName('id', id);
    return this.session.write((backend) => backend.removeRuns(job, { before, id }), signal);
  }

  /**
   * Stores a workload's samples and counts those whose time was new. With `retentionSeconds`, its samples and
   * events that are older than the newest of these by more than that are removed.
   */
  async appendSamples(
    workload: string,
    samples: readonly Sample[],
    { retentionSeconds, signal }: WaitOptions & { retentionSeconds?: number } = {},
  ): Promise<number> {
    checkName('workload', workload);
    if (!Array.isArray(samples)) throw invalid('samples', 'an array', samples);
    const rows = samples.map(checkedSample);
    if (retentionSeconds !== undefined) checkPositive('retentionSeconds', retentionSeconds);
    if (rows.length === 0) return 0;
    const newest = rows.reduce((latest, { time }) => Math.max(latest, time), -Infinity);
    const keepFrom = retentionSeconds === undefined ? undefined : newest - 1000 * retentionSeconds;
    return this.session.write((backend) => backend.appendSamples(workload, rows, keepFrom), signal);
  }

  /** A workload's samples, oldest first. */
  async readSamples(workload: string, options: RangeOptions = {}): Promise<Sample[]> {
    checkName('workload', workload);
    const range = checkRange(options);
    return this.session.read((backend) => backend.readSamples(workload, range), options.signal);
  }

  /** Stores a profile change or a move, for reports. */
  async appendEvent(workload: string, event: WorkloadEvent, { signal }: WaitOptions = {}): Promise<void> {
    checkName('workload', workload);
    const json = eventJson(event);
    const { time } = event;
    await this.session.write((backend) => backend.appendEvent(workload, time, json), signal);
  }

  /** A workload's profile changes and moves, oldest first. */
  async readEvents(workload: string, options: RangeOptions = {}): Promise<WorkloadEvent[]> {
    checkName('workload', workload);
    const range = checkRange(options);
    const rows = await this.session.read((backend) => backend.readEvents(workload, range), options.signal);
    return rows.map((json) => parseRow<WorkloadEvent>(json, this.session.name));
  }

  /** Every workload, by name. */
  async workloads({ signal }: WaitOptions = {}): Promise<WorkloadSummary[]> {
    return sortedBy('name', await this.session.read((backend) => backend.listWorkloads(), signal));
  }

  /** Removes a workload's samples and events. Counts the samples removed. */
  async forgetWorkload(workload: string, { signal }: WaitOptions = {}): Promise<number> {
    checkName('workload', workload);
    return this.session.write((backend) => backend.removeWorkload(workload), signal);
  }

  /** Finishes the writes under way and closes the store. Closing again does nothing. */
  async close(): Promise<void> {
    await this.session.close();
  }

  /** @internal As `append`, for several runs. */
  appendRuns(entries: { job: string; run: NewRun }[], { signal }: WaitOptions = {}): Promise<boolean[]> {
    return this.session.appendRuns(
      entries.map(({ job, run }) => runRow(job, run)),
      signal,
    );
  }
}

import {
  checkCount,
  checkFlag,
  checkList,
  checkName,
  checkPositive,
  checkSignal,
  checkTime,
  invalid,
} from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { orDefault, readOptions, signalOf } from '../core/options.js';
import { checkTuple } from '../core/run.js';
import { checkSample, type Sample, type WorkloadEvent } from '../core/sample.js';
import { optional } from '../core/shapes.js';
import { locate, type Location } from './address.js';
import { appendAll } from './bulk.js';
import { addRuns } from './changes.js';
import { forgetRuns, LIST_JOBS, lostRun, removeRuns, renameJob, runsOf, twinsOf } from './jobs.js';
import { Learning } from './learning.js';
import { Records } from './records.js';
import { knownFields, parseRow, runRow } from './rows.js';
import { Session } from './session.js';
import { counted, given, NOTHING, type Settings, type Sql, sql } from './sql.js';
import type {
  ForgetOptions,
  JobSummary,
  NewRun,
  RangeOptions,
  RetentionOptions,
  StoredRun,
  StoreEntry,
  StoreOptions,
  WaitOptions,
  WorkloadSummary,
} from './types.js';
import { addEvent, addSamples, LIST_WORKLOADS, removeExpired, SAMPLE_COLUMNS } from './workloads.js';

const PAGE_ROWS = 1000;

const WAIT = { signal: (_: string, signal: unknown) => checkSignal(signal) };
const OPEN = { ...WAIT, timeoutSeconds: orDefault(checkPositive, 30), readOnly: orDefault(checkFlag, false) };
const RANGE = { ...WAIT, since: optional(checkTime), limit: optional(checkCount) };
const FORGET = { ...WAIT, before: optional(checkTime), since: optional(checkTime), id: optional(checkName) };
const RETENTION = { ...WAIT, retentionSeconds: optional(checkPositive) };

/**
 * The history of jobs and workloads. Any number of processes may share one store. Once a write has resolved it
 * survives the death of the process, and runs are removed only by {@link TupleStore.forget}.
 */
export class TupleStore {
  /** @internal Its address for messages, without any password. */
  readonly name: string;
  /** @internal The same for all addresses of one store. Absent if it ends with the process. */
  readonly identity?: string;
  /** @internal */
  readonly session: Session;
  /** @internal */
  readonly learning: Learning;
  /** @internal */
  readonly records: Records;

  private constructor(location: Location, settings: Settings) {
    this.name = location.name;
    this.identity = location.identity;
    this.session = new Session(location, settings);
    this.learning = new Learning(this.session);
    this.records = new Records(this.session);
  }

  /** @internal Opened for reading, a store may be missing or of an older format. */
  get found(): Session['found'] {
    return this.session.found;
  }

  /** @internal A store that its first call opens. */
  static unopened(location: Location, settings: Settings): TupleStore {
    return new TupleStore(location, settings);
  }

  /**
   * Opens a store, creating it if need be. A damaged, foreign or newer one is refused and left untouched.
   *
   * @param address - `':memory:'`, the path of a SQLite file, or `postgres://…`. By default `FORERUN_STORE`, or
   * else a file in the user's state folder.
   */
  static async open(address?: string, options: StoreOptions = {}): Promise<TupleStore> {
    const { signal, ...settings } = readOptions('TupleStore.open', options, OPEN);
    const store = new TupleStore(locate(address), settings);
    await store.session.open(signal).catch(async (error: unknown) => {
      await store.close();
      throw error;
    });
    return store;
  }

  /**
   * Stores a run. Resolves to false, adding nothing, when the job already has a run with its `id`. Only one that was
   * stored as lost gives way.
   */
  async append(job: string, run: NewRun, options: WaitOptions = {}): Promise<boolean> {
    return (await this.appendRuns([{ job, run }], signalOf('append', options)))[0]!;
  }

  /** @internal As `append`, for several runs. */
  async appendRuns(entries: { job: string; run: NewRun }[], signal?: AbortSignal): Promise<boolean[]> {
    const rows = entries.map(({ job, run }) => runRow(job, run));
    const added = await this.session.change(rows, signal);
    const known = rows.filter((row, index) => !added[index] && !row.lost);
    if (known.length === 0) return added;
    const found = await this.session.read(
      known.map((row) => sql`SELECT 1 FROM ${lostRun(row)}`),
      signal,
    );
    const ends = known.filter((_, index) => found[index]!.length > 0);
    for (const row of ends)
      await this.session.write([...removeRuns(row.job, lostRun(row)), ...addRuns([row])], signal);
    return rows.map((row, index) => added[index]! || ends.includes(row));
  }

  /**
   * Stores any number of runs and samples, all or none, without holding them in memory. Runs enter in order of
   * time, and a known sample takes the resources that it lacks. `known` counts the entries that added nothing.
   */
  async appendAll(
    entries: Iterable<StoreEntry> | AsyncIterable<StoreEntry>,
    options: WaitOptions = {},
  ): Promise<{ added: number; known: number }> {
    return appendAll(this.session, entries, signalOf('appendAll', options));
  }

  /**
   * Adds what another store has and this one lacks: runs, model choices, arrivals, samples and events. A job that already
   * has a model here keeps it. Repeating a copy adds only what is new; the counts are of runs and samples.
   */
  async copyFrom(other: TupleStore, options: WaitOptions = {}): Promise<{ added: number; known: number }> {
    // Not shown, since an address given by mistake may hold a password.
    if (!(other instanceof TupleStore))
      throw invalid('The store to copy', 'an open TupleStore', typeof other);
    const wait = { signal: signalOf('copyFrom', options) };
    const [jobs, workloads] = [await other.jobs(wait), await other.workloads(wait)];
    async function* entries(): AsyncIterable<StoreEntry> {
      for (const { name: job } of jobs) for await (const run of other.scan(job, wait)) yield { job, run };
      for (const { name: workload } of workloads)
        for (const sample of await other.readSamples(workload, wait)) yield { workload, sample };
    }
    const counts = await this.appendAll(entries(), wait);
    for (const { name, model } of jobs)
      if (model && !(await this.learning.readLog(name, 0, 0, wait)).model)
        await this.learning.setModel(name, model, wait);
    for (const { key, text } of await other.records.list('arrivals', wait))
      if (!(await this.records.read('arrivals', key, wait)))
        await this.records.put('arrivals', key, text, wait);
    for (const { name } of workloads)
      for (const event of await other.readEvents(name, wait)) await this.appendEvent(name, event, wait);
    return counts;
  }

  /** A job's runs, oldest first: the successful ones, or with `all` those of every outcome. */
  async read(job: string, options: RangeOptions & { all?: boolean } = {}): Promise<StoredRun[]> {
    const { all, ...range } = readOptions('read', options, { ...RANGE, all: optional(checkFlag) });
    const select = sql`SELECT json FROM ${runsOf(checkName('job', job))} ${all ? NOTHING : sql`AND ok`}`;
    const rows = await this.#selectRange<{ json: string }>(select, range);
    return rows.map(({ json }) => parseRow<StoredRun>(json, this.name, checkTuple));
  }

  /** Streams all of a job's runs, of every outcome, in the order they were stored. */
  async *scan(job: string, options: WaitOptions = {}): AsyncIterable<StoredRun> {
    checkName('job', job);
    const signal = signalOf('scan', options);
    for (let position = 0; ;) {
      const { rows } = await this.learning.readLog(job, position, PAGE_ROWS, { signal });
      for (const { run } of rows) yield run;
      if (rows.length < PAGE_ROWS) return;
      position = rows.at(-1)!.position;
    }
  }

  /** Every job that has runs or a chosen model, by name. */
  async jobs(options: WaitOptions = {}): Promise<JobSummary[]> {
    return (await this.session.select<JobSummary>(LIST_JOBS, signalOf('jobs', options))).map(knownFields);
  }

  /** Removes a job, or only some of its runs. Counts the runs removed. */
  async forget(job: string, options: ForgetOptions = {}): Promise<number> {
    const { signal } = readOptions('forget', options, FORGET);
    return this.session.write(forgetRuns(checkName('job', job), options), signal);
  }

  /**
   * Gives a job's runs and chosen model to another name, and counts the runs. If that job exists, the two histories
   * become one. It is refused if two different runs would then share an id.
   */
  async rename(job: string, to: string, options: WaitOptions = {}): Promise<number> {
    const signal = signalOf('rename', options);
    if (checkName('job', job) === checkName('to', to))
      throw invalid('The new name', 'another than the old', to);
    const clashes = sql`SELECT id FROM ${twinsOf(job, to, sql`twin.json <> runs.json`)} LIMIT 1`;
    const [clash] = await this.session.select<{ id: string }>(clashes, signal);
    if (!clash) return this.session.write(renameJob(job, to), signal);
    const message = `${job} and ${to} have different runs with the id ${clash.id}. Forget one of the two first`;
    throw new ForerunError('INVALID_ARGUMENT', message);
  }

  /**
   * Stores a workload's samples and counts those whose time was new. With `retentionSeconds`, it also removes the
   * workload's samples and events that had expired by the time of the newest of these.
   */
  async appendSamples(
    workload: string,
    samples: readonly Sample[],
    options: RetentionOptions & {
      /** @internal Takes the place of the newest sample's time. */
      expireAt?: number;
    } = {},
  ): Promise<number> {
    checkName('workload', workload);
    checkList('samples', samples).forEach(checkSample);
    const checks = { ...RETENTION, expireAt: optional(checkTime) };
    const { retentionSeconds, expireAt, signal } = readOptions('appendSamples', options, checks);
    if (samples.length === 0) return 0;
    const now = expireAt ?? samples.reduce((newest, { time }) => Math.max(newest, time), -Infinity);
    const expiring = retentionSeconds === undefined ? [] : removeExpired(now, workload);
    return this.session.write([...addSamples(workload, samples, retentionSeconds), ...expiring], signal);
  }

  /** A workload's samples, oldest first. */
  async readSamples(workload: string, options: RangeOptions = {}): Promise<Sample[]> {
    const range = readOptions('readSamples', options, RANGE);
    const select = sql`SELECT ${SAMPLE_COLUMNS} FROM samples WHERE workload = ${checkName('workload', workload)}`;
    return (await this.#selectRange<Sample>(select, range, NOTHING)).map(knownFields);
  }

  /** Stores a profile change or a move, for reports. One that the workload already has adds nothing. */
  async appendEvent(workload: string, event: WorkloadEvent, options: RetentionOptions = {}): Promise<void> {
    const { retentionSeconds, signal } = readOptions('appendEvent', options, RETENTION);
    await this.session.write([addEvent(checkName('workload', workload), event, retentionSeconds)], signal);
  }

  /** A workload's profile changes and moves, oldest first. */
  async readEvents(workload: string, options: RangeOptions = {}): Promise<WorkloadEvent[]> {
    const select = sql`SELECT json FROM events WHERE workload = ${checkName('workload', workload)}`;
    const rows = await this.#selectRange<{ json: string }>(select, readOptions('readEvents', options, RANGE));
    return rows.map(({ json }) => parseRow<WorkloadEvent>(json, this.name));
  }

  /** Every workload that has samples or events, by name. */
  async workloads(options: WaitOptions = {}): Promise<WorkloadSummary[]> {
    const rows = await this.session.select<WorkloadSummary>(LIST_WORKLOADS, signalOf('workloads', options));
    return rows.map(knownFields);
  }

  /** Removes a workload's samples and events. Counts the samples removed. */
  async forgetWorkload(workload: string, options: WaitOptions = {}): Promise<number> {
    const own = sql`WHERE workload = ${checkName('workload', workload)}`;
    const statements = [sql`DELETE FROM events ${own}`, counted(sql`DELETE FROM samples ${own}`)];
    return this.session.write(statements, signalOf('forgetWorkload', options));
  }

  /** @internal Removes every workload's samples and events that expired before an instant. */
  async removeExpired(instant: number, { signal }: WaitOptions = {}): Promise<void> {
    await this.session.write(removeExpired(checkTime('instant', instant)), signal);
  }

  /** Finishes the writes under way and closes the store. Closing again does nothing. */
  async close(): Promise<void> {
    await this.session.close();
  }

  /** The rows of `select` in a range, oldest first. `ties` orders those of one instant, the latest first. */
  async #selectRange<Row>(select: Sql, range: RangeOptions, ties = sql`, position DESC`): Promise<Row[]> {
    const { since, limit, signal } = range;
    const newest = sql`
      ${select} ${given(since, sql`AND time >= ${since}`)}
      ORDER BY time DESC ${ties} ${given(limit, sql`LIMIT ${limit}`)}`;
    return (await this.session.select<Row>(newest, signal)).reverse();
  }
}

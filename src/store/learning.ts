import { checkConditions, checkTuple, type ProbeTimes } from '../core/run.js';
import { JOB_KEY, JOB_NAME, keyOf, LOG_REVISION, pageOf, SHOWN } from './dialects.js';
import { parseRow } from './rows.js';
import type { Session } from './session.js';
import { given, type Sql, sql } from './sql.js';
import type { StoredRun, WaitOptions } from './types.js';

/**
 * A stretch of runs in the order they were stored. No run appears below a position already seen, unless the
 * revision changes, which voids what was learnt.
 */
export interface RunLog {
  /** Empty for a job or a store that does not exist. */
  revision: string;
  /** The learner that was chosen for the job. */
  model?: string;
  rows: { position: number; job: string; run: StoredRun }[];
}

/** The latest probe reading that a host has published. */
export interface HostReading {
  host: string;
  time: number;
  /** How long the probe took. */
  seconds: number;
  probe?: ProbeTimes;
  signals?: Record<string, number>;
}

const ALL_RUNS = sql`SELECT position, ${JOB_NAME} AS job, json FROM runs`;
/** To the letter the condition of the index `labelled_runs`. A quote inside a run's own text is always escaped. */
const HAS_LABELS = sql`json LIKE '%"labels":{"%'`;
const SHARED_REVISION = sql`SELECT text AS revision FROM records WHERE ${LOG_REVISION}`;

/** What models need of a store: runs in stored order, each job's choice of model and snapshots, and hosts' readings. */
export class Learning {
  constructor(private readonly session: Session) {}

  /** A job's first runs after a position. */
  readLog(job: string, after: number, limit: number, wait?: WaitOptions): Promise<RunLog> {
    const page = pageOf(sql`${ALL_RUNS} WHERE runs.job = ${keyOf(job)}`, after, limit);
    return this.#readLog(sql`SELECT revision, model FROM jobs WHERE name = ${job}`, page, wait);
  }

  /** The first runs after a position, of all jobs. */
  readAll(after: number, limit: number, wait?: WaitOptions): Promise<RunLog> {
    return this.#readLog(SHARED_REVISION, pageOf(sql`${ALL_RUNS} WHERE true`, after, limit), wait);
  }

  /** As `readAll`, for the runs that have labels. */
  readLabelled(after: number, limit: number, wait?: WaitOptions): Promise<RunLog> {
    return this.#readLog(SHARED_REVISION, pageOf(sql`${ALL_RUNS} WHERE ${HAS_LABELS}`, after, limit), wait);
  }

  /** The end of the log of all jobs, from which `readAll` can go on. */
  readNewest(count: number, wait?: WaitOptions): Promise<RunLog> {
    const newest = sql`${ALL_RUNS} WHERE ${SHOWN} ORDER BY position DESC LIMIT ${count}`;
    return this.#readLog(SHARED_REVISION, sql`SELECT * FROM (${newest}) AS newest ORDER BY position`, wait);
  }

  async setModel(job: string, model: string, { signal }: WaitOptions = {}): Promise<void> {
    const upsert = sql`
      INSERT INTO jobs (name, model) VALUES (${job}, ${model})
      ON CONFLICT (name) DO UPDATE SET model = excluded.model`;
    await this.session.write([upsert], signal);
  }

  async readSnapshot(job: string, key: string, { signal }: WaitOptions = {}): Promise<string | undefined> {
    const select = sql`SELECT state FROM snapshots WHERE job = ${keyOf(job)} AND model = ${key}`;
    const [found] = await this.session.select<{ state: unknown }>(select, signal);
    return typeof found?.state === 'string' ? found.state : undefined;
  }

  /** Does nothing for an unknown job. */
  async writeSnapshot(job: string, key: string, text: string, { signal }: WaitOptions = {}): Promise<void> {
    const upsert = sql`
      INSERT INTO snapshots SELECT ${JOB_KEY}, ${key}, ${text} FROM jobs WHERE name = ${job}
      ON CONFLICT (job, model) DO UPDATE SET state = excluded.state`;
    await this.session.write([upsert], signal);
  }

  /** Replaces the host's reading, even with an earlier one: its clock may have been set back. */
  async writeReading(reading: HostReading, { signal }: WaitOptions = {}): Promise<void> {
    const upsert = sql`
      INSERT INTO readings VALUES (${reading.host}, ${reading.time}, ${JSON.stringify(reading)})
      ON CONFLICT (host) DO UPDATE SET time = excluded.time, json = excluded.json`;
    await this.session.write([upsert], signal);
  }

  async readReadings(since: number, host?: string, { signal }: WaitOptions = {}): Promise<HostReading[]> {
    const rows = await this.session.select<{ json: string }>(
      sql`SELECT json FROM readings WHERE time >= ${since} ${given(host, sql`AND host = ${host}`)} ORDER BY time`,
      signal,
    );
    return rows.map(({ json }) => parseRow<HostReading>(json, this.session.location.name, checkConditions));
  }

  async #readLog(head: Sql, page: Sql, { signal }: WaitOptions = {}): Promise<RunLog> {
    type Found = [{ revision: string; model?: string }[], { position: number; job: string; json: string }[]];
    const [[found], rows] = await this.session.read<Found>([head, page], signal);
    const parse = (json: string): StoredRun =>
      parseRow<StoredRun>(json, this.session.location.name, checkTuple);
    return {
      revision: found?.revision ?? '',
      model: found?.model ?? undefined,
      rows: rows.map(({ position, job, json }) => ({ position, job, run: parse(json) })),
    };
  }
}

import { checkConditions, checkTuple } from '../core/run.js';
import { JOB_KEY, JOB_NAME, keyOf, LOG_REVISION, pageOf, SHOWN } from './dialects.js';
import { parseRow } from './rows.js';
import type { Session } from './session.js';
import { given, type Sql, sql } from './sql.js';
import type { HostReading, RunLog, StoredRun, WaitOptions } from './types.js';

type LogRow = { position: number; json: string };
type SharedLog = Required<RunLog<{ job: string }>>;

const ALL_RUNS = sql`SELECT position, ${JOB_NAME} AS job, json FROM runs`;
/** To the letter the condition of the index `labelled_runs`. A quote inside a run's own text is always escaped. */
const HAS_LABELS = sql`json LIKE '%"labels":{"%'`;

/** What models need of a store: runs in stored order, each job's choice of model and snapshots, and hosts' readings. */
export class Learning {
  readonly #session: Session;

  constructor(session: Session) {
    this.#session = session;
  }

  /** A job's first runs after a position. There is no revision for an unknown job. */
  async readLog(
    job: string,
    after: number,
    limit: number,
    { signal }: WaitOptions = {},
  ): Promise<RunLog & { model?: string }> {
    const [[found], rows] = await this.#session.read<
      [{ revision: string; model: string | null }[], LogRow[]]
    >(
      [
        sql`SELECT revision, model FROM jobs WHERE name = ${job}`,
        pageOf(sql`SELECT position, json FROM runs WHERE job = ${keyOf(job)}`, after, limit),
      ],
      signal,
    );
    return { revision: found?.revision, model: found?.model ?? undefined, rows: this.#parsed(rows) };
  }

  /** The first runs after a position, of all jobs. */
  readAll(after: number, limit: number, { signal }: WaitOptions = {}): Promise<SharedLog> {
    return this.#readShared(pageOf(sql`${ALL_RUNS} WHERE true`, after, limit), signal);
  }

  /** As `readAll`, for the runs that have labels. */
  readLabelled(after: number, limit: number, { signal }: WaitOptions = {}): Promise<SharedLog> {
    return this.#readShared(pageOf(sql`${ALL_RUNS} WHERE ${HAS_LABELS}`, after, limit), signal);
  }

  /** The end of the log of all jobs, from which `readAll` can go on. */
  readNewest(count: number, { signal }: WaitOptions = {}): Promise<SharedLog> {
    const newest = sql`${ALL_RUNS} WHERE ${SHOWN} ORDER BY position DESC LIMIT ${count}`;
    return this.#readShared(sql`SELECT * FROM (${newest}) AS newest ORDER BY position`, signal);
  }

  /** With `unlessChosen`, a job that has a model keeps it. */
  async setModel(
    job: string,
    model: string,
    { unlessChosen, signal }: WaitOptions & { unlessChosen?: true } = {},
  ): Promise<void> {
    const upsert = sql`
      INSERT INTO jobs (name, model) VALUES (${job}, ${model})
      ON CONFLICT (name) DO UPDATE SET model = excluded.model ${given(unlessChosen, sql`WHERE jobs.model IS NULL`)}`;
    await this.#session.write([upsert], signal);
  }

  async readSnapshot(job: string, key: string, { signal }: WaitOptions = {}): Promise<string | undefined> {
    const select = sql`SELECT state FROM snapshots WHERE job = ${keyOf(job)} AND model = ${key}`;
    const [found] = await this.#session.select<{ state: unknown }>(select, signal);
    return typeof found?.state === 'string' ? found.state : undefined;
  }

  /** Does nothing for an unknown job. */
  async writeSnapshot(job: string, key: string, text: string, { signal }: WaitOptions = {}): Promise<void> {
    const upsert = sql`
      INSERT INTO snapshots SELECT ${JOB_KEY}, ${key}, ${text} FROM jobs WHERE name = ${job}
      ON CONFLICT (job, model) DO UPDATE SET state = excluded.state`;
    await this.#session.write([upsert], signal);
  }

  /** Replaces the host's reading, even with an earlier one: its clock may have been set back. */
  async writeReading(reading: HostReading, { signal }: WaitOptions = {}): Promise<void> {
    const upsert = sql`
      INSERT INTO readings VALUES (${reading.host}, ${reading.time}, ${JSON.stringify(reading)})
      ON CONFLICT (host) DO UPDATE SET time = excluded.time, json = excluded.json`;
    await this.#session.write([upsert], signal);
  }

  async readReadings(since: number, host?: string, { signal }: WaitOptions = {}): Promise<HostReading[]> {
    const rows = await this.#session.select<{ json: string }>(
      sql`SELECT json FROM readings WHERE time >= ${since} ${given(host, sql`AND host = ${host}`)} ORDER BY time`,
      signal,
    );
    return rows.map(({ json }) => parseRow<HostReading>(json, this.#session.name, checkConditions));
  }

  async #readShared(page: Sql, signal?: AbortSignal): Promise<SharedLog> {
    const [[revision], rows] = await this.#session.read<[{ text: string }[], (LogRow & { job: string })[]]>(
      [sql`SELECT text FROM records WHERE ${LOG_REVISION}`, page],
      signal,
    );
    return { revision: revision?.text ?? '', rows: this.#parsed(rows) };
  }

  #parsed<Row extends LogRow>(rows: Row[]): (Omit<Row, 'json'> & { run: StoredRun })[] {
    const { name } = this.#session;
    return rows.map(({ json, ...place }) => ({ ...place, run: parseRow<StoredRun>(json, name, checkTuple) }));
  }
}

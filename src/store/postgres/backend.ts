import type { Sample } from '../../core/sample.js';
import type { Backend, LabelledPage, LogPage, Range, RecordChange, RunRow, Staging } from '../backend.js';
import { knownFields, withoutNulls } from '../rows.js';
import type { HeldLock, JobSummary, StoreRecord, WorkloadSummary } from '../types.js';
import { storeError } from './errors.js';
import type { Pool, Query, Result } from './pool.js';
import { changeRecords, readRecords, takeLock } from './records.js';
import { appendRuns, readLabelled, removeRuns } from './runs.js';
import { quoted } from './schema.js';
import { SAMPLE_ARRAYS, sampleColumns, stage } from './staging.js';

type Json = { json: string };

/**
 * A lost connection is reported as `STORE_BUSY`, although the statement may have taken effect. That is safe
 * because every write here can be repeated.
 */
export class PostgresBackend implements Backend {
  readonly #pool: Pool;
  readonly #schema: string;
  /** False for a store of format 1 that is read as it is. */
  readonly #hasRecords: boolean;

  constructor(pool: Pool, format: number) {
    this.#pool = pool;
    this.#schema = quoted(pool.target.schema);
    this.#hasRecords = format > 1;
  }

  appendRuns(rows: RunRow[]): Promise<boolean[]> {
    return this.#named(this.#pool.use((query) => appendRuns(this.#pool, query, rows)));
  }

  stage(): Promise<Staging> {
    return stage(this.#pool.sibling());
  }

  async readRuns(job: string, range: Range, onlyOk: boolean): Promise<string[]> {
    const select = `SELECT json FROM ${this.#schema}.runs WHERE job = $1 ${onlyOk ? 'AND ok' : ''}`;
    return (await this.#newest<Json>(select, job, range, 'time DESC, position DESC')).map(({ json }) => json);
  }

  async readLog(job: string, afterPosition: number, limit: number): Promise<LogPage> {
    type Row = { revision: string; model: string | null; position: string; json: string | null };
    const select = `
      SELECT revision, model, position, json FROM ${this.#schema}.jobs LEFT JOIN (
        SELECT position, json FROM ${this.#schema}.runs WHERE job = $1 AND position > $2 ORDER BY position LIMIT $3
      ) AS page ON true WHERE name = $1 ORDER BY position`;
    const { rows } = await this.#query<Row>(select, job, afterPosition, limit);
    if (!rows[0]) return { rows: [] };
    return {
      revision: rows[0].revision,
      model: rows[0].model ?? undefined,
      rows: rows.flatMap(({ position, json }) => (json === null ? [] : { position: Number(position), json })),
    };
  }

  async readLabelled(afterPosition: number, limit: number): Promise<LabelledPage> {
    return this.#hasRecords
      ? this.#named(readLabelled(this.#pool, afterPosition, limit))
      : { revision: '', rows: [] };
  }

  async listJobs(): Promise<JobSummary[]> {
    const { rows } = await this.#query<JobSummary>(`
      SELECT name, count(ok)::float8 AS runs, (count(*) FILTER (WHERE NOT ok))::float8 AS unsuccessful,
        max(time) AS "lastTime", model
      FROM ${this.#schema}.jobs LEFT JOIN ${this.#schema}.runs ON job = name GROUP BY name`);
    return rows.map(withoutNulls);
  }

  async setModel(job: string, model: string): Promise<void> {
    const upsert = `
      INSERT INTO ${this.#schema}.jobs (name, model) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET model = $2`;
    await this.#transaction((query) => query(upsert, [job, model]));
  }

  removeRuns(job: string, filter: { before?: number; id?: string }): Promise<number> {
    return this.#transaction((query) => removeRuns(this.#pool, query, job, filter));
  }

  async readSnapshot(job: string, key: string): Promise<string | undefined> {
    const select = `SELECT state FROM ${this.#schema}.snapshots WHERE job = $1 AND model = $2`;
    return (await this.#query<{ state: string }>(select, job, key)).rows[0]?.state;
  }

  async writeSnapshot(job: string, key: string, text: string): Promise<void> {
    const upsert = `
      INSERT INTO ${this.#schema}.snapshots SELECT name, $2, $3 FROM ${this.#schema}.jobs WHERE name = $1
      FOR KEY SHARE ON CONFLICT (job, model) DO UPDATE SET state = excluded.state`;
    await this.#query(upsert, job, key, text);
  }

  changeRecords(changes: RecordChange[], lock?: HeldLock): Promise<boolean> {
    return this.#named(changeRecords(this.#pool, changes, lock));
  }

  async readRecords(kind: string, key?: string): Promise<StoreRecord[]> {
    return this.#hasRecords ? this.#named(readRecords(this.#pool, kind, key)) : [];
  }

  takeLock(lock: HeldLock, leaseMs: number): Promise<boolean> {
    return this.#named(takeLock(this.#pool, lock, leaseMs));
  }

  async writeReading(host: string, time: number, json: string): Promise<void> {
    const upsert = `
      INSERT INTO ${this.#schema}.readings VALUES ($1, $2, $3)
      ON CONFLICT (host) DO UPDATE SET time = $2, json = $3`;
    await this.#query(upsert, host, time, json);
  }

  async readReadings(since: number, host?: string): Promise<string[]> {
    const select = `
      SELECT json FROM ${this.#schema}.readings WHERE time >= $1 AND ($2::text IS NULL OR host = $2) ORDER BY time`;
    return (await this.#query<Json>(select, since, host)).rows.map(({ json }) => json);
  }

  appendSamples(workload: string, samples: Sample[], keepFrom?: number): Promise<number> {
    const insert = `INSERT INTO ${this.#schema}.samples SELECT $1, * FROM unnest(${SAMPLE_ARRAYS}) ON CONFLICT DO NOTHING`;
    return this.#transaction(async (query) => {
      const { rowCount } = await query(insert, [workload, ...sampleColumns(samples)]);
      if (keepFrom !== undefined) await this.#removeBefore(query, workload, keepFrom);
      return rowCount!;
    });
  }

  async readSamples(workload: string, range: Range): Promise<Sample[]> {
    const select = `SELECT time, cpu, io, memory, waiting FROM ${this.#schema}.samples WHERE workload = $1`;
    return (await this.#newest<Sample>(select, workload, range, 'time DESC')).map(knownFields);
  }

  async appendEvent(workload: string, time: number, json: string): Promise<void> {
    // The text itself may be too long for an index entry.
    const insert = `
      INSERT INTO ${this.#schema}.events (workload, time, digest, json)
      VALUES ($1, $2, sha256(convert_to($3, 'UTF8')), $3) ON CONFLICT DO NOTHING`;
    await this.#query(insert, workload, time, json);
  }

  async readEvents(workload: string, range: Range): Promise<string[]> {
    const select = `SELECT json FROM ${this.#schema}.events WHERE workload = $1`;
    const rows = await this.#newest<Json>(select, workload, range, 'time DESC, position DESC');
    return rows.map(({ json }) => json);
  }

  async listWorkloads(): Promise<WorkloadSummary[]> {
    const { rows } = await this.#query<WorkloadSummary>(`
      SELECT workload AS name, count(time)::float8 AS samples, max(time) AS "lastTime" FROM (
        SELECT workload, time FROM ${this.#schema}.samples
        UNION ALL SELECT DISTINCT workload, NULL::float8 FROM ${this.#schema}.events
      ) AS known GROUP BY workload`);
    return rows.map(withoutNulls);
  }

  removeWorkload(workload: string): Promise<number> {
    return this.#transaction((query) => this.#removeBefore(query, workload, Infinity));
  }

  close(): Promise<void> {
    return this.#pool.close();
  }

  async #removeBefore(query: Query, workload: string, time: number): Promise<number> {
    const remove = (table: string): Promise<Result<unknown>> =>
      query(`DELETE FROM ${this.#schema}.${table} WHERE workload = $1 AND time < $2`, [workload, time]);
    await remove('events');
    return (await remove('samples')).rowCount!;
  }

  async #newest<Row>(select: string, name: string, range: Range, newestFirst: string): Promise<Row[]> {
    const sql = `${select} AND time >= $2 ORDER BY ${newestFirst} LIMIT $3`;
    return (await this.#query<Row>(sql, name, range.since ?? -Infinity, range.limit)).rows.reverse();
  }

  #query<Row>(sql: string, ...values: unknown[]): Promise<Result<Row>> {
    return this.#named(this.#pool.query<Row>(sql, values));
  }

  #transaction<T>(work: (query: Query) => Promise<T>): Promise<T> {
    return this.#named(this.#pool.transaction(work));
  }

  #named<T>(work: Promise<T>): Promise<T> {
    return work.catch((error: unknown) => {
      throw storeError(this.#pool.target.name, error, 'STORE_BUSY');
    });
  }
}

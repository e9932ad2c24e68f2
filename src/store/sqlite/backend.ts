import type { Sample } from '../../core/sample.js';
import type { Backend, LabelledPage, LogPage, Range, RecordChange, RunRow, Staging } from '../backend.js';
import { knownFields, runningKey, withoutNulls } from '../rows.js';
import type { HeldLock, JobSummary, StoreRecord, WorkloadSummary } from '../types.js';
import type { Connection, Parameter } from './connection.js';
import { changeRecords, readRecords, takeLock } from './records.js';
import { addJob, appendRuns, JOB_KEY, JOB_SHOWN, readLabelled, readLog, removeRuns, SHOWN } from './runs.js';
import { stage } from './staging.js';

export class SqliteBackend implements Backend {
  readonly #db: Connection;
  #stagings = 0;

  constructor(db: Connection) {
    this.#db = db;
  }

  async appendRuns(rows: RunRow[]): Promise<boolean[]> {
    return this.#db.write(() => {
      changeRecords(
        this.#db,
        rows.map((row) => ({ kind: 'running', key: runningKey(row) })),
      );
      return appendRuns(this.#db, rows);
    });
  }

  async stage(): Promise<Staging> {
    return stage(this.#db, ++this.#stagings);
  }

  async readRuns(job: string, range: Range, onlyOk: boolean): Promise<string[]> {
    const select = `SELECT json FROM runs WHERE job = ${JOB_KEY} AND ok >= ${Number(onlyOk)} AND ${SHOWN}`;
    return this.#newest<{ json: string }>(select, job, range, 'time DESC, position DESC').map(
      ({ json }) => json,
    );
  }

  async readLog(job: string, afterPosition: number, limit: number): Promise<LogPage> {
    return this.#db.read(() => readLog(this.#db, job, afterPosition, limit));
  }

  async readLabelled(afterPosition: number, limit: number): Promise<LabelledPage> {
    return this.#db.read(() => readLabelled(this.#db, afterPosition, limit));
  }

  async listJobs(): Promise<JobSummary[]> {
    return this.#summaries<JobSummary>(`
      SELECT name, count(ok) AS runs, total(ok = 0) AS unsuccessful, max(time) AS lastTime, model
      FROM jobs LEFT JOIN runs ON job = key AND ${SHOWN} WHERE ${JOB_SHOWN} GROUP BY key`);
  }

  async setModel(job: string, model: string): Promise<void> {
    this.#db.write(() => {
      addJob(this.#db, job);
      this.#db.change('UPDATE jobs SET model = ? WHERE name = ?', model, job);
    });
  }

  async removeRuns(job: string, filter: { before?: number; id?: string }): Promise<number> {
    return this.#db.write(() => removeRuns(this.#db, job, filter));
  }

  async readSnapshot(job: string, key: string): Promise<string | undefined> {
    const select = `SELECT state FROM snapshots WHERE job = ${JOB_KEY} AND model = ? AND typeof(state) = 'text'`;
    return this.#db.read(() => this.#db.column<string>(select, job, key)[0]);
  }

  async writeSnapshot(job: string, key: string, text: string): Promise<void> {
    this.#write('INSERT OR REPLACE INTO snapshots SELECT key, ?, ? FROM jobs WHERE name = ?', key, text, job);
  }

  async changeRecords(changes: RecordChange[], lock?: HeldLock): Promise<boolean> {
    return this.#db.write(() => changeRecords(this.#db, changes, lock));
  }

  async readRecords(kind: string, key?: string): Promise<StoreRecord[]> {
    return this.#db.read(() => readRecords(this.#db, kind, key));
  }

  async takeLock(lock: HeldLock, leaseMs: number): Promise<boolean> {
    return this.#db.write(() => takeLock(this.#db, lock, leaseMs));
  }

  async writeReading(host: string, time: number, json: string): Promise<void> {
    this.#write('INSERT OR REPLACE INTO readings VALUES (?, ?, ?)', host, time, json);
  }

  async readReadings(since: number, host?: string): Promise<string[]> {
    const select = 'SELECT json FROM readings WHERE time >= ?1 AND (?2 IS NULL OR host = ?2) ORDER BY time';
    return this.#db.read(() => this.#db.column<string>(select, since, host));
  }

  async appendSamples(workload: string, samples: Sample[], keepFrom?: number): Promise<number> {
    return this.#db.write(() => {
      const insert = 'INSERT OR IGNORE INTO samples VALUES (?, ?, ?, ?, ?, ?)';
      let added = 0;
      for (const { time, cpu, io, memory, waiting } of samples)
        added += this.#db.change(insert, workload, time, cpu, io, memory, waiting);
      if (keepFrom !== undefined) this.#removeBefore(workload, keepFrom);
      return added;
    });
  }

  async readSamples(workload: string, range: Range): Promise<Sample[]> {
    const select = 'SELECT time, cpu, io, memory, waiting FROM samples WHERE workload = ?';
    return this.#newest<Sample>(select, workload, range, 'time DESC').map(knownFields);
  }

  async appendEvent(workload: string, time: number, json: string): Promise<void> {
    this.#write('INSERT OR IGNORE INTO events (workload, time, json) VALUES (?, ?, ?)', workload, time, json);
  }

  async readEvents(workload: string, range: Range): Promise<string[]> {
    const select = 'SELECT json FROM events WHERE workload = ?';
    const rows = this.#newest<{ json: string }>(select, workload, range, 'time DESC, position DESC');
    return rows.map(({ json }) => json);
  }

  async listWorkloads(): Promise<WorkloadSummary[]> {
    return this.#summaries<WorkloadSummary>(`
      SELECT workload AS name, count(time) AS samples, max(time) AS lastTime
      FROM (SELECT workload, time FROM samples UNION ALL SELECT DISTINCT workload, NULL FROM events)
      GROUP BY workload`);
  }

  async removeWorkload(workload: string): Promise<number> {
    return this.#db.write(() => this.#removeBefore(workload, Number.MAX_VALUE));
  }

  async close(): Promise<void> {
    this.#db.close();
  }

  #write(sql: string, ...parameters: Parameter[]): void {
    this.#db.write(() => this.#db.change(sql, ...parameters));
  }

  #removeBefore(workload: string, time: number): number {
    this.#db.change('DELETE FROM events WHERE workload = ? AND time < ?', workload, time);
    return this.#db.change('DELETE FROM samples WHERE workload = ? AND time < ?', workload, time);
  }

  #newest<Row>(select: string, name: string, { since, limit }: Range, newestFirst: string): Row[] {
    const sql = `${select} AND time >= ? ORDER BY ${newestFirst} LIMIT ?`;
    return this.#db
      .read(() => this.#db.all<Row>(sql, name, since ?? -Number.MAX_VALUE, limit ?? -1))
      .reverse();
  }

  #summaries<Summary extends object>(sql: string): Summary[] {
    return this.#db.read(() => this.#db.all<Summary>(sql)).map(withoutNulls);
  }
}

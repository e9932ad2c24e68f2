// The writes that every job makes: its run, and its record while it runs. Those that wait together share a commit.
import { JOB_NAME, keyOf, LOCK_LOG, NOW, SHOWN } from './dialects.js';
import { Unanswered } from './failures.js';
import { runningKey, type RunRow } from './rows.js';
import { type Database, list, onlyOn, type Sql, sql, values } from './sql.js';
import type { RecordKind } from './types.js';

/** A record whose lease has lapsed can be read for this long, and is then removed. */
export const LAPSED_RECORD_MS = 3_600_000;

/** Puts a record, or deletes it if there is no text. A lock is a record whose text names its holder. */
export interface RecordChange {
  kind: RecordKind | 'lock';
  key: string;
  text?: string;
  leaseMs?: number;
}

export type Change = RunRow | RecordChange;

/** Runs that were sent, and whose answer never came. */
const inDoubt = new WeakSet<RunRow>();

export function changeRecord({ kind, key, text, leaseMs }: RecordChange, condition = sql`true`): Sql {
  if (text === undefined)
    return sql`DELETE FROM records WHERE kind = ${kind} AND key = ${key} AND ${condition}`;
  return sql`
    INSERT INTO records SELECT ${kind}, ${key}, ${NOW} + ${leaseMs}, ${text} WHERE ${condition}
    ON CONFLICT (kind, key) DO UPDATE SET expires = excluded.expires, text = excluded.text`;
}

/**
 * Adds the runs whose ids are new to their jobs. The last statement gives them.
 *
 * @param given - Queries for the jobs' names, for each run's job and id, and for the runs' rows in order.
 */
export function addRuns(given: { names: Sql; ids: Sql; rows: Sql }): Sql[] {
  const sameIds = sql`
    WITH given (job, id) AS (${given.ids}) SELECT position FROM given CROSS JOIN runs USING (job, id)`;
  return [
    LOCK_LOG,
    sql`INSERT INTO jobs (name) ${given.names} ON CONFLICT DO NOTHING`,
    // A hidden run with the same id may never be shown, so it makes way.
    onlyOn(
      'sqlite',
      sql`DELETE FROM runs WHERE EXISTS (SELECT 1 FROM pending_import) AND position IN (${sameIds}) AND NOT ${SHOWN}`,
    ),
    sql`
      INSERT INTO runs (job, id, time, ok, json) ${given.rows}
      ON CONFLICT DO NOTHING RETURNING ${JOB_NAME} AS job, id`,
  ];
}

/** Makes the changes in one transaction, and gives the runs that were new. Storing a run deletes its `running` record. */
export async function commitChanges(database: Database, changes: Change[]): Promise<Set<Change>> {
  const runs = new Map<string, RunRow>();
  const records = new Map<string, RecordChange>();
  for (const change of changes) {
    if ('kind' in change) records.set(`${change.kind}\0${change.key}`, change);
    else if (!runs.has(identityOf(change))) runs.set(identityOf(change), change);
  }
  const rows = [...runs.values()];
  // So a job that has already ended need not be entered.
  for (const row of rows) records.delete(`running\0${runningKey(row)}`);
  const statements = [
    ...(rows.length > 0 ? appendRuns(rows) : []),
    ...[...records.keys()].sort().map((key) => changeRecord(records.get(key)!)),
  ];
  if (records.size > 0)
    statements.push(sql`DELETE FROM records WHERE expires < ${NOW} - ${LAPSED_RECORD_MS}`);
  if (statements.length === 0) return new Set();
  const results = await database.write(statements).catch((error: unknown) => {
    if (error instanceof Unanswered) for (const row of rows) inDoubt.add(row);
    throw error;
  });
  return new Set(
    results.flatMap((result) => (result.rows as RunRow[]).flatMap((row) => runs.get(identityOf(row)) ?? [])),
  );
}

function identityOf({ job, id }: RunRow): string {
  return `${job}\0${id}`;
}

/** Between them, the statements give each run that is new, or that an unanswered attempt has stored. */
function appendRuns(rows: RunRow[]): Sql[] {
  const stored = ({ job, id, json }: RunRow): Sql =>
    sql`SELECT ${JOB_NAME} AS job, id FROM runs WHERE job = ${keyOf(job)} AND id = ${id} AND json = ${json}`;
  return [
    ...addRuns({
      names: values(rows.map(({ job }) => [job])),
      ids: values(rows.map(({ job, id }) => [keyOf(job), id])),
      rows: values(rows.map(({ job, id, time, ok, json }) => [keyOf(job), id, time, ok, json])),
    }),
    ...rows.filter((row) => inDoubt.has(row)).map(stored),
    sql`DELETE FROM records WHERE kind = 'running' AND key IN (${list(rows.map(runningKey))})`,
  ];
}

// The writes that every job makes: its run, and its record while it runs. Those that wait together share a commit.
import { JOB_NAME, keyOf, LOCK_LOG, NOW, SHOWN } from './dialects.js';
import { Unanswered } from './failures.js';
import { runningKey, type RunRow } from './rows.js';
import { counted, type Database, list, onlyOn, type Sql, sql, values } from './sql.js';

/** A record whose lease has lapsed can be read for this long, and is then removed. */
export const LAPSED_RECORD_MS = 3_600_000;
const PURGE = sql`DELETE FROM records WHERE expires < ${NOW} - ${LAPSED_RECORD_MS}`;

/** What a keyed record is for. */
export type RecordKind =
  'running' | 'arrivals' | 'outlook' | 'usage-model' | 'cooldown' | 'move' | 'first-runs' | 'recording';

/** Puts a record, or deletes it if there is no text. A lock is a record whose text names its holder. */
export interface RecordChange {
  kind: RecordKind | 'lock';
  key: string;
  text?: string;
  leaseSeconds?: number;
}

export type Change = RunRow | RecordChange;

/** Runs that were sent, and whose answer never came. */
const inDoubt = new WeakSet<RunRow>();

export function changeRecord({ kind, key, text, leaseSeconds }: RecordChange, condition = sql`true`): Sql {
  if (text === undefined)
    return sql`DELETE FROM records WHERE kind = ${kind} AND key = ${key} AND ${condition}`;
  return sql`
    INSERT INTO records SELECT ${kind}, ${key}, ${NOW} + ${leaseSeconds && 1000 * leaseSeconds}, ${text} WHERE ${condition}
    ON CONFLICT (kind, key) DO UPDATE SET expires = excluded.expires, text = excluded.text`;
}

/** Adds the runs whose ids are new to their jobs. The last statement gives and counts them. */
export function addRuns(rows: RunRow[]): Sql[] {
  const sameIds = sql`
    WITH given (job, id) AS (${values(rows.map(({ job, id }) => [keyOf(job), id]))})
    SELECT position FROM given CROSS JOIN runs USING (job, id)`;
  return [
    LOCK_LOG,
    sql`INSERT INTO jobs (name) ${values(rows.map(({ job }) => [job]))} ON CONFLICT DO NOTHING`,
    // A hidden run with the same id may never be shown, so it makes way.
    onlyOn(
      'sqlite',
      sql`DELETE FROM runs WHERE EXISTS (SELECT 1 FROM pending_import) AND position IN (${sameIds}) AND NOT ${SHOWN}`,
    ),
    counted(sql`
      INSERT INTO runs (job, id, time, ok, json)
      ${values(rows.map(({ job, id, time, ok, json }) => [keyOf(job), id, time, ok, json]))}
      ON CONFLICT DO NOTHING RETURNING ${JOB_NAME} AS job, id`),
  ];
}

/** Makes the changes in one transaction, and gives the runs that were new. */
export async function commitChanges(database: Database, changes: Change[]): Promise<Set<Change>> {
  const runs = new Map<string, RunRow>();
  for (const change of changes)
    if ('job' in change && !runs.has(identityOf(change))) runs.set(identityOf(change), change);
  const rows = [...runs.values()];
  const statements = storeRuns(rows).concat(changeRecords(changes, rows));
  const added = new Set<Change>();
  try {
    for (const result of statements.length > 0 ? await database.write(statements) : [])
      for (const row of result.rows as RunRow[]) added.add(runs.get(identityOf(row))!);
  } catch (error) {
    if (error instanceof Unanswered) for (const row of rows) inDoubt.add(row);
    throw error;
  }
  return added;
}

/** Between them, the statements give each run that is new, or that an unanswered attempt has stored. */
function storeRuns(rows: RunRow[]): Sql[] {
  const stored = ({ job, id, json }: RunRow): Sql =>
    sql`SELECT ${JOB_NAME} AS job, id FROM runs WHERE job = ${keyOf(job)} AND id = ${id} AND json = ${json}`;
  return rows.length > 0 ? addRuns(rows).concat(rows.filter((row) => inDoubt.has(row)).map(stored)) : [];
}

/** The last change of each record wins. A run's end deletes its `running` record, which then need not be written. */
function changeRecords(changes: Change[], rows: RunRow[]): Sql[] {
  const records = new Map<string, RecordChange>();
  for (const change of changes) if ('kind' in change) records.set(`${change.kind}\0${change.key}`, change);
  const ended = rows.flatMap((row) => (row.lost ? [] : runningKey(row)));
  for (const key of ended) records.delete(`running\0${key}`);
  const statements = [...records.keys()].sort().map((key) => changeRecord(records.get(key)!));
  if (records.size > 0) statements.push(PURGE);
  if (ended.length > 0)
    statements.push(sql`DELETE FROM records WHERE kind = 'running' AND key IN (${list(ended)})`);
  return statements;
}

function identityOf({ job, id }: RunRow): string {
  return `${job}\0${id}`;
}

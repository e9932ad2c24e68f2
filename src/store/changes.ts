// The writes that every job makes: its run, and its record while it runs. Those that wait together share a commit.
import { JOB_NAME, keyOf, LOCK_LOG, NOW, SHOWN } from './dialects.js';
import { Unanswered } from './failures.js';
import { runningKey, type RunRow } from './rows.js';
import { counted, countOf, type Database, list, NOTHING, type Sql, sql, values } from './sql.js';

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

/** A hidden run with the same id may never be shown, so it makes way. */
const ON_KNOWN_ID = sql`${{
  sqlite: sql`UPDATE SET (position, time, ok, json) = (excluded.position, excluded.time, excluded.ok, excluded.json)
    WHERE NOT ${SHOWN}`,
  postgres: sql`NOTHING`,
}}`;

/** Adds the runs whose ids are new to their jobs. The last statement counts them. */
export function addRuns(rows: RunRow[], returning = NOTHING): Sql[] {
  return [
    LOCK_LOG,
    sql`INSERT INTO jobs (name) ${values(rows.map(({ job }) => [job]))} ON CONFLICT DO NOTHING`,
    counted(sql`
      INSERT INTO runs (job, id, time, ok, json)
      ${values(rows.map(({ job, id, time, ok, json }) => [keyOf(job), id, time, ok, json]))}
      ON CONFLICT DO ${ON_KNOWN_ID} ${returning}`),
  ];
}

/** Makes the changes in one transaction, and gives the runs that were new. */
export async function commitChanges(database: Database, changes: Change[]): Promise<Set<Change>> {
  const runs = new Map<string, RunRow>();
  for (const change of changes)
    if ('job' in change && !runs.has(identityOf(change))) runs.set(identityOf(change), change);
  const rows = [...runs.values()];
  const statements = storeRuns(rows).concat(changeRecords(changes, rows));
  try {
    const results = statements.length > 0 ? await database.write(statements) : [];
    const named = results
      .flatMap((result) => result.rows as RunRow[])
      .map((row) => runs.get(identityOf(row))!);
    return new Set(countOf(statements, results) === rows.length ? rows : named);
  } catch (error) {
    if (error instanceof Unanswered) for (const row of rows) inDoubt.add(row);
    throw error;
  }
}

/** Between them, the statements give each run that is new, or that an unanswered attempt has stored. */
function storeRuns(rows: RunRow[]): Sql[] {
  if (rows.length === 0) return [];
  const stored = ({ job, id, json }: RunRow): Sql =>
    sql`SELECT ${JOB_NAME} AS job, id FROM runs WHERE job = ${keyOf(job)} AND id = ${id} AND json = ${json}`;
  // Of a single run the count tells as much, and holds SQLite's lock for less time.
  const returning = rows.length > 1 ? sql`RETURNING ${JOB_NAME} AS job, id` : NOTHING;
  return addRuns(rows, returning).concat(rows.filter((row) => inDoubt.has(row)).map(stored));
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

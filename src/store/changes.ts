// The writes that every job makes: its run, and its record while it runs. Those that wait together share a commit.
import { JOB_NAME, keyOf, LOCK_LOG, NOW, SHOWN } from './dialects.js';
import { Unanswered } from './failures.js';
import { runningKey, type RunRow } from './rows.js';
import { counted, type Database, list, onlyOn, type Sql, sql, values } from './sql.js';

/** A record whose lease has lapsed can be read for this long, and is then removed. */
export const LAPSED_RECORD_MS = 3_600_000;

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

/** Makes the changes in one transaction, and gives the runs that were new. A run's end deletes its `running` record. */
export async function commitChanges(database: Database, changes: Change[]): Promise<Set<Change>> {
  const runs = new Map<string, RunRow>();
  const records = new Map<string, RecordChange>();
  for (const change of changes) {
    if ('kind' in change) records.set(`${change.kind}\0${change.key}`, change);
    else if (!runs.has(identityOf(change))) runs.set(identityOf(change), change);
  }
  const rows = [...runs.values()];
  // So a job that has already ended need not be entered.
  const ended = rows.filter(({ lost }) => !lost).map(runningKey);
  for (const key of ended) records.delete(`running\0${key}`);
  const statements = [
    ...(rows.length > 0 ? addRuns(rows) : []),
    ...rows.filter((row) => inDoubt.has(row)).map(findRun),
    ...[...records.keys()].sort().map((key) => changeRecord(records.get(key)!)),
  ];
  if (ended.length > 0)
    statements.push(sql`DELETE FROM records WHERE kind = 'running' AND key IN (${list(ended)})`);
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

/** Gives a run that an unanswered attempt has stored, which then counts as new. */
function findRun({ job, id, json }: RunRow): Sql {
  return sql`SELECT ${JOB_NAME} AS job, id FROM runs WHERE job = ${keyOf(job)} AND id = ${id} AND json = ${json}`;
}

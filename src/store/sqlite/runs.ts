import type { LabelledPage, LogPage, RunRow } from '../backend.js';
import { newId } from '../ids.js';
import type { Connection, Parameter } from './connection.js';
import { LABELLED_LOG } from './schema.js';

// Each function here is called inside a transaction.

export const JOB_KEY = '(SELECT key FROM jobs WHERE name = ?1)';

const reserved = (end: 'first' | 'last'): string => `(SELECT coalesce(max(${end}), 0) FROM pending_import)`;
/** Leaves out the runs of an import that is under way or has died. */
export const SHOWN = `position NOT BETWEEN ${reserved('first')} AND ${reserved('last')}`;
export const JOB_SHOWN = 'key NOT IN (SELECT key FROM pending_jobs)';

/** The first ?3 shown rows after position ?2. It reads either side of a reserved range, which may hold millions. */
function page(select: string): string {
  return `${select} position > ?2 AND position < ${reserved('first')}
    UNION ALL ${select} position > max(?2, ${reserved('last')}) ORDER BY position LIMIT ?3`;
}

const JOB_PAGE = page('SELECT position, json FROM runs WHERE job = ?1 AND');
const LABELLED_PAGE = `
  SELECT position, name AS job, json FROM (${page('SELECT position FROM labelled WHERE')})
  CROSS JOIN runs USING (position) CROSS JOIN jobs ON key = runs.job ORDER BY position`;

export function addJob(db: Connection, job: string): void {
  if (db.change('INSERT OR IGNORE INTO jobs (name) VALUES (?)', job) === 0)
    db.change(`DELETE FROM pending_jobs WHERE key = ${JOB_KEY}`, job);
}

export function appendRuns(db: Connection, rows: RunRow[]): boolean[] {
  for (const job of new Set(rows.map((row) => row.job))) addJob(db, job);
  const insert = `INSERT OR IGNORE INTO runs (job, id, time, ok, json) VALUES (${JOB_KEY}, ?2, ?3, ?4, ?5)`;
  return rows.map(({ job, id, time, ok, json, labelled }) => {
    const add = (): boolean => db.change(insert, job, id, time, Number(ok), json) > 0;
    // A hidden run with this id may never be shown, so it makes way.
    const added =
      add() || (remove(db, `job = ${JOB_KEY} AND id = ?2 AND NOT ${SHOWN}`, job, id).runs > 0 && add());
    if (added && labelled) db.change('INSERT INTO labelled VALUES (last_insert_rowid())');
    return added;
  });
}

export function readLog(db: Connection, job: string, afterPosition: number, limit: number): LogPage {
  type Job = { key: number; revision: string; model: string | null };
  const [found] = db.all<Job>(`SELECT key, revision, model FROM jobs WHERE name = ? AND ${JOB_SHOWN}`, job);
  if (!found) return { rows: [] };
  const rows = db.all<LogPage['rows'][number]>(JOB_PAGE, found.key, afterPosition, limit);
  return { revision: found.revision, model: found.model ?? undefined, rows };
}

export function readLabelled(db: Connection, afterPosition: number, limit: number): LabelledPage {
  const [revision = ''] = db.column<string>(`SELECT text FROM records WHERE ${LABELLED_LOG}`);
  return { revision, rows: db.all(LABELLED_PAGE, null, afterPosition, limit) };
}

export function removeRuns(
  db: Connection,
  job: string,
  { before, id }: { before?: number; id?: string },
): number {
  const matching = `job = ${JOB_KEY} AND (?2 IS NULL OR time < ?2) AND (?3 IS NULL OR id = ?3)`;
  const removed = remove(db, `${matching} AND ${SHOWN}`, job, before, id);
  if (removed.labelled > 0) {
    db.change(`UPDATE records SET text = ? WHERE ${LABELLED_LOG}`, newId());
    db.change("DELETE FROM records WHERE kind = 'first-runs'");
  }
  const wholeJob = before === undefined && id === undefined;
  if (removed.runs === 0 && !wholeJob) return 0;
  db.change(`DELETE FROM snapshots WHERE job = ${JOB_KEY}`, job);
  db.change('UPDATE jobs SET revision = ? WHERE name = ?', newId(), job);
  if (wholeJob) {
    db.change(`DELETE FROM pending_jobs WHERE key = ${JOB_KEY}`, job);
    // A job that an import still has runs for goes back into hiding.
    db.change('DELETE FROM jobs WHERE name = ? AND NOT EXISTS (SELECT 1 FROM runs WHERE job = key)', job);
    db.change('UPDATE jobs SET model = NULL WHERE name = ?', job);
    db.change('INSERT INTO pending_jobs SELECT key FROM jobs WHERE name = ?', job);
  }
  return removed.runs;
}

function remove(
  db: Connection,
  condition: string,
  ...parameters: Parameter[]
): { labelled: number; runs: number } {
  const labelled = db.change(
    `DELETE FROM labelled WHERE position IN (SELECT position FROM runs WHERE ${condition})`,
    ...parameters,
  );
  return { labelled, runs: db.change(`DELETE FROM runs WHERE ${condition}`, ...parameters) };
}

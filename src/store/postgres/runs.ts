import type { LabelledPage, RunRow } from '../backend.js';
import { runningKey } from '../rows.js';
import { isDisconnection } from './errors.js';
import type { Pool, Query } from './pool.js';
import { LABELLED_LOG, quoted } from './schema.js';
import { columnsOf, RUN_ARRAYS, RUN_COLUMNS } from './staging.js';

/** Runs that were sent, and whose answer never came. */
const inDoubt = new WeakSet<RunRow>();

/**
 * A sequence alone would let a run with a lower position commit after a reader has passed it. So positions are
 * drawn under locks that are held until the commit: on the labelled log if a run has labels, and then on the jobs
 * in order of name. It is all one statement, so that a client which stalls holds no lock.
 */
export async function appendRuns(pool: Pool, query: Query, rows: RunRow[]): Promise<boolean[]> {
  const schema = quoted(pool.target.schema);
  const insert = `
    WITH given AS (
      SELECT * FROM unnest(${RUN_ARRAYS}) WITH ORDINALITY AS _ (${RUN_COLUMNS.join()}, place)),
    log_lock AS (
      SELECT FROM ${schema}.records WHERE ${pool.lockTimeout} AND ${LABELLED_LOG} AND true = ANY ($6) FOR UPDATE),
    job_locks AS (
      INSERT INTO ${schema}.jobs AS jobs (name)
      SELECT DISTINCT job FROM given WHERE ${pool.lockTimeout} AND (SELECT count(*) FROM log_lock) >= 0 ORDER BY job
      ON CONFLICT (name) DO UPDATE SET model = jobs.model WHERE false RETURNING name),
    added AS (
      INSERT INTO ${schema}.runs (job, id, time, ok, json)
      SELECT job, id, time, ok, json FROM given WHERE (SELECT count(*) FROM job_locks) >= 0 ORDER BY place
      ON CONFLICT DO NOTHING RETURNING job, id, position),
    firsts AS (SELECT DISTINCT ON (job, id) * FROM added JOIN given USING (job, id) ORDER BY job, id, place),
    logged AS (INSERT INTO ${schema}.labelled SELECT position, job FROM firsts WHERE labelled),
    ended AS (DELETE FROM ${schema}.records WHERE kind = 'running' AND key = ANY ($7))
    SELECT place::float8 FROM firsts`;
  const places = await query<{ place: number }>(insert, [
    ...columnsOf(rows, RUN_COLUMNS),
    rows.map(runningKey),
  ]).catch((error: unknown) => {
    if (isDisconnection(error)) for (const row of rows) inDoubt.add(row);
    throw error;
  });
  const added = rows.map(() => false);
  for (const { place } of places.rows) added[place - 1] = true;
  const find = `SELECT FROM ${schema}.runs WHERE job = $1 AND id = $2 AND json = $3`;
  for (const [index, row] of rows.entries())
    if (inDoubt.has(row)) added[index] ||= (await query(find, [row.job, row.id, row.json])).rowCount === 1;
  return added;
}

export async function removeRuns(
  pool: Pool,
  query: Query,
  job: string,
  { before, id }: { before?: number; id?: string },
): Promise<number> {
  const schema = quoted(pool.target.schema);
  // The job's lock comes second here as everywhere, and the labelled log's is taken only if it may be needed.
  const labelled = `EXISTS (SELECT FROM ${schema}.labelled WHERE job = $1)`;
  await query(`SELECT FROM ${schema}.records WHERE ${LABELLED_LOG} AND ${labelled} FOR UPDATE`, [job]);
  const found = await query(`SELECT FROM ${schema}.jobs WHERE name = $1 FOR UPDATE`, [job]);
  if (found.rowCount === 0) return 0;
  const { rows } = await query<{ removed: number }>(
    `WITH removed AS (
       DELETE FROM ${schema}.runs WHERE job = $1 AND time < $2 AND ($3::text IS NULL OR id = $3) RETURNING position),
     unlogged AS (DELETE FROM ${schema}.labelled WHERE position IN (TABLE removed) RETURNING position),
     revised AS (
       UPDATE ${schema}.records SET text = gen_random_uuid() WHERE ${LABELLED_LOG} AND EXISTS (TABLE unlogged)),
     unlearnt AS (DELETE FROM ${schema}.records WHERE kind = 'first-runs' AND EXISTS (TABLE unlogged))
     SELECT count(*)::float8 AS removed FROM removed`,
    [job, before ?? Infinity, id],
  );
  const { removed } = rows[0]!;
  if (before === undefined && id === undefined) {
    await query(`DELETE FROM ${schema}.jobs WHERE name = $1`, [job]);
  } else if (removed > 0) {
    await query(`DELETE FROM ${schema}.snapshots WHERE job = $1`, [job]);
    await query(`UPDATE ${schema}.jobs SET revision = DEFAULT WHERE name = $1`, [job]);
  }
  return removed;
}

export async function readLabelled(pool: Pool, afterPosition: number, limit: number): Promise<LabelledPage> {
  const schema = quoted(pool.target.schema);
  const { rows } = await pool.query<{ revision: string; position: number; job: string; json: string | null }>(
    `SELECT text AS revision, position::float8, job, json FROM ${schema}.records LEFT JOIN (
       SELECT position, job, (SELECT json FROM ${schema}.runs WHERE job = log.job AND position = log.position)
       FROM ${schema}.labelled AS log WHERE position > $1 ORDER BY position LIMIT $2
     ) AS page ON true WHERE ${LABELLED_LOG} ORDER BY page.position`,
    [afterPosition, limit],
  );
  return {
    revision: rows[0]?.revision ?? '',
    rows: rows.flatMap(({ position, job, json }) => (json === null ? [] : { position, job, json })),
  };
}

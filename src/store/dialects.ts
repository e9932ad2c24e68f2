// The fragments in which SQLite and PostgreSQL differ.
import { onlyOn, type Sql, sql } from './sql.js';

/** The store's clock in epoch milliseconds. A file has none of its own, so it goes by this host's. */
export const NOW = sql`${{
  get sqlite(): number {
    return Date.now();
  },
  postgres: sql`(extract(epoch FROM statement_timestamp())::float8 * 1000)`,
}}`;

/** SQLite has one writer at a time, and so needs no row locks. */
export const FOR_UPDATE = onlyOn('postgres', sql`FOR UPDATE`);

/** Picks the record that holds the revision of the log of all runs. It was first that of the labelled ones. */
export const LOG_REVISION = sql`kind = 'revision' AND key = 'labelled'`;

/**
 * Comes first in every change of runs. A sequence alone would let a run with a lower position commit after a reader
 * has passed it.
 */
export const LOCK_LOG = onlyOn('postgres', sql`SELECT FROM records WHERE ${LOG_REVISION} FOR UPDATE`);

/** The column of `jobs` by which runs and snapshots refer to their job. */
export const JOB_KEY = sql`${{ sqlite: sql`key`, postgres: sql`name` }}`;

export function keyOf(job: string): Sql {
  return sql`${{ sqlite: sql`(SELECT key FROM jobs WHERE name = ${job})`, postgres: job }}`;
}

/** The name of a run's job. */
export const JOB_NAME = sql`${{ sqlite: sql`(SELECT name FROM jobs WHERE key = runs.job)`, postgres: sql`job` }}`;

const FIRST_HIDDEN = sql`(SELECT coalesce(max(first), 0) FROM pending_import)`;
const LAST_HIDDEN = sql`(SELECT coalesce(max(last), 0) FROM pending_import)`;

/** Leaves out the runs of an import that is under way or has died. In PostgreSQL its transaction hides them. */
export const SHOWN = sql`${{
  sqlite: sql`position NOT BETWEEN ${FIRST_HIDDEN} AND ${LAST_HIDDEN}`,
  postgres: sql`true`,
}}`;

/** The first shown runs of `select` after a position. It reads either side of the hidden ones, which may be millions. */
export function pageOf(select: Sql, after: number, limit: number): Sql {
  const pastHidden = sql`
    AND position < ${FIRST_HIDDEN} UNION ALL ${select} AND position > max(${after}, ${LAST_HIDDEN})`;
  return sql`${select} AND position > ${after} ${onlyOn('sqlite', pastHidden)} ORDER BY position LIMIT ${limit}`;
}

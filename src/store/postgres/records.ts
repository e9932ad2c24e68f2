import type { RecordChange } from '../backend.js';
import { LAPSED_RECORD_MS } from '../records.js';
import type { HeldLock, StoreRecord } from '../types.js';
import type { Pool } from './pool.js';
import { quoted } from './schema.js';
import { columnsOf } from './staging.js';

// Each change is one statement, so that a client which stalls holds no lock.

/** The server's clock in epoch milliseconds. */
const NOW = 'extract(epoch FROM statement_timestamp())::float8 * 1000';

export async function changeRecords(pool: Pool, changes: RecordChange[], lock?: HeldLock): Promise<boolean> {
  const records = `${quoted(pool.target.schema)}.records`;
  const { rowCount } = await pool.query(
    `WITH allowed AS (
       SELECT WHERE ${pool.lockTimeout} AND ($5::text IS NULL OR EXISTS (
         SELECT FROM ${records} WHERE kind = 'lock' AND key = $5 AND text = $6 AND expires > ${NOW} FOR UPDATE))),
     changes AS (
       SELECT * FROM allowed, unnest($1::text[], $2::text[], $3::float8[], $4::text[]) AS _ (kind, key, lease, text)),
     put AS (
       INSERT INTO ${records} SELECT kind, key, ${NOW} + lease, text FROM changes WHERE text IS NOT NULL
       ORDER BY kind, key ON CONFLICT (kind, key) DO UPDATE SET expires = excluded.expires, text = excluded.text),
     deleted AS (
       DELETE FROM ${records} WHERE (kind, key) IN (SELECT kind, key FROM changes WHERE text IS NULL)),
     purged AS (
       DELETE FROM ${records} WHERE ctid = ANY (ARRAY (
         SELECT ctid FROM ${records} WHERE expires < ${NOW} - ${LAPSED_RECORD_MS} AND key <> ALL ($2)
         FOR UPDATE SKIP LOCKED)))
     SELECT FROM allowed`,
    [...columnsOf(changes, ['kind', 'key', 'leaseMs', 'text']), lock?.name, lock?.holder],
  );
  return rowCount === 1;
}

export async function readRecords(pool: Pool, kind: string, only?: string): Promise<StoreRecord[]> {
  const { rows } = await pool.query<{ key: string; text: string; lapsed: string | null }>(
    `SELECT key, text, expires <= ${NOW} AS lapsed FROM ${quoted(pool.target.schema)}.records
     WHERE kind = $1 AND ($2::text IS NULL OR key = $2) AND coalesce(expires > ${NOW} - ${LAPSED_RECORD_MS}, true)`,
    [kind, only],
  );
  return rows.map(({ key, text, lapsed }) => ({ key, text, live: lapsed !== 't' }));
}

export async function takeLock(pool: Pool, { name, holder }: HeldLock, leaseMs: number): Promise<boolean> {
  const { rowCount } = await pool.query(
    `INSERT INTO ${quoted(pool.target.schema)}.records AS known
     SELECT 'lock', $1, ${NOW} + $3, $2 WHERE ${pool.lockTimeout}
     ON CONFLICT (kind, key) DO UPDATE SET expires = excluded.expires, text = excluded.text
     WHERE known.text = excluded.text OR known.expires <= ${NOW}`,
    [name, holder, leaseMs],
  );
  return rowCount === 1;
}

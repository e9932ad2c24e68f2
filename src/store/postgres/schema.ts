import { codeOf, ForerunError } from '../../core/errors.js';
import type { Pool, Query } from './pool.js';
import type { Target } from './target.js';

/** `FRUN`, as the first half of an advisory lock's key. */
const LOCK_CLASS = 0x4652554e;
const NO_PRIVILEGE = '42501';

/** Entry n takes a schema, given quoted, from format n to n + 1. A released entry never changes. */
const MIGRATIONS = [
  (schema: string): string => `
  CREATE TABLE ${schema}.forerun_format (version integer NOT NULL);
  INSERT INTO ${schema}.forerun_format VALUES (0);
  CREATE TABLE ${schema}.jobs (
    name text COLLATE "C" PRIMARY KEY,
    revision text NOT NULL DEFAULT gen_random_uuid(),
    model text
  );
  CREATE TABLE ${schema}.runs (
    job text COLLATE "C" NOT NULL,
    position bigint GENERATED ALWAYS AS IDENTITY (CACHE 1),
    id text COLLATE "C" NOT NULL,
    time float8 NOT NULL,
    ok boolean NOT NULL,
    json text NOT NULL,
    PRIMARY KEY (job, position),
    UNIQUE (job, id)
  );
  CREATE INDEX runs_by_time ON ${schema}.runs (job, time, position) INCLUDE (ok);
  CREATE TABLE ${schema}.snapshots (
    job text COLLATE "C" NOT NULL REFERENCES ${schema}.jobs ON DELETE CASCADE,
    model text COLLATE "C" NOT NULL,
    state text NOT NULL,
    PRIMARY KEY (job, model)
  );
  CREATE TABLE ${schema}.readings (host text COLLATE "C" PRIMARY KEY, time float8 NOT NULL, json text NOT NULL);
  CREATE TABLE ${schema}.samples (
    workload text COLLATE "C" NOT NULL,
    time float8 NOT NULL,
    cpu float8,
    io float8,
    memory float8,
    waiting float8,
    PRIMARY KEY (workload, time)
  );
  CREATE TABLE ${schema}.events (
    position bigint GENERATED ALWAYS AS IDENTITY,
    workload text COLLATE "C" NOT NULL,
    time float8 NOT NULL,
    digest bytea NOT NULL,
    json text NOT NULL,
    PRIMARY KEY (workload, time, digest)
  )`,
  (schema: string): string => `
  CREATE TABLE ${schema}.records (
    kind text COLLATE "C" NOT NULL,
    key text COLLATE "C" NOT NULL,
    expires float8,
    text text NOT NULL,
    PRIMARY KEY (kind, key)
  );
  CREATE INDEX records_by_expiry ON ${schema}.records (expires) WHERE expires IS NOT NULL;
  INSERT INTO ${schema}.records VALUES ('revision', 'labelled', NULL, gen_random_uuid());
  CREATE TABLE ${schema}.labelled (position bigint PRIMARY KEY, job text COLLATE "C" NOT NULL)`,
];

/** Picks the record that holds the labelled log's revision. Whoever adds to that log locks it. */
export const LABELLED_LOG = "kind = 'revision' AND key = 'labelled'";

export function quoted(identifier: string): string {
  return `"${identifier.replaceAll('"', '""')}"`;
}

/** Creates or upgrades the store. One that is up to date is only read, so it needs no right to create. */
export async function migrate(pool: Pool): Promise<number> {
  const { target } = pool;
  if ((await pool.use((query) => formatOf(query, target))) === MIGRATIONS.length) return MIGRATIONS.length;
  const schema = quoted(target.schema);
  await pool.transaction(async (query) => {
    await query(`SELECT pg_advisory_xact_lock(${LOCK_CLASS}, hashtext($1))`, [target.schema]);
    // Asked again under the lock: another host may have got here first.
    const format = await formatOf(query, target);
    if (format === undefined) await query(`CREATE SCHEMA ${schema}`);
    try {
      for (const migration of MIGRATIONS.slice(format)) await query(migration(schema));
    } catch (cause) {
      if (!format || codeOf(cause) !== NO_PRIVILEGE) throw cause;
      const message = `The store ${target.name} has format ${format} and this user may not upgrade it. Open it once as its owner`;
      throw new ForerunError('STORE_UNAVAILABLE', message, { cause });
    }
    if (format === 1) await copyGrants(query, schema, ['records', 'labelled']);
    await query(`UPDATE ${schema}.forerun_format SET version = ${MIGRATIONS.length}`);
  });
  return MIGRATIONS.length;
}

/** Gives new tables the rights that roles have on `runs`, so that hosts with roles of their own keep working. */
async function copyGrants(query: Query, schema: string, tables: string[]): Promise<void> {
  const { rows } = await query<{ rights: string; role: string }>(
    `SELECT string_agg(privilege_type, ', ') AS rights,
       CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
     FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = $1::regclass GROUP BY grantee`,
    [`${schema}.runs`],
  );
  for (const { rights, role } of rows)
    await query(`GRANT ${rights} ON ${tables.map((table) => `${schema}.${table}`).join()} TO ${role}`);
}

/** The format version: 0 for an empty schema, undefined when there is no schema. */
export async function formatOf(query: Query, { name, schema }: Target): Promise<number | undefined> {
  const { rows } = await query<{ relname: string | null }>(
    `SELECT relname FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid
     WHERE nspname = $1 ORDER BY relname = 'forerun_format' DESC LIMIT 1`,
    [schema],
  );
  if (!rows[0]) return undefined;
  if (rows[0].relname === null) return 0;
  if (rows[0].relname !== 'forerun_format') {
    throw new ForerunError(
      'STORE_FOREIGN',
      `The schema ${quoted(schema)} of ${name} is not a forerun store. Choose another with ?schema=NAME`,
    );
  }
  const found = await query<{ version: number }>(
    `SELECT version::float8 FROM ${quoted(schema)}.forerun_format`,
  );
  const format = found.rows[0]?.version;
  if (!format)
    throw new ForerunError('STORE_DAMAGED', `The store ${name} is damaged: its format is not stated`);
  if (format <= MIGRATIONS.length) return format;
  throw new ForerunError(
    'STORE_TOO_NEW',
    `The store ${name} has format ${format}, and this version of forerun reads up to ${MIGRATIONS.length}. ` +
      'Upgrade forerun to use it',
  );
}

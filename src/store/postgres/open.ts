import { codeOf, ForerunError } from '../../core/errors.js';
import { loadPeer } from '../../system/peer.js';
import { refuseIfNewer } from '../failures.js';
import { type Database, NO_DATABASE, raw, type Settings, sql } from '../sql.js';
import { MIGRATIONS } from './schema.js';
import { BEGIN, identifier, type Send, Server, storeError, UNLOCK_IF_FROZEN } from './server.js';
import { stage } from './staging.js';
import type { Target } from './target.js';

/** `FRUN`, as the first half of an advisory lock's key. */
const LOCK_CLASS = 0x4652554e;
const NO_PRIVILEGE = '42501';
const NO_SUCH_TABLE = '42P01';
/** A migration may index every run. */
const LONGEST_MIGRATION_SECONDS = 3600;

export async function openPostgres(
  target: Target,
  { timeoutSeconds, readOnly }: Settings,
  closed: AbortSignal,
): Promise<Database> {
  const { default: driver } = await loadPeer<typeof import('pg')>('pg', 'A PostgreSQL store');
  const server = new Server(driver, target, timeoutSeconds, closed);
  try {
    // A store that is up to date is only read, which needs few rights.
    const format = await server.withConnection(async (send) => {
      const found = await formatOf(send, target);
      return readOnly || found === MIGRATIONS.length ? found : migrate(send, server);
    });
    if (format) return databaseOn(server, format);
    await server.close();
    return NO_DATABASE;
  } catch (error) {
    await server.close();
    // Not retried: a server that has never answered is more often a wrong address than a restart.
    throw storeError(target.name, error, 'STORE_UNAVAILABLE');
  }
}

function databaseOn(server: Server, format: number): Database {
  const fail = (error: unknown): never => {
    throw storeError(server.target.name, error, 'STORE_BUSY');
  };
  return {
    found: format < MIGRATIONS.length ? 'older' : 'current',
    read: (statements) =>
      server.transact(sql`REPEATABLE READ`, statements).catch((error: unknown) =>
        // A store of format 1 that is read as it is has no records.
        format === 1 && codeOf(error) === NO_SUCH_TABLE ? NO_DATABASE.read(statements) : fail(error),
      ),
    write: (statements) => server.transact(sql`READ COMMITTED`, statements).catch(fail),
    stage: () => stage(server).catch(fail),
    close: () => server.close(),
  };
}

/** Creates or upgrades the store, and gives its new format. */
async function migrate(send: Send, { target, settings }: Server): Promise<number> {
  const lock = sql`SELECT pg_advisory_xact_lock(${LOCK_CLASS}, hashtext(${target.schema}))`;
  await send([BEGIN, ...settings, UNLOCK_IF_FROZEN, lock]);
  // Asked again under the lock: another host may have got here first.
  const format = await formatOf(send, target);
  if (format === MIGRATIONS.length) return send([sql`COMMIT`]).then(() => format);
  if (format === undefined) await send([sql`CREATE SCHEMA ${identifier(target.schema)}`]);
  try {
    await send([raw(MIGRATIONS.slice(format).join(';'))], format ? LONGEST_MIGRATION_SECONDS : 0);
  } catch (cause) {
    if (!format || codeOf(cause) !== NO_PRIVILEGE) throw cause;
    const message = `The store ${target.name} has format ${format} and this user may not upgrade it. Open it once as its owner`;
    throw new ForerunError('STORE_UNAVAILABLE', message, { cause });
  }
  if (format === 1) await copyGrants(send);
  await send([sql`UPDATE forerun_format SET version = ${MIGRATIONS.length}`, sql`COMMIT`]);
  return MIGRATIONS.length;
}

/** Gives `records` the rights that roles have on `runs`, so that hosts with roles of their own keep working. */
async function copyGrants(send: Send): Promise<void> {
  const [grants] = await send<{ rights: string; role: string }>([
    sql`
      SELECT string_agg(privilege_type, ', ') AS rights,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END AS role
      FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner))) WHERE oid = 'runs'::regclass GROUP BY grantee`,
  ]);
  await send(grants!.rows.map(({ rights, role }) => raw(`GRANT ${rights} ON records TO ${role}`)));
}

/** The format version: 0 for an empty schema, undefined when there is no schema. */
async function formatOf(send: Send, { name, schema }: Target): Promise<number | undefined> {
  const [tables] = await send<{ relname: string | null }>([
    sql`
      SELECT relname FROM pg_namespace LEFT JOIN pg_class ON relnamespace = pg_namespace.oid
      WHERE nspname = ${schema} ORDER BY relname = 'forerun_format' DESC LIMIT 1`,
  ]);
  const table = tables!.rows[0]?.relname;
  if (table === undefined) return undefined;
  if (table === null) return 0;
  if (table !== 'forerun_format') {
    const message = `The schema "${schema}" of ${name} is not a forerun store. Choose another with ?schema=NAME`;
    throw new ForerunError('STORE_FOREIGN', message);
  }
  const [found] = await send<{ version: number }>([
    sql`SELECT version FROM ${identifier(schema)}.forerun_format`,
  ]);
  const format = found!.rows[0]?.version;
  if (!format)
    throw new ForerunError('STORE_DAMAGED', `The store ${name} is damaged: its format is not stated`);
  return refuseIfNewer(name, format, MIGRATIONS.length);
}

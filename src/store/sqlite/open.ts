import { accessSync, closeSync, constants, existsSync, openSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import { attempt, codeOf, ForerunError } from '../../core/errors.js';
import { fileSystemOf, makePrivateFolder } from '../../system/file-system.js';
import { explain, refuseIfNewer } from '../failures.js';
import { type Database, NO_DATABASE } from '../sql.js';
import { Connection, FAILURES } from './connection.js';
import { APPLICATION_ID, FORMAT_1_STAND_INS, MIGRATIONS } from './schema.js';
import { SqliteStaging } from './staging.js';

const SMALLEST_DATABASE_BYTES = 512;
/** Checking every page takes a few milliseconds up to this size. In larger files damage shows when it is read. */
const LARGEST_CHECKED_BYTES = 4 * 2 ** 20;

function databaseOn(connection: Connection, format = MIGRATIONS.length): Database {
  return {
    found: format < MIGRATIONS.length ? 'older' : 'current',
    read: async (statements) => connection.read(connection.bind(statements)),
    write: async (statements) => connection.write(connection.bind(statements)),
    stage: async () => new SqliteStaging(connection),
    close: async () => connection.close(),
  };
}

export function openMemory(): Database {
  const connection = new Connection(':memory:');
  connection.execute(`ATTACH ':memory:' AS store; ${MIGRATIONS.join('')}`);
  // Nobody else can write to it, so its reads need no transaction.
  return { ...databaseOn(connection), read: async (statements) => connection.run(statements) };
}

/** Creates or upgrades a store, unless `readOnly`. A file that is refused is not written to. */
export function openFile(path: string, readOnly: boolean): Database {
  const connection = new Connection(path);
  try {
    if (!readOnly) createPrivately(path);
    const format = attach(connection, readOnly);
    if (!readOnly) prepare(connection, format);
    else if (format === 1) connection.execute(FORMAT_1_STAND_INS);
    if (!readOnly || format > 0) return databaseOn(connection, readOnly ? format : MIGRATIONS.length);
    connection.close();
    return NO_DATABASE;
  } catch (error) {
    connection.close();
    throw explain(path, error, FAILURES);
  }
}

/** Checks the file, and gives its format. */
function attach(connection: Connection, readOnly: boolean): number {
  const { path } = connection;
  const stats = statSync(path, { throwIfNoEntry: false });
  if (stats && !stats.isFile())
    throw new ForerunError('STORE_UNAVAILABLE', `The store ${path} is not a regular file`);
  const bytes = stats?.size ?? 0;
  if (bytes > 0) refuseEarly(connection, bytes);
  else if (readOnly) return 0;
  // Locking needs files beside the store. Where they are absent, no writer is at work.
  const unused = readOnly && !existsSync(`${path}-wal`) && !existsSync(`${path}-journal`);
  const isWritable = (each: string): unknown => attempt(() => accessSync(each, constants.W_OK) === undefined);
  connection.attach({ immutable: unused && ![path, dirname(path)].every(isWritable) });
  return connection.read(() => {
    const format = formatOf(connection);
    if (format > 0 && bytes <= LARGEST_CHECKED_BYTES) checkPages(connection);
    return format;
  });
}

/** An existing file is not opened here: closing it would drop this process's locks on it. */
function createPrivately(path: string): void {
  makePrivateFolder(dirname(path));
  try {
    closeSync(openSync(path, 'wx', 0o600));
  } catch (error) {
    if (codeOf(error) !== 'EEXIST') throw error;
  }
}

/** Merely opening another program's database can replay its journal into it, so look first without locks. */
function refuseEarly(connection: Connection, bytes: number): void {
  if (bytes < SMALLEST_DATABASE_BYTES) throw foreign(connection);
  try {
    connection.attach({ immutable: true });
  } catch {
    // Without locks a write in progress looks like damage. The real open decides.
    return;
  }
  try {
    formatOf(connection);
  } catch (error) {
    if (error instanceof ForerunError) throw error;
  } finally {
    connection.detach();
  }
}

function prepare(connection: Connection, format: number): void {
  connection.takeOverCheckpoints();
  if (format < MIGRATIONS.length) {
    connection.write(() => {
      // Asked again under the lock: another process may have got here first.
      for (const migration of MIGRATIONS.slice(formatOf(connection))) connection.execute(migration);
      connection.execute(`PRAGMA store.application_id = ${APPLICATION_ID}`);
      connection.execute(`PRAGMA store.user_version = ${MIGRATIONS.length}`);
    });
  }
  // WAL needs memory that all writers share, which hosts on a network file system do not have.
  const { kind } = fileSystemOf(connection.path);
  const [journal, sync] = kind === 'local' || kind === 'memory' ? ['WAL', 'NORMAL'] : ['DELETE', 'FULL'];
  try {
    connection.execute(`PRAGMA store.journal_mode = ${journal}; PRAGMA store.synchronous = ${sync}`);
  } catch (error) {
    // A read-only file can still be read in the mode it has.
    if (!codeOf(error)?.startsWith('SQLITE_READONLY')) throw error;
  }
  connection.execute('PRAGMA temp_store = FILE');
}

/** The format version, 0 for an empty database. */
function formatOf(connection: Connection): number {
  const applicationId = connection.value<number>('PRAGMA store.application_id');
  const format = connection.value<number>('PRAGMA store.user_version')!;
  if (applicationId !== APPLICATION_ID) {
    const tables = connection.value<number>('SELECT count(*) FROM store.sqlite_schema');
    if (applicationId !== 0 || format !== 0 || tables !== 0) throw foreign(connection);
  }
  return refuseIfNewer(connection.path, format, MIGRATIONS.length);
}

function checkPages(connection: Connection): void {
  const verdict = connection.value<string>('PRAGMA store.quick_check(1)');
  if (verdict !== 'ok') {
    const detail = verdict?.split('\n').at(-1);
    throw new ForerunError('STORE_DAMAGED', `The store ${connection.path} is damaged (${detail})`);
  }
}

function foreign({ path }: Connection): ForerunError {
  return new ForerunError('STORE_FOREIGN', `The file ${path} is not a forerun store`);
}

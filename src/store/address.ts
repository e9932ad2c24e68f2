import { join, resolve } from 'node:path';
import { invalid } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import type { Backend } from './backend.js';
import { MemoryBackend } from './memory.js';
import { parseTarget } from './postgres/target.js';
import { SqliteBackend } from './sqlite/backend.js';
import { openFile, openFileToRead } from './sqlite/open.js';
import { stateFolder } from './state-folder.js';
import type { StoreOptions } from './types.js';

/** A store that can be opened. Its `name` is safe to show: it holds no password. */
export interface Location {
  name: string;
  /** The same for all addresses of one store, and free of passwords. Absent if it ends with the process. */
  identity?: string;
  open(options: StoreOptions & { timeoutSeconds: number }): Promise<Backend>;
}

/** Taken for a path, these would make a local file with the password in its name. */
const MISTYPED_POSTGRES = /^[\s"']*postgres(ql)?:|(^|\s)(host|dbname|password)=/i;

/** `FORERUN_STORE`, or else a file in the user's state folder. */
export function defaultAddress(): string {
  return process.env.FORERUN_STORE || join(stateFolder(), 'forerun', 'forerun.db');
}

export function locate(address: string): Location {
  // No message here repeats the address: even a mistyped one may hold a password.
  if (typeof address !== 'string' || address === '' || address.includes('\0')) {
    const shown = address && typeof address === 'string' ? 'text with a NUL' : address && typeof address;
    throw invalid('The store address', "a file path, postgres://… or ':memory:'", shown);
  }
  if (address === ':memory:') return { name: address, open: async () => new MemoryBackend() };
  if (/^postgres(ql)?:\/\//i.test(address)) {
    const target = parseTarget(address);
    return {
      name: target.name,
      identity: target.identity,
      open: async (options) => (await import('./postgres/open.js')).openPostgres(target, options),
    };
  }
  const scheme = /^([a-z][a-z\d+.:-]+):\/\//i.exec(address)?.[1];
  if (scheme !== undefined)
    throw new ForerunError('UNSUPPORTED', `A store address cannot start with ${scheme}://`);
  if (MISTYPED_POSTGRES.test(address))
    throw new ForerunError(
      'INVALID_ARGUMENT',
      'The address of a PostgreSQL store must start with postgres://',
    );
  const path = resolve(address);
  const open: Location['open'] = async ({ readOnly }) => {
    const connection = readOnly ? openFileToRead(path) : openFile(path);
    return connection ? new SqliteBackend(connection) : new MemoryBackend();
  };
  return { name: path, identity: path, open };
}

import { join, resolve } from 'node:path';
import envPaths from 'env-paths';
import { invalid } from '../check.js';
import { ForerunError } from '../errors.js';
import type { Backend } from './backend.js';
import { MemoryBackend } from './memory.js';
import { SqliteBackend } from './sqlite/backend.js';

/** A store that can be opened. Its `name` is safe to show: it holds no password. */
export interface Location {
  name: string;
  open(): Promise<Backend>;
}

/** `FORERUN_STORE`, or else a file in the user's state folder. */
export function defaultAddress(): string {
  if (process.env.FORERUN_STORE) return process.env.FORERUN_STORE;
  const folders = envPaths('forerun', { suffix: '' });
  // On Linux `log` is the XDG state folder; other systems keep state with the application's data.
  return join(process.platform === 'linux' ? folders.log : folders.data, 'forerun.db');
}

export function locate(address: string): Location {
  if (typeof address !== 'string' || address === '' || address.includes('\0'))
    throw invalid('The store address', "a file path, postgres://… or ':memory:'", address);
  if (address === ':memory:') return { name: address, open: async () => new MemoryBackend() };
  const scheme = /^([a-z][a-z\d+.-]+):\/\//i.exec(address)?.[1];
  if (scheme !== undefined)
    throw new ForerunError('UNSUPPORTED', `A store address cannot start with ${scheme}://`);
  const path = resolve(address);
  return { name: path, open: async () => new SqliteBackend(path) };
}

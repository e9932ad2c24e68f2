import { existsSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { invalid } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { parseTarget } from './postgres/target.js';
import type { Database, Settings } from './sql.js';
import { openFile, openMemory } from './sqlite/open.js';

/** A store that can be opened. Its `name` is safe to show: it holds no password. */
export interface Location {
  name: string;
  /** The same for all addresses of one store, and free of passwords. Absent if it ends with the process. */
  identity?: string;
  open(settings: Settings, signal: AbortSignal): Promise<Database>;
}

/** Taken for a path, these would make a local file with the password in its name. */
const MISTYPED_POSTGRES = /^[\s"']*(postgres(ql)?(\W?\/\/|:)|--store)|(^|[\s?&;])(host|dbname|password)=/i;
/** `user:password@host`, with anything before it but the start of a path. */
const HAS_LOGIN = /^(?!\.{0,2}[\\/](?!\/)|[a-z]:[\\/]).*:.*@/is;
/** A crontab, a service file or quotes leave `~` and variables as they are. The store would then depend on the current folder. */
const UNEXPANDED = /^(~[\\/]|\$[{a-z_])/i;

/** The folder in which this user's programs keep their state. */
export function stateFolder(): string {
  const { XDG_STATE_HOME, LOCALAPPDATA } = process.env;
  if (XDG_STATE_HOME && isAbsolute(XDG_STATE_HOME)) return XDG_STATE_HOME;
  if (process.platform === 'win32' && LOCALAPPDATA) return LOCALAPPDATA;
  return join(home(), process.platform === 'darwin' ? 'Library/Application Support' : '.local/state');
}

function home(): string {
  try {
    return homedir() || userInfo().homedir;
  } catch (cause) {
    throw new ForerunError('STORE_UNAVAILABLE', 'This user has no home folder, so set FORERUN_STORE', {
      cause,
    });
  }
}

/** `FORERUN_STORE`, or else a file in the user's state folder. */
function defaultAddress(): string {
  return process.env.FORERUN_STORE || join(stateFolder(), 'forerun', 'forerun.db');
}

export function locate(address: string = defaultAddress()): Location {
  // No message here repeats the address: even a mistyped one may hold a password.
  if (typeof address !== 'string' || address === '' || address.includes('\0')) {
    const shown = address && typeof address === 'string' ? 'text with a NUL' : address && typeof address;
    throw invalid('The store address', "a file path, postgres://… or ':memory:'", shown);
  }
  if (address === ':memory:') return { name: address, open: async () => openMemory() };
  if (/^postgres(ql)?:\/\//i.test(address)) {
    const target = parseTarget(address);
    return {
      name: target.name,
      identity: target.identity,
      open: async (...call) => (await import('./postgres/open.js')).openPostgres(target, ...call),
    };
  }
  const scheme = /^([a-z][a-z\d+.:-]+):\/\//i.exec(address)?.[1];
  if (scheme !== undefined)
    throw new ForerunError('UNSUPPORTED', `A store address cannot start with ${scheme}://`);
  if (MISTYPED_POSTGRES.test(address) || HAS_LOGIN.test(address))
    throw new ForerunError(
      'INVALID_ARGUMENT',
      'The address of a PostgreSQL store must start with postgres://, and a path that looks like one with ./',
    );
  if (UNEXPANDED.test(address) && !existsSync(address))
    throw new ForerunError('INVALID_ARGUMENT', 'The store address starts with an unexpanded ~ or $');
  const path = resolve(address);
  return { name: path, identity: path, open: async ({ readOnly }) => openFile(path, readOnly) };
}

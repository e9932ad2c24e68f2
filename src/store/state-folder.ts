import { homedir, userInfo } from 'node:os';
import { isAbsolute, join } from 'node:path';
import { ForerunError } from '../core/errors.js';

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

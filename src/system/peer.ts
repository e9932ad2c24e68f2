import { codeOf, ForerunError } from '../core/errors.js';

/** Loads an optional peer dependency, or says what to install. */
export async function loadPeer<T>(name: string, neededBy: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (cause) {
    if (!codeOf(cause)?.endsWith('MODULE_NOT_FOUND')) throw cause;
    const message = `${neededBy} needs the package ${name}. Install it with: npm install ${name}`;
    throw new ForerunError('MISSING_PEER', message, { cause });
  }
}

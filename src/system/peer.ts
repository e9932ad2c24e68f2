import { createRequire } from 'node:module';
import { attempt, codeOf, ForerunError } from '../core/errors.js';
import { packageFile, requireHere } from './package-file.js';

/**
 * Loads an optional peer dependency, or says what to install. The name is a variable so that bundlers leave the
 * package out, whether or not it is installed.
 */
export async function loadPeer<T>(name: string, neededBy: string): Promise<T> {
  try {
    return (await import(name)) as T;
  } catch (cause) {
    throw explained(cause, name, neededBy);
  }
}

/** Loads a dependency that cannot be bundled, since it holds native code. */
export function loadNativePackage<T>(name: string, neededBy: string): T {
  // Some package managers show forerun's dependencies to forerun alone, and not to a bundle that holds its code.
  const load = attempt(() => createRequire(packageFile('package.json'))) ?? requireHere();
  try {
    return load(name) as T;
  } catch (cause) {
    throw explained(cause, name, neededBy);
  }
}

function explained(cause: unknown, name: string, neededBy: string): unknown {
  if (!codeOf(cause)?.endsWith('MODULE_NOT_FOUND')) return cause;
  const message = `${neededBy} needs the package ${name}, which was not found in node_modules. Install it with: npm install ${name}`;
  return new ForerunError('MISSING_PEER', message, { cause });
}

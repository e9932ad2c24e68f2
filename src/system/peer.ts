import { createRequire } from 'node:module';
import { codeOf, ForerunError } from '../core/errors.js';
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
  try {
    return requireFromPackage()(name) as T;
  } catch (cause) {
    throw explained(cause, name, neededBy);
  }
}

/** Some package managers show forerun's dependencies to forerun alone, and not to a bundle that holds its code. */
function requireFromPackage(): NodeJS.Require {
  try {
    return createRequire(packageFile('package.json'));
  } catch {
    return requireHere();
  }
}

function explained(cause: unknown, name: string, neededBy: string): unknown {
  if (!codeOf(cause)?.endsWith('MODULE_NOT_FOUND')) return cause;
  const message = `${neededBy} needs the package ${name}, which was not found in node_modules. Install it with: npm install ${name}`;
  return new ForerunError('MISSING_PEER', message, { cause });
}

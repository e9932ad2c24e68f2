import { fileURLToPath } from 'node:url';

/**
 * Absolute path of a file of this package, such as `dist/probe-worker.js`. This module lies one folder below
 * the root both as source and when built. Inside a user's bundle the file is missing or this throws, and
 * callers fall back.
 */
export function packageFile(path: string): string {
  return fileURLToPath(new URL(`../${path}`, import.meta.url));
}

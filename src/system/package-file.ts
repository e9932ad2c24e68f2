import { fileURLToPath } from 'node:url';

/**
 * Absolute path of a file of this package, such as `dist/probe-worker.js`. This module lies two folders below the
 * root as source, and one when built. Inside a user's bundle the file is missing or this throws, and callers fall back.
 */
export function packageFile(path: string): string {
  const root = import.meta.url.endsWith('.ts') ? '../..' : '..';
  return fileURLToPath(new URL(`${root}/${path}`, import.meta.url));
}

import { readText } from './kernel-files.js';

/** The C library of this process, where Linux tells. */
export function libc(): 'glibc' | 'musl' | undefined {
  const maps = readText('/proc/self/maps');
  return maps?.includes('/ld-musl-') ? 'musl' : maps?.includes('/libc') ? 'glibc' : undefined;
}

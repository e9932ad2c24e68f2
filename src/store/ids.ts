import { readText } from '../system/kernel-files.js';

/** A random UUID. Linux has one ready, which spares `forerun run` the loading of Node's crypto module. */
export function newId(): string {
  return readText('/proc/sys/kernel/random/uuid')?.trim() || crypto.randomUUID();
}

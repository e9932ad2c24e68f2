import { readText } from '../system/kernel-files.js';

/** Reading an id from the kernel is slower than making one, but a few cost less than loading Node's crypto module. */
let kernelIdsLeft = 8;

/** A random UUID. */
export function newId(): string {
  return (kernelIdsLeft-- > 0 && readText('/proc/sys/kernel/random/uuid')?.trim()) || crypto.randomUUID();
}

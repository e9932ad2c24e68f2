import { readText } from './kernel-files.js';

let known: string | undefined;

/** Differs between machines, and after a restart. Undefined where Linux does not tell. */
export function bootId(): string | undefined {
  return (known ??= readText('/proc/sys/kernel/random/boot_id')?.trim());
}

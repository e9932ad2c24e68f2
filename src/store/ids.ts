import { randomUUID } from 'node:crypto';

/** An id that no other host or process will make. */
export function newId(): string {
  return randomUUID();
}

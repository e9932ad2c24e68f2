/** Nanoseconds that each thread has waited for a CPU, by a key that names it. */
export type Waits = Map<string, number>;

/** Adds the wait in a `schedstat` file. One that is missing, or all zeros because the kernel keeps no count, adds nothing. */
export function addWait(waits: Waits, key: string, schedstat: string | undefined): void {
  const wait = /^\d+ (\d+) [1-9]/.exec(schedstat ?? '')?.[1];
  if (wait !== undefined) waits.set(key, Number(wait));
}

/** Seconds waited between two readings. `isNew` says whether a thread that was not read before was born since. */
export function waitedSeconds(
  before: Waits,
  after: Waits,
  isNew: (key: string) => boolean,
): number | undefined {
  let total: number | undefined;
  for (const [key, wait] of after) {
    const earlier = before.get(key) ?? (isNew(key) ? 0 : Infinity);
    if (wait >= earlier) total = (total ?? 0) + (wait - earlier) / 1e9;
  }
  return total;
}

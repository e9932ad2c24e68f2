import { setImmediate } from 'node:timers/promises';

/** Steps between turns of the event loop; some tens of milliseconds of a model's work. */
const SLICE_STEPS = 256;

/** Undefined at most steps, so that a long loop awaits only now and then. */
export function pace(step: number, signal?: AbortSignal): Promise<void> | undefined {
  if (step % SLICE_STEPS !== 0) return undefined;
  signal?.throwIfAborted();
  return setImmediate();
}

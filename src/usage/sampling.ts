import { setTimeout } from 'node:timers/promises';
import { checkObject, invalid } from '../core/checks.js';
import { type Sample, SAMPLE_FIELDS } from '../core/sample.js';

/** Options of every collector. */
export interface CollectOptions {
  /** Seconds between samples, from 0.01 to a day. Default 3. */
  stepSeconds?: number;
  /** Stops the collector, whose loop then throws the signal's reason. */
  signal?: AbortSignal;
  /** Stands in for `/`, for a host's `proc` and `sys` mounted elsewhere, such as under `/host`. */
  fileRoot?: string;
}

/** What a workload used since the last reading: CPU and waiting in seconds, disk in bytes; and its memory now. */
export type Used = Omit<Sample, 'time'>;

/** Gives what was used since it was opened or last called, or undefined once the workload has ended. */
export type Meter = () => Used | undefined;

/** Checks the options at once, and opens the meter when the first sample is asked for. */
export function collect(
  open: (fileRoot: string) => Meter,
  options: CollectOptions,
): AsyncGenerator<Sample, void> {
  const { stepSeconds = 3, signal, fileRoot = '/' } = checkObject('options', options);
  if (!(typeof stepSeconds === 'number' && stepSeconds >= 0.01 && stepSeconds <= 86_400))
    throw invalid('stepSeconds', 'a number from 0.01 to 86400', stepSeconds);
  if (typeof fileRoot !== 'string' || fileRoot === '') throw invalid('fileRoot', 'a folder', fileRoot);
  return samples(() => open(fileRoot), stepSeconds * 1000, signal);
}

async function* samples(
  open: () => Meter,
  stepMs: number,
  signal: AbortSignal | undefined,
): AsyncGenerator<Sample, void> {
  signal?.throwIfAborted();
  let readAt = performance.now();
  let time = Date.now();
  let due = readAt;
  const meter = open();
  for (;;) {
    // Steps keep to a grid. After a late reading the grid moves, since catching up would make tiny, noisy steps.
    due = due + stepMs / 2 < readAt ? readAt + stepMs : due + stepMs;
    await setTimeout(Math.max(0, due - performance.now()), undefined, { signal }).catch(() =>
      signal?.throwIfAborted(),
    );
    const elapsedMs = performance.now() - readAt;
    readAt += elapsedMs;
    const used = meter();
    if (!used) return;
    // Times keep rising when the wall clock is set back.
    time = Math.max(Date.now(), time + elapsedMs);
    const sample: Sample = { time: Math.round(time) };
    for (const field of SAMPLE_FIELDS) {
      const amount = used[field];
      if (amount !== undefined) sample[field] = field === 'memory' ? amount : (amount * 1000) / elapsedMs;
    }
    yield sample;
  }
}

/** The largest of several lower bounds, any of which may be unknown. */
export function largest(...bounds: (number | undefined)[]): number | undefined {
  const known = bounds.filter((bound) => bound !== undefined);
  return known.length > 0 ? Math.max(...known) : undefined;
}

export function scaled(value: number | undefined, factor: number): number | undefined {
  return value === undefined ? undefined : value * factor;
}

/** USER_HZ, which is fixed on every architecture that Node runs on. */
export const TICK_SECONDS = 0.01;

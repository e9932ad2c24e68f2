import { checkPath, checkSignal, invalid } from '../core/checks.js';
import { orDefault, readOptions } from '../core/options.js';
import { type Sample, SAMPLE_FIELDS } from '../core/sample.js';
import { sleep } from '../core/time.js';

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
type Used = Omit<Sample, 'time'>;

/** Gives what was used since it was opened or last called, or undefined once the workload has ended. */
export type Meter = () => Used | undefined;

/** As a {@link Meter}, but it gives rates, and may have to wait. */
type Rates = () => Used | undefined | Promise<Used | undefined>;

/** Checks the options at once, and opens the meter when the first sample is asked for. */
export function collect(
  owner: string,
  open: (fileRoot: string) => Meter,
  options: CollectOptions,
): AsyncGenerator<Sample, void> {
  const { stepSeconds, signal, fileRoot } = readOptions(owner, options, {
    stepSeconds: (_: string, value: unknown) => checkStep(value ?? 3),
    signal: (_: string, value: unknown) => checkSignal(value),
    fileRoot: orDefault(checkPath, '/'),
  });
  return samples(() => perSecond(open(fileRoot)), stepSeconds, signal);
}

export function checkStep(stepSeconds: unknown): number {
  if (typeof stepSeconds === 'number' && stepSeconds >= 0.01 && stepSeconds <= 86_400) return stepSeconds;
  throw invalid('stepSeconds', 'a number from 0.01 to 86400', stepSeconds);
}

/** Reads rates at every step, until there are none. */
export async function* samples(
  open: () => Rates | Promise<Rates>,
  stepSeconds: number,
  signal: AbortSignal | undefined,
): AsyncGenerator<Sample, void> {
  signal?.throwIfAborted();
  const now = risingClock();
  const nextStep = pacer(stepSeconds);
  const opened = open();
  const meter = opened instanceof Promise ? await opened : opened;
  for (;;) {
    await nextStep(signal);
    const use = await meter();
    if (!use) return;
    yield { time: now(), ...use };
  }
}

/** Reads counters at once. The function that it returns reads them again, and compares them with the reading before. */
export function sinceLast<Counters, Change>(
  read: () => Counters,
  compare: (before: Counters, now: Counters) => Change,
): () => Change {
  let last = read();
  return () => {
    const before = last;
    last = read();
    return compare(before, last);
  };
}

/** A meter that gives rates, as a {@link Sample} has them. */
export function perSecond(meter: Meter): Meter {
  let readAt = performance.now();
  return () => {
    const elapsedMs = performance.now() - readAt;
    readAt += elapsedMs;
    const used = meter();
    if (!used) return undefined;
    const rates: Used = {};
    for (const field of SAMPLE_FIELDS) {
      const amount = used[field];
      if (amount !== undefined) rates[field] = field === 'memory' ? amount : (amount * 1000) / elapsedMs;
    }
    return rates;
  };
}

/** A function that waits for the next step of a grid that starts now. */
export function pacer(stepSeconds: number): (signal?: AbortSignal) => Promise<void> {
  const stepMs = 1000 * stepSeconds;
  let wokeAt = performance.now();
  let due = wokeAt;
  return async (signal) => {
    // After a late step the grid moves, since catching up would make tiny, noisy steps.
    due = due + stepMs / 2 < wokeAt ? wokeAt + stepMs : due + stepMs;
    await sleep(Math.max(0, due - performance.now()) / 1000, signal);
    wokeAt = performance.now();
  };
}

/** Epoch milliseconds that keep rising when the wall clock is set back. */
function risingClock(): () => number {
  let offset = -Infinity;
  return () => {
    const elapsed = performance.now();
    offset = Math.max(offset, Date.now() - elapsed);
    return Math.round(offset + elapsed);
  };
}

/** The largest of several lower bounds, any of which may be unknown. */
export function largest(...bounds: (number | undefined)[]): number | undefined {
  const known = bounds.filter((bound) => bound !== undefined);
  return known.length > 0 ? Math.max(...known) : undefined;
}

export function scaled(value: number | undefined, factor: number): number | undefined {
  return value === undefined ? undefined : value * factor;
}

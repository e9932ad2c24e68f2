import { type Conditions, PROBE_KINDS } from '../../core/run.js';
import { clamp } from '../../core/statistics.js';
import { type Check, checkCount, checkFinite, checkNonNegative, checkText } from '../../core/checks.js';
import { fields, list, nullable } from '../../core/shapes.js';

/** Probes and signals by slot: the three log probe times, then each signal the model follows. */
export interface Readings {
  /** The probe's method, empty if unnamed; null without a timed probe. */
  method: string | null;
  /** Bit k is set when slot k was measured. */
  present: number;
  values: number[];
}

/** A signal that the model follows, with the running centre and spread that make its unit irrelevant. */
export interface Signal {
  name: string;
  seen: number;
  lastRun: number;
  centre: number;
  spread: number;
  /** The range of the values seen. */
  least: number;
  most: number;
}

export const READINGS_FIELDS = {
  method: nullable(checkText),
  present: checkCount,
  values: list(checkFinite),
};
export const SIGNAL: Check<Signal> = fields({
  name: checkText,
  seen: checkCount,
  lastRun: checkCount,
  centre: checkFinite,
  spread: checkNonNegative,
  least: checkFinite,
  most: checkFinite,
});

export const PROBE_SLOTS = PROBE_KINDS.length;
export const PROBE_BITS = (1 << PROBE_SLOTS) - 1;
export const MOST_SIGNALS = 24;
export const MOST_SLOTS = PROBE_SLOTS + MOST_SIGNALS;
/** Runs of absence after which a signal gives up its slot, if another needs one. */
const FORGOTTEN_AFTER = 50;
/** The weight of the latest value in a signal's centre and spread. */
const SIGNAL_RATE = 0.005;
/** After its first few runs, one value moves a signal's centre and spread as if it lay at most this many spreads off. */
const SETTLING_RUNS = 5;
const LARGEST_STEP = 10;
/** A signal this share beyond its range is expected now and then. Further out, the error grows with the log of the share. */
const NEAR_RANGE = 0.15;
const BEYOND_RANGE_ERROR = 0.35;
const LARGEST_RANGE_ERROR = 1;

/** The probes' own signals. Their units are known, so tiny changes on an idle machine are not scaled up to large ones. */
export const OWN_SIGNALS: ReadonlyMap<string, { resource: 'cpu' | 'memory' | 'disk'; unit: number }> =
  new Map([
    ['psi_cpu', { resource: 'cpu', unit: 1 }],
    ['psi_mem', { resource: 'memory', unit: 1 }],
    ['psi_io', { resource: 'disk', unit: 1 }],
    ['runnable', { resource: 'cpu', unit: 2 }],
    ['steal', { resource: 'cpu', unit: 1 }],
    ['throttled', { resource: 'cpu', unit: 1 }],
  ]);

/** Logs to five decimals lose nothing that matters and keep snapshots short. Adding 0 turns −0 into 0, as JSON does. */
export function rounded(value: number): number {
  return Math.round(value * 1e5) / 1e5 + 0;
}

function valueOf(signals: Conditions['signals'], name: string): number | undefined {
  const value = signals?.[name];
  // An inherited member such as `constructor` is no reading.
  return typeof value === 'number' ? value : undefined;
}

export function read({ probe, signals }: Conditions, followed: readonly Signal[]): Readings {
  const values: number[] = [];
  let present = 0;
  for (let slot = 0; slot < PROBE_SLOTS; slot++) {
    const seconds = probe?.[PROBE_KINDS[slot]!];
    if (seconds !== undefined) present |= 1 << slot;
    values.push(seconds === undefined ? 0 : rounded(Math.log(seconds)));
  }
  const method = present === 0 ? null : (probe?.method ?? '');
  for (const { name } of followed) {
    const value = valueOf(signals, name);
    if (value !== undefined) present |= 1 << values.length;
    // Linear near zero, where shares live, and logarithmic for counts and bytes.
    values.push(value === undefined ? 0 : Math.asinh(value) + 0);
  }
  return { method, present, values };
}

/** The slots of `readings` that an ensemble of `method` may use: probes of another method are as good as unmeasured. */
export function usableSlots(readings: Readings, method: string | null): number {
  return readings.method === method ? readings.present : readings.present & ~PROBE_BITS;
}

export function sameReadings(a: Readings, b: Readings): boolean {
  return (
    a.method === b.method &&
    a.present === b.present &&
    a.values.every((value, slot) => value === b.values[slot])
  );
}

/** Gives new signals a slot while there is room, and returns the slots that changed hands. */
export function follow(followed: Signal[], signals: Conditions['signals'], run: number): number[] {
  const taken: number[] = [];
  for (const name in signals) {
    if (valueOf(signals, name) === undefined || followed.some((signal) => signal.name === name)) continue;
    const index =
      followed.length < MOST_SIGNALS
        ? followed.length
        : followed.findIndex(
            (old) => run - old.lastRun > FORGOTTEN_AFTER && valueOf(signals, old.name) === undefined,
          );
    if (index < 0) break;
    followed[index] = { name, seen: 0, lastRun: run, centre: 0, spread: 0, least: 0, most: 0 };
    taken.push(PROBE_SLOTS + index);
  }
  return taken;
}

export function observe(followed: Signal[], { present, values }: Readings, run: number): void {
  for (let index = 0; index < followed.length; index++) {
    if (!(present & (1 << (PROBE_SLOTS + index)))) continue;
    const signal = followed[index]!;
    const value = values[PROBE_SLOTS + index]!;
    signal.least = signal.seen === 0 ? value : Math.min(signal.least, value);
    signal.most = signal.seen === 0 ? value : Math.max(signal.most, value);
    const rate = Math.max(1 / ++signal.seen, SIGNAL_RATE);
    const reach = signal.seen > SETTLING_RUNS && signal.spread > 0 ? LARGEST_STEP * signal.spread : Infinity;
    const step = clamp(value - signal.centre, -reach, reach);
    signal.centre += rate * step;
    if (signal.seen > 1) signal.spread += rate * (Math.abs(step) - signal.spread);
    signal.lastRun = run;
  }
}

/** Bit k is set where slot k holds one of the user's own signals. */
export function userSlots(followed: readonly Signal[]): number {
  return followed.reduce(
    (bits, { name }, index) => (OWN_SIGNALS.has(name) ? bits : bits | (1 << (PROBE_SLOTS + index))),
    0,
  );
}

/** The factor for each slot that makes its swings comparable with those of a log probe time. */
export function slotScales(followed: readonly Signal[]): number[] {
  const scales = [1, 1, 1];
  for (const { name, spread } of followed) {
    const unit = OWN_SIGNALS.get(name)?.unit ?? 2 * spread;
    scales.push(unit > 1e-12 ? 1 / unit : 0);
  }
  return scales;
}

/** The absolute error in log time to expect because one of the user's signals lies outside the values seen. */
export function signalError(followed: readonly Signal[], { present, values }: Readings): number {
  let furthest = 0;
  followed.forEach(({ name, seen, least, most }, index) => {
    const value = values[PROBE_SLOTS + index]!;
    const edge = clamp(value, least, most);
    if (edge === value || seen === 0 || !(present & (1 << (PROBE_SLOTS + index))) || OWN_SIGNALS.has(name))
      return;
    // In the signal's own unit, against the width of its range or, for one that hardly varies, its magnitude.
    const unit = Math.max(
      Math.sinh(most) - Math.sinh(least),
      Math.min(Math.abs(Math.sinh(edge)), Math.abs(Math.sinh(value))),
    );
    furthest = Math.max(furthest, Math.abs(Math.sinh(value) - Math.sinh(edge)) / unit || 0);
  });
  return Math.min(BEYOND_RANGE_ERROR * Math.log1p(Math.max(0, furthest - NEAR_RANGE)), LARGEST_RANGE_ERROR);
}

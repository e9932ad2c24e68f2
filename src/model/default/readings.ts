// How a run's readings bear on its speed: the probes against their usual times, the share of the run that is spent
// asleep and so is not slowed, and the cores that the job can use.
import { checkCount, checkFinite, checkFlag, checkNonNegative, checkPositive } from '../../core/checks.js';
import { PROBE_KINDS, type ProbeKind } from '../../core/run.js';
import { fields, list, nullable } from '../../core/shapes.js';
import { clamp, mean, median, quantile } from '../../core/statistics.js';
import { busyCores } from '../cpu-use.js';
import { HOST, type Query, type Row, type Table, valueAt } from './table.js';

/** What the runs so far show of the readings. */
export const SPEED_FIT = fields({
  /** The median log times of each probe method. */
  methods: list(fields({ method: checkCount, usual: list(nullable(checkFinite), PROBE_KINDS.length) })),
  /** For each probe, the size of difference in log time that may be no more than its noise. */
  noise: list(checkPositive, PROBE_KINDS.length),
  /** For each signal, its median and the difference that counts as 1, and whether it is one of `OWN_SIGNALS`. */
  signals: list(fields({ usual: checkFinite, unit: checkPositive, isOwn: checkFlag })),
  /** The share of a run under the usual readings that needs the CPU. */
  awakeShare: checkNonNegative,
  /** The cores usually on offer, and how many the job keeps busy there when nothing is in its way. */
  cores: nullable(fields({ offered: checkPositive, used: checkPositive })),
});
export type SpeedFit = ReturnType<typeof SPEED_FIT>;

/** The probes' own signals. Their units are known, so tiny changes on an idle machine are not scaled up to large ones. */
export const OWN_SIGNALS: ReadonlyMap<string, { resource: ProbeKind; unit: number }> = new Map([
  ['psi_cpu', { resource: 'cpu', unit: 1 }],
  ['psi_mem', { resource: 'memory', unit: 1 }],
  ['psi_io', { resource: 'disk', unit: 1 }],
  ['runnable', { resource: 'cpu', unit: 2 }],
  ['steal', { resource: 'cpu', unit: 1 }],
  ['throttled', { resource: 'cpu', unit: 1 }],
  ['cores', { resource: 'cpu', unit: 1 }],
]);

/** The others of those are measured while the probes run. */
const FREE_SIGNALS = ['runnable', 'cores'];
const CPU = PROBE_KINDS.indexOf('cpu');
/** A probe further from its usual time than this (about 20 times) is treated as this far off, and a signal likewise. */
const FURTHEST_READING = 3;
/** One that is further off than this (about 1,000 times) is faulty, and counts as missing. */
const FAULTY_READING = 7;
/** A signal that has hardly varied is measured against this share of its magnitude. */
const LEAST_SIGNAL_UNIT = 1e-3;
/** A difference may be noise up to so many mean steps between successive readings, of which one is imagined. */
const NOISE = { steps: 6, firstStep: 0.05, least: 0.01, most: 1.2 };
/** The runs with least in their way are those beyond this quantile. */
const QUIET = 0.2;
/** A job that keeps this share of the cores busy would use more of them. */
const SATURATED = 0.8;
/** Below this many busy cores a job counts as having one thread. */
const PARALLEL = 1.2;

export function fitSpeed(table: Table, rows: readonly Row[]): SpeedFit {
  const methods = [...new Set(rows.map(({ method }) => method))]
    .filter((method) => method !== undefined)
    .map((method) => {
      const probed = rows.filter((row) => row.method === method);
      const times = PROBE_KINDS.map((_, place) => readingsAt(probed, place));
      return { method, usual: times.map((logs) => (logs.length > 0 ? median(logs) : null)) };
    });
  const signals = table.signals.map(({ name }, index) => {
    const values = readingsAt(rows, PROBE_KINDS.length + index);
    const usual = values.length > 0 ? median(values) + 0 : 0;
    const own = OWN_SIGNALS.get(name)?.unit;
    if (own !== undefined) return { usual, unit: own, isOwn: true };
    const spread = values.length > 0 ? mean(values.map((value) => Math.abs(value - usual))) : 0;
    const magnitude = Math.min(Math.abs(usual), 1) || 1;
    return {
      usual,
      unit: spread > 0 ? Math.max(3 * spread, LEAST_SIGNAL_UNIT * magnitude, 1e-300) : magnitude,
      isOwn: false,
    };
  });
  const noise = PROBE_KINDS.map((_, place) => noiseOf(rows, place));
  const fit = { methods, noise, signals, awakeShare: 1, cores: null };
  const measured = rows.filter(({ cpuSeconds }) => cpuSeconds !== undefined);
  if (measured.length === 0) return fit;
  const awakeShare = awakeShareOf(table, fit, measured);
  const awakeNoise = noise.map((width, place) =>
    PROBE_KINDS[place] === 'disk' ? width : Math.max(awakeShare * width, NOISE.least),
  );
  return { ...fit, noise: awakeNoise, awakeShare, cores: coresOf(table, measured) };
}

export function usualTimes({ methods }: SpeedFit, query: Query): (number | null)[] | undefined {
  return methods.find(({ method }) => method === query.method)?.usual;
}

/** What would have been known of a run if no timed probe had been taken. */
export function withoutProbes({ signals }: Table, query: Query): Query {
  const isKept = ({ name }: { name: string }): boolean =>
    !OWN_SIGNALS.has(name) || FREE_SIGNALS.includes(name);
  const kept = [...PROBE_KINDS.map(() => false), ...signals.map(isKept)];
  return {
    ...query,
    method: undefined,
    readings: query.readings.map((reading, place) => (kept[place] ? reading : null)),
  };
}

/** Readings as inputs: 0 at their usual values, and NaN where they cannot be compared with any. */
export function readingInput(fit: SpeedFit, query: Query, place: number): number {
  const reading = query.readings[place] ?? null;
  if (reading === null) return NaN;
  if (place >= PROBE_KINDS.length) {
    const signal = fit.signals[place - PROBE_KINDS.length];
    return signal === undefined
      ? NaN
      : clamp((reading - signal.usual) / signal.unit, -FURTHEST_READING, FURTHEST_READING);
  }
  const usual = usualTimes(fit, query)?.[place] ?? null;
  if (usual === null || Math.abs(reading - usual) > FAULTY_READING) return NaN;
  const slowdown = clamp(reading - usual, -FURTHEST_READING, FURTHEST_READING);
  // Work × slowdown + time asleep, as a log. A slow disk is waited for asleep.
  const isDisk = PROBE_KINDS[place] === 'disk';
  return fit.awakeShare === 1 || isDisk ? slowdown : Math.log1p(fit.awakeShare * Math.expm1(slowdown));
}

/** The log of how much longer the job takes on the query's cores than on the usual ones. */
export function coresInput(table: Table, { cores }: SpeedFit, query: Query): number {
  const offered = (cores && signalOf(table, query, 'cores')) ?? 0;
  if (!cores || !(offered > 0)) return NaN;
  const { used } = cores;
  // Using only some of the cores may mean a fixed number of threads, or a serial part (Amdahl's law). This is midway.
  const threads = used >= SATURATED * cores.offered && used > 1 ? Infinity : used;
  const byThreads = Math.min(threads, cores.offered) / Math.min(threads, offered);
  if (used <= 1 || offered < 1) return Math.log(byThreads);
  const parallelShare = Math.min((1 - 1 / used) / (1 - 1 / cores.offered), 1);
  const time = (count: number): number => 1 - parallelShare + parallelShare / count;
  return clamp(Math.log((byThreads * time(offered)) / time(cores.offered)) / 2, -10, 10);
}

/** From the differences between one host's successive readings. */
function noiseOf(rows: readonly Row[], place: number): number {
  const last = new Map<number, Row>();
  let total = 0;
  let count = 0;
  for (const row of rows) {
    const reading = row.readings[place] ?? null;
    if (reading === null) continue;
    const before = last.get(valueAt(row, HOST));
    last.set(valueAt(row, HOST), row);
    if (before?.method !== row.method) continue;
    total += Math.min(Math.abs(reading - before!.readings[place]!), 1);
    count++;
  }
  return clamp((NOISE.steps * (total + NOISE.firstStep)) / (count + 1), NOISE.least, NOISE.most);
}

function readingsAt(rows: readonly Row[], place: number): number[] {
  return rows.map(({ readings }) => readings[place]).filter((reading) => typeof reading === 'number');
}

function signalOf({ signals }: Table, { readings }: Query, name: string): number | undefined {
  const index = signals.findIndex((signal) => signal.name === name);
  const reading = index < 0 ? null : (readings[PROBE_KINDS.length + index] ?? null);
  return reading === null ? undefined : Math.sinh(reading);
}

/**
 * A run that is off the CPU is asleep or waiting for a core. The CPU probe against its quiet time, and the pressure
 * signal, tell how much of it was waiting.
 */
function awakeShareOf(table: Table, fit: SpeedFit, rows: readonly Row[]): number {
  const slowdowns = rows.map((row) => readingInput(fit, row, CPU) || 0);
  const quiet = quantile(slowdowns, QUIET / 2);
  const shares = rows.map((row, index) => {
    const stalled = clamp(signalOf(table, row, 'psi_cpu') ?? 0, 0, 1);
    const waiting = Math.max(Math.exp(slowdowns[index]! - quiet), 1 / (1 - stalled ** 4 + 1e-3));
    const share = Math.min(busyCores(row)! * waiting, 1);
    const atUsualSpeed = share * Math.exp(-slowdowns[index]!);
    return atUsualSpeed / (atUsualSpeed + 1 - share);
  });
  return median(shares);
}

/** From the runs that had the most cores, since fewer may have held the job back. */
function coresOf(table: Table, rows: readonly Row[]): SpeedFit['cores'] {
  const offers = rows.map((row) => signalOf(table, row, 'cores') ?? 0);
  const offered = Math.max(...offers);
  if (!(offered > 0)) return null;
  const busy = quantile(
    rows.flatMap((row, index) => (offers[index] === offered ? busyCores(row)! : [])),
    1 - QUIET,
  );
  return { offered, used: busy < PARALLEL || offered <= 1 ? 1 : Math.min(busy, offered) };
}

import { checkFunction, checkInteger, invalid } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { PROBE_KINDS } from '../../core/run.js';
import { quantile } from '../../core/statistics.js';
import type { Forerun } from '../../jobs/forerun.js';
import { relativeError } from '../../model/scorecard.js';
import type { Reading } from '../../probe/reading.js';
import type { StoredRun } from '../../store/types.js';
import { HEALTH_STATES } from '../../jobs/health/health.js';
import { loadPeer } from '../../system/peer.js';
import { type Instruments, instrumentsOf } from './instruments.js';
import { setTimeout } from 'node:timers/promises';
import type * as Prom from 'prom-client';

/** What is used of a prom-client `Registry`. */
export interface MetricsRegistry {
  registerMetric(metric: never): void;
  getSingleMetric(name: string): unknown;
  removeSingleMetric(name: string): void;
}

/** Settings of {@link registerMetrics}. */
export interface MetricsOptions {
  /** Default: prom-client's global one. */
  registry?: MetricsRegistry;
  /** Default `forerun_`. */
  prefix?: string;
  /** The first this many jobs get a label of their own, and the rest share `(other)`. Default 100. */
  maxJobs?: number;
}

const OTHER = '(other)';
/** How long the jobs' states are reused while this process stores no run, and how long a scrape waits for them. */
const STATES = { freshMs: 30_000, waitMs: 2000 };
const MOST_SIGNALS = 20;
/** A quiet moment is this quantile of so many readings. The very quickest would be luck. */
const QUIET = { quantile: 0.1, readings: 1000 };

/**
 * Keeps metrics of a Forerun's runs, predictions, errors and contention in a prom-client registry. Resolves to a
 * function that removes them. A scrape costs no probe, but may read the jobs' states from the store.
 */
export async function registerMetrics(forerun: Forerun, options: MetricsOptions = {}): Promise<() => void> {
  const prom = await loadPeer<typeof Prom>('prom-client', 'registerMetrics');
  const {
    registry = prom.register,
    prefix = 'forerun_',
    maxJobs = 100,
  } = checkOptions('registerMetrics', options, ['registry', 'prefix', 'maxJobs']);
  if (typeof forerun?.subscribe !== 'function') throw invalid('forerun', 'an open Forerun', forerun);
  checkFunction('registry.registerMetric', (registry as Partial<MetricsRegistry> | null)?.registerMetric);
  if (typeof prefix !== 'string' || !/^[a-z_]\w*$/i.test(prefix))
    throw invalid('prefix', 'letters, digits and underscores', prefix);
  const isLabelled = firstOf(checkInteger('maxJobs', maxJobs, 0));
  let runs = 0;
  const instruments = instrumentsOf(
    prom,
    prefix,
    stateCollector(forerun, maxJobs, () => runs),
  );
  const metrics = Object.values(instruments) as { name: string }[];
  const names = metrics.map(({ name }) => name);
  if (names.some((name) => registry.getSingleMetric(name)))
    throw invalid('prefix', 'one that the registry does not have yet', prefix);
  for (const metric of metrics) registry.registerMetric(metric as never);

  const onReading = readingRecorder(instruments);
  const unsubscribe = forerun.subscribe((event) => {
    if (event.type === 'reading') return onReading(event.reading);
    const label = isLabelled(event.job) ? event.job : OTHER;
    if (event.type === 'run') runs++;
    if (event.type === 'run') recordRun(instruments, label, event.run);
    else if (event.type === 'overdue') instruments.overdue.inc({ job_name: label });
    else instruments.shifts.inc({ job_name: label });
  });
  return () => {
    unsubscribe();
    // An OpenMetrics registry renames counters as it prints them, but files them under their first names.
    for (const name of names.splice(0)) registry.removeSingleMetric(name);
  };
}

/** The states come from the store, since a job that has stopped running sends no event. */
function stateCollector(
  forerun: Forerun,
  maxJobs: number,
  countRuns: () => number,
): (gauge: Prom.Gauge) => Promise<void> {
  let [readAt, runs, reading] = [-Infinity, 0, Promise.resolve()];
  const read = async (gauge: Prom.Gauge): Promise<void> => {
    // An unknown state is absent. The unwell come first, so `maxJobs` leaves out only the healthy while it can.
    const all = await forerun.health().catch(() => []);
    gauge.reset();
    for (const { job, state: own } of all.slice(0, maxJobs))
      for (const state of HEALTH_STATES) gauge.set({ job_name: job, state }, Number(state === own));
    readAt = performance.now();
  };
  return async (gauge) => {
    const isStale = performance.now() - readAt > (runs === countRuns() ? STATES.freshMs : 0);
    if (isStale) [readAt, runs, reading] = [Infinity, countRuns(), read(gauge)];
    await Promise.race([reading, setTimeout(STATES.waitMs, undefined, { ref: false })]);
  };
}

/** Tells whether a name is among the first `most` that it was asked about. */
function firstOf(most: number): (name: string) => boolean {
  const names = new Set<string>();
  return (name) => (names.size < most ? names.add(name) : names).has(name);
}

function recordRun(instruments: Instruments, job: string, { seconds, outcome, predicted }: StoredRun): void {
  const labels = { job_name: job };
  instruments.runs.inc({ ...labels, outcome });
  // Prometheus sees no increase in a counter that first appears at 1.
  instruments.overdue.inc(labels, 0);
  if (predicted && job !== OTHER) {
    const estimates = { low: predicted.low, typical: predicted.seconds, high: predicted.high };
    for (const [estimate, value] of Object.entries(estimates))
      instruments.predicted.set({ ...labels, estimate }, value);
  }
  if (outcome === 'timeout' && predicted) instruments.ranges.inc({ ...labels, result: 'above' });
  if (outcome !== 'ok') return;
  instruments.duration.observe(labels, seconds);
  if (!predicted) return;
  instruments.error.observe(labels, relativeError(seconds, predicted.seconds));
  const result = seconds < predicted.low ? 'below' : seconds > predicted.high ? 'above' : 'within';
  instruments.ranges.inc({ ...labels, result });
}

function readingRecorder({ probe, contention, probedAt, signal }: Instruments): (reading: Reading) => void {
  const recent = { cpu: [] as number[], memory: [] as number[], disk: [] as number[] };
  const isLabelled = firstOf(MOST_SIGNALS);
  let method: string | undefined;
  return (reading) => {
    for (const gauge of [probe, contention, probedAt, signal]) gauge.reset();
    for (const resource of PROBE_KINDS) {
      const [times, seconds] = [recent[resource], reading[resource]];
      if (reading.method !== method) times.length = 0;
      if (seconds === undefined) continue;
      if (times.push(seconds) > QUIET.readings) times.shift();
      probe.set({ resource }, seconds);
      probedAt.set({ resource }, Date.now() / 1000);
      // One reading has nothing to be compared with.
      if (times.length > 1) contention.set({ resource }, seconds / quantile(times, QUIET.quantile));
    }
    method = reading.method;
    for (const [name, value] of Object.entries(reading.signals ?? {}))
      if (isLabelled(name)) signal.set({ signal: name }, value);
  };
}

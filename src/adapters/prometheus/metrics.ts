import { setTimeout } from 'node:timers/promises';
import type * as Prom from 'prom-client';
import { checkFunction, checkInteger, invalid } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { PROBE_KINDS } from '../../core/run.js';
import { quantile } from '../../core/statistics.js';
import type { Forerun } from '../../jobs/forerun.js';
import { relativeError } from '../../model/scorecard.js';
import type { Reading } from '../../probe/reading.js';
import type { ForerunEvent } from '../../jobs/types.js';
import { HEALTH_STATES } from '../../jobs/health/health.js';
import { loadPeer } from '../../system/peer.js';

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
/** From 10 ms to 11.7 h, four times wider each. */
const DURATION_BUCKETS = Array.from({ length: 12 }, (_, index) => 0.01 * 4 ** index);
const ERROR_BUCKETS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2];

/** Makes a metric. Each needs a label, since one without would show 0 before anything is known. */
type Make = <Kind extends 'Counter' | 'Gauge' | 'Histogram'>(
  kind: Kind,
  name: string,
  help: string,
  labelNames: string[],
  more?: object,
) => InstanceType<(typeof Prom)[Kind]>;

/**
 * Keeps metrics of a Forerun's runs, predictions, errors and contention in a prom-client registry. Resolves to a
 * function that removes them. A scrape costs no probe, but may read the jobs' states from the store.
 */
export async function registerMetrics(forerun: Forerun, options: MetricsOptions = {}): Promise<() => void> {
  const prom = await loadPeer<typeof Prom>('prom-client', 'registerMetrics');
  checkOptions('registerMetrics', options, ['registry', 'prefix', 'maxJobs']);
  const { registry = prom.register, prefix = 'forerun_', maxJobs = 100 } = options;
  if (typeof forerun?.subscribe !== 'function') throw invalid('forerun', 'an open Forerun', forerun);
  checkFunction('registry.registerMetric', (registry as Partial<MetricsRegistry> | null)?.registerMetric);
  if (typeof prefix !== 'string' || !/^[a-z_]\w*$/i.test(prefix))
    throw invalid('prefix', 'letters, digits and underscores', prefix);
  const isLabelled = firstOf(checkInteger('maxJobs', maxJobs, 0));

  const metrics = new Map<string, unknown>();
  const make: Make = (kind, name, help, labelNames, more) => {
    const metric = new prom[kind]({ name: prefix + name, help, labelNames, registers: [], ...more });
    metrics.set(prefix + name, metric);
    return metric as never;
  };
  const expireStates = trackStates(make, forerun, maxJobs);
  const onJobEvent = jobRecorder(make);
  const onReading = readingRecorder(make);
  const names = [...metrics.keys()];
  if (names.some((name) => registry.getSingleMetric(name)))
    throw invalid('prefix', 'one that the registry does not have yet', prefix);
  for (const metric of metrics.values()) registry.registerMetric(metric as never);

  const unsubscribe = forerun.subscribe((event) => {
    if (event.type === 'reading') return onReading(event.reading);
    if (event.type === 'run') expireStates();
    onJobEvent(isLabelled(event.job) ? event.job : OTHER, event);
  });
  return () => {
    unsubscribe();
    // An OpenMetrics registry renames counters as it prints them, but files them under their first names.
    for (const name of names.splice(0)) registry.removeSingleMetric(name);
  };
}

/**
 * The states come from the store, since a job that has stopped running sends no event. Gives a function that has the
 * next scrape read them again.
 */
function trackStates(make: Make, forerun: Forerun, maxJobs: number): () => void {
  let freshUntil = -Infinity;
  let reading: Promise<void> | undefined;
  const read = async (): Promise<void> => {
    freshUntil = performance.now() + STATES.freshMs;
    // An unknown state is absent. The unwell come first, so `maxJobs` leaves out only the healthy while it can.
    const all = await forerun.health().catch(() => []);
    gauge.reset();
    for (const { job, state: own } of all.slice(0, maxJobs))
      for (const state of HEALTH_STATES) gauge.set({ job_name: job, state }, Number(state === own));
    reading = undefined;
  };
  const collect = async (): Promise<void> => {
    if (performance.now() > freshUntil) reading ??= read();
    if (reading) await Promise.race([reading, setTimeout(STATES.waitMs, undefined, { ref: false })]);
  };
  const help = '1 for the state that a job is in, and 0 for the others';
  const gauge = make('Gauge', 'job_state', help, ['job_name', 'state'], { collect });
  return () => (freshUntil = -Infinity);
}

/** Tells whether a name is among the first `most` that it was asked about. */
function firstOf(most: number): (name: string) => boolean {
  const names = new Set<string>();
  return (name) => (names.size < most ? names.add(name) : names).has(name);
}

/** Jobs go by `job_name`, because Prometheus puts a `job` label of its own on every series. */
function jobRecorder(make: Make): (job: string, event: ForerunEvent) => void {
  const counter = (name: string, help: string, ...more: string[]): Prom.Counter =>
    make('Counter', name, help, ['job_name', ...more]);
  const histogram = (name: string, help: string, buckets: number[]): Prom.Histogram =>
    make('Histogram', name, help, ['job_name'], { buckets });
  const runs = counter('runs_total', 'Runs that have ended', 'outcome');
  const ranges = counter('predictions_total', 'Runs below, within and above their 90 % range', 'result');
  const shifts = counter('shifts_total', 'Lasting changes in run time');
  const overdue = counter('overdue_total', 'Runs that were still going at the top of their 90 % range');
  const duration = histogram('run_duration_seconds', 'How long successful runs took', DURATION_BUCKETS);
  const error = histogram('prediction_error_ratio', '|measured - predicted| / measured', ERROR_BUCKETS);
  const latest = make('Gauge', 'predicted_seconds', 'The prediction for the latest run', [
    'job_name',
    'estimate',
  ]);
  return (job, event) => {
    const labels = { job_name: job };
    if (event.type !== 'run') return (event.type === 'overdue' ? overdue : shifts).inc(labels);
    const { seconds, outcome, predicted } = event.run;
    runs.inc({ ...labels, outcome });
    // Prometheus sees no increase in a counter that first appears at 1.
    overdue.inc(labels, 0);
    if (predicted && job !== OTHER) {
      const estimates = { low: predicted.low, typical: predicted.seconds, high: predicted.high };
      for (const [estimate, value] of Object.entries(estimates)) latest.set({ ...labels, estimate }, value);
    }
    if (outcome === 'timeout' && predicted) ranges.inc({ ...labels, result: 'above' });
    if (outcome !== 'ok') return;
    duration.observe(labels, seconds);
    if (!predicted) return;
    error.observe(labels, relativeError(seconds, predicted.seconds));
    const result = seconds < predicted.low ? 'below' : seconds > predicted.high ? 'above' : 'within';
    ranges.inc({ ...labels, result });
  };
}

function readingRecorder(make: Make): (reading: Reading) => void {
  const byResource = (name: string, help: string): Prom.Gauge => make('Gauge', name, help, ['resource']);
  const probe = byResource('probe_seconds', 'The latest time for a fixed amount of work');
  const contention = byResource('contention_ratio', 'The latest probe time over that of a quiet moment');
  const probedAt = byResource('probe_timestamp_seconds', 'When the latest probe was taken');
  const signal = make('Gauge', 'signal', 'Pressure, steal, throttling and run queue at the latest probe', [
    'signal',
  ]);
  const recent = { cpu: [] as number[], memory: [] as number[], disk: [] as number[] };
  const isLabelled = firstOf(MOST_SIGNALS);
  let method: string | undefined;
  return (reading) => {
    for (const gauge of [probe, contention, probedAt, signal]) gauge.reset();
    for (const resource of PROBE_KINDS) {
      const times = recent[resource];
      const seconds = reading[resource];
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

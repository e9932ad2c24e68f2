import { groupBy } from '../../core/statistics.js';
import type { ReadOptions } from '../options.js';
import { ambiguous, listed, FileProblem, quoted } from '../problems.js';
import { isObject, listAt, property, textAt } from '../tables/json.js';
import { fieldOf, gapsOf, separateDisks, type Series, type SeriesPoint } from '../tables/series.js';
import type { Source } from './source.js';

const METRICS: [RegExp, Series['field']][] = [
  [/(^|_)cpu(_usage)?_seconds_total$/, 'cpu'],
  [/_(fs|disk)_(reads?|writes?|written)_bytes_total$/, 'io'],
  [/_memory_(working_set_bytes|usage_bytes|rss)$|_resident_memory_bytes$/, 'memory'],
  [/_pressure_cpu_waiting_seconds_total$/, 'waiting'],
];
const WORKLOAD_LABELS = ['workload', 'pod', 'pod_name', 'name', 'container', 'instance', 'job'];
/** A gauge that rises this many times and never falls is hard to believe. */
const SUSPICIOUS_RISES = 10;
const DEEPEST_CGROUP = 20;
/** Labels that tell who scraped a target, and by which route. */
const SCRAPE = /^(job|service|endpoint|metrics_path|prometheus|(prometheus_|__)?replica(__)?)$/;
/** Labels that change when a container restarts. */
const INCARNATION = /^(id|image|name)$/;
/** After a reset, a counter is believed up to this many times the fastest that it rose otherwise. */
const FASTEST_AFTER_RESET = 2;

interface Labelled extends Series {
  labels: Record<string, string | undefined>;
}

/** The reply to `query_range`, or to `query` for a range. Counters become rates, and a pod's parts are added. */
export const prometheus: Source = { format: 'prometheus', mapped: true, series };

function series(document: unknown, { options }: { options: ReadOptions }): Series[] | undefined {
  if (textAt(document, 'errorType'))
    throw new FileProblem(`this is an error from Prometheus: ${quoted(textAt(document, 'error') ?? '')}`);
  const data = property(document, 'data') ?? document;
  const result = Array.isArray(document) ? document : listAt(data, 'result');
  const isSeries = isObject(property(result[0], 'metric')) && property(result[0], 'values');
  if (!isSeries && !textAt(data, 'resultType')) return undefined;
  if (result.length === 0) throw new FileProblem('the query matched no series');
  const found = result.map((item, index) => seriesOf(item, index, options));
  for (const field of ['cpu', 'memory'] as const) {
    const metrics = new Set(found.filter((each) => each.field === field).map(({ metric = '' }) => metric));
    if (metrics.size > 1 && options.columns?.[field] === undefined)
      throw ambiguous(
        `${listed([...metrics])} all measure ${field}; choose one with --column ${field}=METRIC`,
      );
  }
  const parts = groupBy(withoutCopies(found), ({ workload, metric }) => `${metric} ${workload}`);
  return [...parts.values()].flatMap(withoutSums);
}

function seriesOf(item: unknown, index: number, options: ReadOptions): Labelled {
  const values = property(item, 'values') ?? [property(item, 'value')];
  const isPair = (pair: unknown): boolean =>
    Array.isArray(pair) &&
    Number.isFinite(Number(pair[0] ?? NaN)) &&
    /^([+-]?([\d.]+(e[+-]?\d+)?|Inf)|NaN|null|)$/i.test(String(pair[1]));
  if (!Array.isArray(values) || !values.every(isPair))
    throw new FileProblem(`series ${index + 1} does not hold pairs of a time and a value`);
  const labels = Object.fromEntries(
    Object.entries(property(item, 'metric') ?? {}).map(([name, value]) => [name, String(value)]),
  );
  const metric = labels.__name__;
  const points = pointsOf(values as unknown[][]);
  const field = fieldOf(metric, METRICS.find(([name]) => name.test(metric ?? ''))?.[1], options);
  if (field === undefined) return { metric, labels, points };
  if (/^(idle|iowait|steal)$/.test(labels.mode ?? ''))
    return { metric, labels, points, field, skip: 'CPU time that is not use' };
  const chosen = options.columns?.workload;
  const name = (chosen === undefined ? WORKLOAD_LABELS : [chosen]).map((each) => labels[each]).find(Boolean);
  const workload = name && chosen === undefined && labels.namespace ? `${labels.namespace}/${name}` : name;
  const isCounter = options.counter ?? looksLikeCounter(metric, points);
  return { metric, workload, field, labels, points: isCounter ? ratesOf(points) : points };
}

/** Marks those of one metric's series that count again what others do. */
function withoutSums(parts: Labelled[]): Labelled[] {
  // cAdvisor reports each container, and the pod's total again without a container's name.
  const isContainer = ({ labels }: Labelled): boolean =>
    ![undefined, '', 'POD'].includes(labels.container ?? labels.container_name);
  const isItemised = parts.some(isContainer);
  const disks = separateDisks(parts.flatMap(({ labels }) => labels.device ?? []));
  // Outside containers it reports every cgroup, and each includes those below it.
  const cgroups = new Set(isItemised ? [] : parts.map(({ labels }) => labels.id));
  const isInside = (id = '/'): boolean => {
    const names = id.split('/', DEEPEST_CGROUP);
    return (
      id !== '/' && names.some((_, depth) => depth > 0 && cgroups.has(names.slice(0, depth).join('/') || '/'))
    );
  };
  for (const part of parts)
    if (isItemised && !isContainer(part)) part.skip ??= "a pod's total, which its containers repeat";
    else if (isInside(part.labels.id)) part.skip ??= 'a cgroup that its parent includes';
    else if (part.labels.device && !disks.includes(part.labels.device))
      part.skip ??= 'a device on top of a disk';
  return parts;
}

function looksLikeCounter(metric: string | undefined, points: SeriesPoint[]): boolean {
  if (metric !== undefined) return metric.endsWith('_total');
  const steps = points.slice(1).map(([, value], index) => value - points[index]![1]);
  if (steps.filter((step) => step > 0).length < SUSPICIOUS_RISES || steps.some((step) => step < 0))
    return false;
  throw ambiguous('a series without a name only ever rises; say what it is with --counter or --no-counter');
}

/** In order of time. NaN, infinite and negative values say that the use is unknown, and become NaN. */
export function pointsOf(values: readonly (readonly unknown[])[]): SeriesPoint[] {
  const points = values.map(([seconds, text]): SeriesPoint => {
    const value = Number.parseFloat(String(text));
    return [Math.round(1000 * Number(seconds)), value >= 0 && value < Infinity ? value : NaN];
  });
  return points.sort((a, b) => a[0] - b[0]);
}

/** A counter that falls was reset, unless it recovers at once or could not have counted so far since. Then it only dipped. */
function ratesOf(points: SeriesPoint[]): SeriesPoint[] {
  let since = NaN;
  let before = NaN;
  let fastest = 0;
  const rates = points.map(([time, value], index) => {
    const isDip = value < before && (points[index + 1]?.[1] ?? NaN) >= before;
    if (Number.isNaN(value) || isDip || time === since) return { time, rate: NaN };
    const isReset = value < before;
    const rate = (1000 * (isReset ? value : value - before)) / (time - since);
    since = time;
    before = value;
    fastest = !isReset && rate > fastest ? rate : fastest;
    return { time, rate, isReset };
  });
  return rates.map(({ time, rate, isReset }) => [
    time,
    isReset && rate > FASTEST_AFTER_RESET * fastest ? NaN : rate,
  ]);
}

/**
 * Makes one series of those that measure the same thing: a target that was scraped twice, or a container that was
 * restarted, whose old series goes on for some minutes. Where they overlap, the one that started last holds.
 */
export function withoutCopies<Each extends Labelled>(series: Each[]): Each[] {
  const filled = series.filter(({ points }) => points.length > 0);
  const groups = groupBy(filled, (each) => JSON.stringify([each.workload, identityOf(each)]));
  return [...groups.values()].map((copies) =>
    copies
      .sort(({ points: a }, { points: b }) => a[0]![0] - b[0]![0] || a.at(-1)![0] - b.at(-1)![0])
      .reduce((older, newer) => {
        // Scrapes of one target are not made at the same instants.
        const reach = (gapsOf(newer.points.slice(0, 2))[0] ?? 0) / 2;
        const earlier = older.points.filter(([time]) => time < newer.points[0]![0] - reach);
        const later = older.points.filter(([time]) => time > newer.points.at(-1)![0] + reach);
        return { ...newer, points: [...earlier, ...newer.points, ...later] };
      }),
  );
}

function identityOf({ labels }: Labelled): unknown {
  const { pod, instance, container = labels.container_name } = labels;
  const isIncidental = (name: string): boolean =>
    (SCRAPE.test(name) && !!(pod ?? instance)) ||
    (INCARNATION.test(name) && (!!container || (name !== 'name' && !!labels.name))) ||
    (!!pod && ['instance', 'node'].includes(name)) ||
    labels[name] === 'total';
  return Object.entries(labels)
    .filter(([name, value]) => value && !isIncidental(name))
    .sort();
}

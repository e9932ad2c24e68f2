import type { ReadOptions } from '../options.js';
import { ambiguous, listed, FileProblem, quoted } from '../problems.js';
import { separateDisks } from './disks.js';
import { cellOf, property } from './json.js';
import {
  mappedField,
  type SeriesPoint,
  type Series,
  seriesTable,
  unknownMetric,
  type UsageField,
} from './series.js';
import type { Table } from './table.js';

const METRICS: [RegExp, UsageField][] = [
  [/(^|_)cpu(_usage)?_seconds_total$/, 'cpu'],
  [/_(fs|disk)_(reads?|writes?|written)_bytes_total$/, 'io'],
  [/_memory_(working_set_bytes|usage_bytes|rss)$|_resident_memory_bytes$/, 'memory'],
  [/_pressure_cpu_waiting_seconds_total$/, 'waiting'],
];
const WORKLOAD_LABELS = ['workload', 'pod', 'podname', 'name', 'container', 'instance', 'job'];
/** A gauge that rises this many times and never falls is hard to believe. */
const SUSPICIOUS_RISES = 10;

interface Found extends Series {
  metric?: string;
  device?: string;
  /** cAdvisor reports each container, and the pod's total again without a container's name. */
  isPodTotal: boolean;
}

/** The reply to `query_range`, or to `query` for a range. Counters become rates, and a pod's parts are added. */
export function prometheusTable(result: unknown[], options: ReadOptions): Table {
  const skipped: string[] = [];
  const unknown: (string | undefined)[] = [];
  const found = result.flatMap((item, index): Found[] => {
    const label = (name: string): string | undefined =>
      cellOf(property(property(item, 'metric'), name))?.toString() || undefined;
    const names = (property(item, 'metric') ?? {}) as Record<string, unknown>;
    const metric = cellOf(names.__name__)?.toString();
    const field = mappedField(metric, options) ?? METRICS.find(([name]) => name.test(metric ?? ''))?.[1];
    const points = pointsOf(item, index, skipped);
    if (field === undefined) unknown.push(metric);
    if (field === undefined || /^(idle|iowait|steal)$/.test(label('mode') ?? '')) {
      const reason = field ? 'CPU time that is not use' : `the metric ${quoted(metric ?? '')}`;
      points.forEach(() => skipped.push(reason));
      return [];
    }
    const chosen = options.columns?.workload?.replaceAll('_', '').toLowerCase();
    const own = cellOf(names.name)?.toString();
    const name = (chosen === undefined ? WORKLOAD_LABELS : [chosen])
      .map((each) => (each === 'name' ? own : label(each)))
      .find(Boolean);
    const prefix =
      name !== undefined && chosen === undefined && label('namespace') ? `${label('namespace')}/` : '';
    const isCounter = options.counter ?? looksLikeCounter(metric, points);
    if (isCounter && points.length > 0) skipped.push("a counter's first point, which gives no rate");
    const isPodTotal = label('container') === undefined || label('container') === 'POD';
    return [
      {
        workload: name && prefix + name,
        field,
        metric,
        device: label('device'),
        isPodTotal,
        points: isCounter ? rates(points) : points,
      },
    ];
  });
  if (result.length === 0) throw new FileProblem('the query matched no series');
  if (unknown.length === result.length) throw unknownMetric(unknown[0]);
  for (const field of ['cpu', 'memory'] as const) {
    const metrics = [
      ...new Set(found.filter((each) => each.field === field).map((each) => each.metric ?? '')),
    ];
    if (metrics.length > 1 && options.columns?.[field] === undefined)
      throw ambiguous(`${listed(metrics)} all measure ${field}; choose one with --column ${field}=METRIC`);
  }
  const keyOf = ({ workload, metric }: Found): string => `${metric} ${workload}`;
  const itemised = new Set(found.filter((each) => !each.isPodTotal).map(keyOf));
  const devices = new Map<string, Set<string>>();
  for (const each of found.filter(({ field, device }) => field === 'io' && device !== undefined))
    devices.set(keyOf(each), (devices.get(keyOf(each)) ?? new Set<string>()).add(each.device!));
  const disks = new Map([...devices].map(([key, names]) => [key, new Set(separateDisks([...names]))]));
  const whyLeftOut = (each: Found): string | undefined => {
    if (options.columns?.[each.field] !== undefined && mappedField(each.metric, options) !== each.field)
      return 'another metric';
    if (each.isPodTotal && itemised.has(keyOf(each))) return "a pod's total, which its containers repeat";
    const isStacked = each.device !== undefined && disks.get(keyOf(each))?.has(each.device) === false;
    return isStacked ? 'a device on top of a disk' : undefined;
  };
  for (const each of found) if (whyLeftOut(each)) each.points.forEach(() => skipped.push(whyLeftOut(each)!));
  const kept = found.filter((each) => !whyLeftOut(each));
  return seriesTable('prometheus', kept, skipped);
}

function pointsOf(item: unknown, index: number, skipped: string[]): SeriesPoint[] {
  const values = property(item, 'values') ?? [property(item, 'value')];
  const broken = (): FileProblem =>
    new FileProblem(`series ${index + 1} does not hold pairs of a time and a value`);
  if (!Array.isArray(values)) throw broken();
  const points = values.flatMap((pair: unknown): SeriesPoint[] => {
    if (!Array.isArray(pair) || !Number.isFinite(Number(pair[0] ?? NaN))) throw broken();
    const value = pair[1] === '' ? NaN : Number(pair[1] ?? NaN);
    if (Number.isFinite(value)) return [[Math.round(1000 * Number(pair[0])), value]];
    if (!/^(NaN|[+-]?Inf|null|)$/i.test(String(pair[1]))) throw broken();
    skipped.push('no value (NaN or Inf)');
    return [];
  });
  return points.sort((a, b) => a[0] - b[0]);
}

function looksLikeCounter(metric: string | undefined, points: SeriesPoint[]): boolean {
  if (metric !== undefined) return metric.endsWith('_total');
  const steps = points.slice(1).map(([, value], index) => value - points[index]![1]);
  if (steps.filter((step) => step > 0).length < SUSPICIOUS_RISES || steps.some((step) => step < 0))
    return false;
  throw ambiguous('a series without a name only ever rises; say what it is with --counter or --no-counter');
}

/** A counter that falls was reset, and has counted up from zero since. */
function rates(points: SeriesPoint[]): SeriesPoint[] {
  return points.slice(1).flatMap(([time, value], index): SeriesPoint[] => {
    const [earlier, before] = points[index]!;
    return time === earlier
      ? []
      : [[time, (1000 * (value < before ? value : value - before)) / (time - earlier)]];
  });
}

import type { ReadOptions } from '../options.js';
import { ambiguous, listed, FileProblem, quoted } from '../problems.js';
import { isObject, listAt, property, textAt } from '../tables/json.js';
import {
  groupsOf,
  mappedField,
  separateDisks,
  type Series,
  type SeriesPoint,
  seriesTable,
  unknownMetric,
  type UsageField,
} from '../tables/series.js';
import type { Table } from '../tables/table.js';
import { type LabelledSeries, pointsOf, ratesOf, withoutCopies } from './prometheus-series.js';
import type { Source } from './source.js';

const METRICS: [RegExp, UsageField][] = [
  [/(^|_)cpu(_usage)?_seconds_total$/, 'cpu'],
  [/_(fs|disk)_(reads?|writes?|written)_bytes_total$/, 'io'],
  [/_memory_(working_set_bytes|usage_bytes|rss)$|_resident_memory_bytes$/, 'memory'],
  [/_pressure_cpu_waiting_seconds_total$/, 'waiting'],
];
const WORKLOAD_LABELS = ['workload', 'pod', 'pod_name', 'name', 'container', 'instance', 'job'];
/** A gauge that rises this many times and never falls is hard to believe. */
const SUSPICIOUS_RISES = 10;
const DEEPEST_CGROUP = 20;

type Found = Series & LabelledSeries;

/** The reply to `query_range`, or to `query` for a range. Counters become rates, and a pod's parts are added. */
export const prometheus: Source = { format: 'prometheus', fromDocument };

function fromDocument(document: unknown, options: ReadOptions): Table | undefined {
  if (textAt(document, 'errorType'))
    throw new FileProblem(`this is an error from Prometheus: ${quoted(textAt(document, 'error') ?? '')}`);
  const data = property(document, 'data') ?? document;
  const result = Array.isArray(document) ? document : listAt(data, 'result');
  if (
    !textAt(data, 'resultType') &&
    !(isObject(property(result[0], 'metric')) && property(result[0], 'values'))
  )
    return undefined;
  if (result.length === 0) throw new FileProblem('the query matched no series');
  const found = result.map((item, index) => seriesOf(item, index, options));
  if (!found.some(({ field }) => field)) throw unknownMetric(found[0]!.labels.__name__);
  for (const field of ['cpu', 'memory'] as const) {
    const metrics = [
      ...new Set(found.filter((each) => each.field === field).map(({ labels }) => labels.__name__ ?? '')),
    ];
    if (metrics.length > 1 && options.columns?.[field] === undefined)
      throw ambiguous(`${listed(metrics)} all measure ${field}; choose one with --column ${field}=METRIC`);
  }
  const metrics = groupsOf(withoutCopies(found), ({ workload, labels }) => [workload, labels.__name__]);
  return seriesTable(metrics.flatMap(withoutSums));
}

function seriesOf(item: unknown, index: number, options: ReadOptions): Found {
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
  const [metric, points, chosen] = [
    labels.__name__,
    pointsOf(values as unknown[][]),
    options.columns?.workload,
  ];
  const mapped = mappedField(metric, options);
  const field = mapped ?? METRICS.find(([name]) => name.test(metric ?? ''))?.[1];
  if (field === undefined || (options.columns?.[field] !== undefined && !mapped))
    return { labels, points, skip: `the metric ${quoted(metric ?? '')}` };
  if (/^(idle|iowait|steal)$/.test(labels.mode ?? ''))
    return { labels, points, field, skip: 'CPU time that is not use' };
  const name = (chosen === undefined ? WORKLOAD_LABELS : [chosen]).map((each) => labels[each]).find(Boolean);
  const workload = name && chosen === undefined && labels.namespace ? `${labels.namespace}/${name}` : name;
  return {
    workload,
    field,
    labels,
    points: (options.counter ?? looksLikeCounter(metric, points)) ? ratesOf(points) : points,
  };
}

/** Marks those of one metric's series that count again what others do. */
function withoutSums(parts: Found[]): Found[] {
  // cAdvisor reports each container, and the pod's total again without a container's name.
  const isContainer = ({ labels }: Found): boolean =>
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

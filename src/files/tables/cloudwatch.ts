import type { ReadOptions } from '../options.js';
import { ambiguous, FileProblem, quoted } from '../problems.js';
import { instantReader, type InstantStyle } from '../values/instant.js';
import { unitFactor } from '../values/amount.js';
import { cellOf, property } from './json.js';
import {
  gapsOf,
  mappedField,
  type SeriesPoint,
  type Series,
  seriesTable,
  unknownMetric,
  type UsageField,
} from './series.js';
import type { Table } from './table.js';

interface CloudWatchMetric {
  label?: string;
  unit?: string;
  /** Unknown for `get-metric-data`, whose reply does not repeat it. */
  statistic?: string;
  pairs: [time: unknown, value: unknown][];
}

/** `perPeriod` metrics are totals over a period, not rates. */
const METRICS: { name: RegExp; field: UsageField; unit?: string; perPeriod?: true }[] = [
  { name: /CPUUtilization$/i, field: 'cpu', unit: '%' },
  { name: /(Disk|EBS|Volume)(Read|Write)Bytes$/i, field: 'io', perPeriod: true },
  { name: /(Read|Write)Throughput$/i, field: 'io' },
  { name: /(MemoryUtilization|mem_used_percent)$/i, field: 'memory', unit: '%' },
  { name: /mem_used$/i, field: 'memory' },
];

export function isCloudWatch(document: unknown): boolean {
  return Array.isArray(property(document, 'datapoints') ?? property(document, 'metricdataresults'));
}

/** The reply to `get-metric-statistics` or `get-metric-data`. */
export function cloudWatchTable(document: unknown, options: ReadOptions, style: InstantStyle): Table {
  const skipped: string[] = [];
  const metrics = metricsOf(document);
  const series = metrics.flatMap(({ label, unit, statistic, pairs }): Series[] => {
    const known = METRICS.find(({ name }) => name.test(label ?? ''));
    const field = mappedField(label, options) ?? known?.field;
    if (field === undefined) {
      pairs.forEach(() => skipped.push(`the metric ${quoted(label ?? '')}`));
      return [];
    }
    let points = pointsOf(pairs, style, skipped);
    if (known?.perPeriod ?? (field === 'io' && unit === 'Bytes')) {
      if (statistic === undefined) options.onNote?.(`${label} was taken to be the Sum of each period.`);
      else if (statistic !== 'sum') throw new FileProblem(`${label} gives a rate only with --statistics Sum`);
      const period = options.stepSeconds ?? gapsOf(points).reduce((a, b) => Math.min(a, b), Infinity) / 1000;
      if (period === Infinity) throw ambiguous('one point does not show the period; give it with --step');
      points = points.map(([time, value]) => [time, value / period]);
    } else if (statistic === 'sum')
      throw new FileProblem(`the Sum of ${label} is not its level; ask for Average`);
    // With several dimensions a label reads "i-0abc CPUUtilization".
    const workload = known && label!.includes(' ') ? label!.slice(0, label!.lastIndexOf(' ')) : undefined;
    const stated = unit !== undefined && unitFactor(field, unit) !== undefined ? unit : undefined;
    return [{ workload, field, unit: known?.unit ?? stated, points }];
  });
  if (metrics.every(({ pairs }) => pairs.length === 0)) throw new FileProblem('the reply has no data points');
  if (series.length === 0) throw unknownMetric(metrics[0]!.label);
  const levels = series
    .filter(({ field }) => field !== 'io')
    .map(({ workload, field }) => `${field} ${workload}`);
  if (new Set(levels).size < levels.length)
    throw ambiguous(
      'several results have the same label; put the instance before it, as in "i-0abc CPUUtilization"',
    );
  return seriesTable('cloudwatch', series, skipped);
}

function metricsOf(document: unknown): CloudWatchMetric[] {
  const text = (object: unknown, name: string): string | undefined =>
    cellOf(property(object, name))?.toString();
  const datapoints = property(document, 'datapoints') as unknown[] | undefined;
  if (datapoints) {
    const label = text(document, 'label');
    const totals = METRICS.some(({ name, perPeriod }) => perPeriod && name.test(label ?? ''));
    const preferred = totals ? ['sum', 'average'] : ['average', 'maximum', 'minimum', 'sum'];
    const statistic = preferred.find((name) =>
      datapoints.some((point) => property(point, name) !== undefined),
    );
    const pairs = datapoints.map((point): CloudWatchMetric['pairs'][0] => [
      property(point, 'timestamp'),
      property(point, statistic ?? 'average'),
    ]);
    return [{ label, unit: text(datapoints[0], 'unit'), statistic, pairs }];
  }
  return (property(document, 'metricdataresults') as unknown[]).map((result, index) => {
    const [times, values] = [property(result, 'timestamps'), property(result, 'values')];
    if (!Array.isArray(times) || !Array.isArray(values) || times.length !== values.length)
      throw new FileProblem(`result ${index + 1} does not have a value for each timestamp`);
    return { label: text(result, 'label'), pairs: times.map((time, at) => [time, values[at]]) };
  });
}

function pointsOf(pairs: CloudWatchMetric['pairs'], style: InstantStyle, skipped: string[]): SeriesPoint[] {
  const instant = instantReader(style);
  const points = pairs.flatMap(([time, value]): SeriesPoint[] => {
    const cell = cellOf(value);
    if (cell === undefined || cell === '') {
      skipped.push('no value');
      return [];
    }
    if (!Number.isFinite(Number(cell))) throw new FileProblem(`${quoted(cell)} is not a number`);
    return [[instant(cellOf(time) ?? ''), Number(cell)]];
  });
  return points.sort((a, b) => a[0] - b[0]);
}

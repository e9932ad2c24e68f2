import type { ReadOptions } from '../options.js';
import { ambiguous, FileProblem, quoted } from '../problems.js';
import { instantReader, type InstantStyle } from '../values/instant.js';
import { readNumber, unitFactor } from '../values/amount.js';
import { cellOf, listAt, property, textAt } from '../tables/json.js';
import {
  gapsOf,
  mappedField,
  type SeriesPoint,
  type Series,
  seriesTable,
  unknownMetric,
  type UsageField,
} from '../tables/series.js';
import type { Table } from '../tables/table.js';
import type { Source } from './source.js';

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

/** The reply to `get-metric-statistics` or `get-metric-data`. */
export const cloudwatch: Source = { format: 'cloudwatch', fromDocument };

function fromDocument(document: unknown, options: ReadOptions, style: InstantStyle): Table | undefined {
  if (!Array.isArray(property(document, 'datapoints') ?? property(document, 'metricDataResults')))
    return undefined;
  const metrics = metricsOf(document);
  const series = metrics.map(({ label, unit, statistic, pairs }): Series => {
    const known = METRICS.find(({ name }) => name.test(label ?? ''));
    const field = mappedField(label, options) ?? known?.field;
    let points = pointsOf(pairs, style);
    if (field === undefined) return { points, skip: `the metric ${quoted(label ?? '')}` };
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
    return { workload, field, unit: known?.unit ?? stated, points };
  });
  if (metrics.every(({ pairs }) => pairs.length === 0)) throw new FileProblem('the reply has no data points');
  if (series.every(({ skip }) => skip)) throw unknownMetric(metrics[0]!.label);
  const levels = series
    .filter(({ field }) => field && field !== 'io')
    .map(({ workload, field }) => `${field} ${workload}`);
  if (new Set(levels).size < levels.length)
    throw ambiguous(
      'several results have the same label; put the instance before it, as in "i-0abc CPUUtilization"',
    );
  return seriesTable(series);
}

function metricsOf(document: unknown): CloudWatchMetric[] {
  const datapoints = property(document, 'datapoints') as unknown[] | undefined;
  if (datapoints) {
    const label = textAt(document, 'label');
    const totals = METRICS.some(({ name, perPeriod }) => perPeriod && name.test(label ?? ''));
    const preferred = totals ? ['sum', 'average'] : ['average', 'maximum', 'minimum', 'sum'];
    const statistic = preferred.find((name) =>
      datapoints.some((point) => property(point, name) !== undefined),
    );
    const pairs = datapoints.map((point): CloudWatchMetric['pairs'][0] => [
      property(point, 'timestamp'),
      property(point, statistic ?? 'average'),
    ]);
    return [{ label, unit: textAt(datapoints[0], 'unit'), statistic, pairs }];
  }
  return listAt(document, 'metricDataResults').map((result, index) => {
    const [times, values] = [property(result, 'timestamps'), property(result, 'values')];
    if (!Array.isArray(times) || !Array.isArray(values) || times.length !== values.length)
      throw new FileProblem(`result ${index + 1} does not have a value for each timestamp`);
    return { label: textAt(result, 'label'), pairs: times.map((time, at) => [time, values[at]]) };
  });
}

function pointsOf(pairs: CloudWatchMetric['pairs'], style: InstantStyle): SeriesPoint[] {
  const instant = instantReader(style);
  const numberOf = (cell: string | number = ''): number => (cell === '' ? NaN : readNumber(cell, style));
  return pairs
    .map(([time, value]): SeriesPoint => [instant(cellOf(time) ?? ''), numberOf(cellOf(value))])
    .sort((a, b) => a[0] - b[0]);
}

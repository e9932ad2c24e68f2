import { unitFactor } from '../columns.js';
import { ambiguous, FileProblem } from '../problems.js';
import { cellOf, listAt, property, textAt } from '../tables/json.js';
import { fieldOf, gapsOf, type Series, type SeriesPoint } from '../tables/series.js';
import { instantReader } from '../values/instant.js';
import { readNumber } from '../values/number.js';
import type { Style } from '../values/style.js';
import type { Source } from './source.js';

/** `perPeriod` metrics are totals over a period, not rates. */
const METRICS: { name: RegExp; field: Series['field']; unit?: string; perPeriod?: true }[] = [
  { name: /CPUUtilization$/i, field: 'cpu', unit: '%' },
  { name: /(Disk|EBS|Volume)(Read|Write)Bytes$/i, field: 'io', perPeriod: true },
  { name: /(Read|Write)Throughput$/i, field: 'io' },
  { name: /(MemoryUtilization|mem_used_percent)$/i, field: 'memory', unit: '%' },
  { name: /mem_used$/i, field: 'memory' },
];

/** The reply to `get-metric-statistics` or `get-metric-data`. */
export const cloudwatch: Source = {
  format: 'cloudwatch',
  mapped: true,
  series(reply, style) {
    const isStatistics = Array.isArray(property(reply, 'datapoints'));
    if (!isStatistics && !Array.isArray(property(reply, 'metricDataResults'))) return undefined;
    const results = isStatistics ? [asResult(reply)] : listAt(reply, 'metricDataResults');
    const series = results.map((result, index) => seriesOf(result, index, style));
    if (series.every(({ points }) => points.length === 0))
      throw new FileProblem('the reply has no data points');
    const levels = series.filter(({ field }) => field && field !== 'io');
    if (new Set(levels.map(({ workload, field }) => `${field} ${workload}`)).size < levels.length)
      throw ambiguous(
        'several results have the same label; put the instance before it, as in "i-0abc CPUUtilization"',
      );
    return series;
  },
};

/** Statistics in the shape of a result of `get-metric-data`, which does not repeat its unit and its statistic. */
function asResult(reply: unknown): object {
  const label = textAt(reply, 'label');
  const column = (name: string): unknown[] =>
    listAt(reply, 'datapoints').map((point) => property(point, name));
  const isTotal = METRICS.some(({ name, perPeriod }) => perPeriod && name.test(label ?? ''));
  const preferred = isTotal ? ['sum', 'average'] : ['average', 'maximum', 'minimum', 'sum'];
  const statistic = preferred.find((name) => column(name).some((value) => value !== undefined));
  return {
    label,
    statistic,
    unit: column('unit')[0],
    timestamps: column('timestamp'),
    values: column(statistic ?? 'average'),
  };
}

function seriesOf(result: unknown, index: number, style: Style): Series {
  const [metric, unit, statistic] = ['label', 'unit', 'statistic'].map((name) => textAt(result, name));
  const [times, values] = [property(result, 'timestamps'), property(result, 'values')];
  if (!Array.isArray(times) || !Array.isArray(values) || times.length !== values.length)
    throw new FileProblem(`result ${index + 1} does not have a value for each timestamp`);
  const instant = instantReader(style);
  const numberOf = (cell: string | number = ''): number => (cell === '' ? NaN : readNumber(cell, style));
  const points = times
    .map((time, at): SeriesPoint => [instant(cellOf(time) ?? ''), numberOf(cellOf(values[at]))])
    .sort((a, b) => a[0] - b[0]);
  const known = METRICS.find(({ name }) => name.test(metric ?? ''));
  const field = fieldOf(metric, known?.field, style.options);
  if (field === undefined || points.length === 0) return { metric, field, points };
  if (known?.perPeriod ?? (field === 'io' && unit === 'Bytes')) {
    if (statistic === undefined) style.note(`${metric} was taken to be the Sum of each period.`);
    else if (statistic !== 'sum') throw new FileProblem(`${metric} gives a rate only with --statistics Sum`);
    const period =
      style.options.stepSeconds ?? gapsOf(points).reduce((a, b) => Math.min(a, b), Infinity) / 1000;
    if (period === Infinity) throw ambiguous('one point does not show the period; give it with --step');
    for (const point of points) point[1] /= period;
  } else if (statistic === 'sum')
    throw new FileProblem(`the Sum of ${metric} is not its level; ask for Average`);
  // With several dimensions a label reads "i-0abc CPUUtilization".
  const workload = known && /^(.*) /s.exec(metric!)?.[1];
  const stated = unit !== undefined && unitFactor(field, unit) !== undefined ? unit : undefined;
  return { metric, workload, field, unit: known?.unit ?? stated, points };
}

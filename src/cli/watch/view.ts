import { formatBytes, formatDuration, formatPercent } from '../../core/format.js';
import type { Forecast, ForecastSource } from '../../forecast/usage/index.js';
import { RESOURCES, type Resource, type Sample } from '../../core/sample.js';
import { formatRows, printable } from '../output.js';

/** One step of a watch; also its JSON line. */
export interface WatchStep {
  workload: string;
  sample: Sample;
  source: ForecastSource;
  forecasts: Forecast[];
}

const SOURCES: Record<ForecastSource, string> = {
  own: 'own model',
  class: "class's model",
  'moving-average': 'moving average',
};

function formatUse(resource: Resource, amount: number | undefined): string {
  if (amount === undefined) return '-';
  return resource === 'cpu'
    ? amount.toFixed(2)
    : `${formatBytes(Math.round(amount))}${resource === 'io' ? '/s' : ''}`;
}

function useLine(sample: Sample): string {
  const uses = RESOURCES.map((resource) => `${resource} ${formatUse(resource, sample[resource])}`);
  return [
    new Date(sample.time).toTimeString().slice(0, 8),
    ...uses,
    `waiting ${formatUse('cpu', sample.waiting)}`,
  ].join('  ');
}

/** For logs, and for a terminal that a command shares: use now, and the medians at the middle horizon. */
export function stepLine({ sample, source, forecasts }: WatchStep): string {
  const horizons = [...new Set(forecasts.map(({ horizon }) => horizon))];
  const shown = forecasts.filter(({ horizon }) => horizon === horizons[(horizons.length - 1) >> 1]);
  if (shown.length === 0) return useLine(sample);
  const levels = shown.map(({ resource, level }) => `${resource} ${formatUse(resource, level?.median)}`);
  return `${useLine(sample)}  | in ${formatDuration(shown[0]!.aheadSeconds)}: ${levels.join('  ')} (${SOURCES[source]})`;
}

/** For a terminal of its own: every forecast. */
export function stepPanel({ workload, sample, source, forecasts }: WatchStep): string[] {
  const rows = forecasts.map(({ resource, aheadSeconds, probability, level }) => ({
    '': resource,
    in: formatDuration(aheadSeconds),
    rises: formatPercent(probability, 0),
    low: formatUse(resource, level?.low),
    median: formatUse(resource, level?.median),
    high: formatUse(resource, level?.high),
  }));
  const table = formatRows(rows).split('\n');
  return [`${printable(workload)}, forecast by its ${SOURCES[source]}`, useLine(sample), '', ...table];
}

// The series in an answer of Prometheus, whether it comes from a file or from the adapter's own query.
import { gapsOf, groupsOf, type SeriesPoint } from '../tables/series.js';

export interface LabelledSeries {
  workload?: string;
  labels: Record<string, string | undefined>;
  points: SeriesPoint[];
}

/** Labels that tell who scraped a target, and by which route. */
const SCRAPE = /^(job|service|endpoint|metrics_path|prometheus|(prometheus_|__)?replica(__)?)$/;
/** Labels that change when a container restarts. */
const INCARNATION = /^(id|image|name)$/;
/** After a reset, a counter is believed up to this many times the fastest that it rose otherwise. */
const FASTEST_AFTER_RESET = 2;

/** In order of time. NaN, infinite and negative values say that the use is unknown, and become NaN. */
export function pointsOf(values: readonly (readonly unknown[])[]): SeriesPoint[] {
  const points = values.map(([seconds, text]): SeriesPoint => {
    const value = Number.parseFloat(String(text));
    return [Math.round(1000 * Number(seconds)), value >= 0 && value < Infinity ? value : NaN];
  });
  return points.sort((a, b) => a[0] - b[0]);
}

/** A counter that falls was reset, unless it recovers at once or could not have counted so far since. Then it only dipped. */
export function ratesOf(points: SeriesPoint[]): SeriesPoint[] {
  let [since, before, fastest] = [NaN, NaN, 0];
  const rates = points.map(([time, value], index) => {
    const isDip = value < before && (points[index + 1]?.[1] ?? NaN) >= before;
    if (Number.isNaN(value) || isDip || time === since) return { time, rate: NaN };
    const isReset = value < before;
    const rate = (1000 * (isReset ? value : value - before)) / (time - since);
    [since, before, fastest] = [time, value, !isReset && rate > fastest ? rate : fastest];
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
export function withoutCopies<Series extends LabelledSeries>(series: Series[]): Series[] {
  const filled = series.filter(({ points }) => points.length > 0);
  return groupsOf(filled, (each) => [each.workload, identityOf(each)]).map((copies) =>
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

function identityOf({ labels }: LabelledSeries): unknown {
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

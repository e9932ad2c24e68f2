import { SAMPLE_FIELDS } from '../../core/sample.js';
import { groupBy, median } from '../../core/statistics.js';
import type { ReadOptions } from '../options.js';
import { ambiguous, quoted } from '../problems.js';
import type { Cell, TableRow, Table } from './table.js';

export type UsageField = (typeof SAMPLE_FIELDS)[number];
export type SeriesPoint = [time: number, value: number];

/** One metric of one workload, or one part of it, such as a container or a device. */
export interface Series {
  metric?: string;
  workload?: string;
  /** Absent if the metric is not read. */
  field?: UsageField;
  unit?: string;
  /** In order of time, in epoch milliseconds. A value of NaN is unknown. */
  points: SeriesPoint[];
  /** Why it is left out. */
  skip?: string;
}

/** The field for which the user named this metric, or `value` for any, or else its `usual` one if that is still free. */
export function fieldOf(
  metric: string | undefined,
  usual: UsageField | undefined,
  { columns = {} }: ReadOptions,
): UsageField | undefined {
  const isNamed = (name: string): boolean => name === 'value' || name === metric;
  const mapped = SAMPLE_FIELDS.find((field) => columns[field]?.split('+').some(isNamed));
  return mapped ?? (usual && columns[usual] === undefined ? usual : undefined);
}

/** LVM, RAID, encrypted, replicated and loop devices, whose traffic the disks beneath them count as well. */
const STACKED = /^(dm-\d|md\d|md\/|mapper\/|drbd\d|bcache\d|loop\d|zram\d|dev[79]-)|^(?!dev\d)[^/]+-/;

/** Those of a host's block devices that add up to its I/O without counting a byte twice. */
export function separateDisks(devices: string[]): string[] {
  const names = new Set(devices.map((device) => device.replace('/dev/', '')));
  const disks = devices.filter((device) => {
    const name = device.replace('/dev/', '');
    const whole = /^(.*\d)p\d+$|^(\D+)\d+$/.exec(name)?.slice(1).find(Boolean);
    return !STACKED.test(name) && !names.has(whole!);
  });
  return disks.length > 0 ? disks : devices;
}

export function gapsOf(points: SeriesPoint[]): number[] {
  return points
    .slice(1)
    .map(([time], index) => time - points[index]![0])
    .filter((gap) => gap > 0);
}

/** Adds up the parts of each workload's use. The sum is unknown where a part is. */
export function seriesTable(series: Series[]): Table {
  if (!series.some(({ field }) => field)) {
    const what = series[0]?.metric ? quoted(series[0].metric) : 'a series without a name';
    throw ambiguous(
      `it is not clear what ${what} measures; say so with --column cpu=value, io=value or memory=value`,
    );
  }
  for (const each of series) if (!each.field) each.skip = `the metric ${quoted(each.metric ?? '')}`;
  const kept = series.filter(({ points, skip }) => points.length > 0 && !skip);
  function* rows(): Iterable<TableRow[]> {
    for (const { skip, points } of series)
      if (skip) yield points.map(() => ({ line: 0, header: [], cells: [], skip }));
    let line = 0;
    for (const [workload, own] of groupBy(kept, (each) => each.workload)) {
      const byField = [...groupBy(own, ({ field }) => field!)];
      const labels = byField.map(([field, [first]]) => (first!.unit ? `${field} [${first!.unit}]` : field));
      const header = ['workload', 'time', ...labels];
      const cellsAt = new Map<number, Cell[]>();
      for (const [index, [, parts]] of byField.entries())
        for (const [time, value] of total(parts.map(({ points }) => points))) {
          if (!cellsAt.has(time)) cellsAt.set(time, [workload, time]);
          if (!Number.isNaN(value)) cellsAt.get(time)![2 + index] = value;
        }
      for (const cells of cellsAt.values()) yield [{ line: ++line, header, cells }];
    }
  }
  return { format: 'json', header: ['workload', 'time', ...SAMPLE_FIELDS], rows };
}

/** Parts may be sampled at different instants, so each adds its nearest point to the times of the longest. */
function total(parts: SeriesPoint[][]): SeriesPoint[] {
  const reaches = parts.map((points) => {
    const gaps = gapsOf(points);
    return gaps.length === 0 ? 0 : median(gaps) / 2;
  });
  let times: number[] = [];
  for (const index of [...parts.keys()].sort((a, b) => parts[b]!.length - parts[a]!.length)) {
    const near = nearest(
      times.map((time) => [time, 0]),
      reaches[index]!,
    );
    const fresh = parts[index]!.map(([time]) => time).filter((time) => near(time) === undefined);
    times = [...new Set([...times, ...fresh])].sort((a, b) => a - b);
  }
  const lookups = parts.map((points, index) => nearest(points, reaches[index]!));
  return times.map((time) => [time, lookups.reduce((sum, near) => sum + (near(time) ?? 0), 0)]);
}

/** For times in rising order, the value of the nearest point within `reach`. */
function nearest(points: SeriesPoint[], reach: number): (time: number) => number | undefined {
  let index = 0;
  return (time) => {
    const distance = (at: number): number => Math.abs((points[at]?.[0] ?? Infinity) - time);
    while (index + 1 < points.length && distance(index + 1) <= distance(index)) index++;
    return distance(index) <= reach ? points[index]![1] : undefined;
  };
}

import { clamp, mean, quantileOfSorted } from '../../../core/statistics.js';
import { findPeriods } from '../../periods.js';
import { Recent, SortedWindow } from './windows.js';

/** What training found out about one resource's series. Features depend on it. */
export interface Shape {
  /** Stands in for the resource until a run first measures it. */
  typical: number;
  /** Lengths of its cycles, in samples. */
  periods: number[];
  /** A busy phase starts above `busyAbove` and ends below `quietBelow`. */
  busyAbove: number;
  quietBelow: number;
}

/** What decides the columns of a row of features. */
export interface Layout {
  lags: number;
  horizons: readonly number[];
  /** One for each resource. */
  shapes: readonly Shape[];
  /** Whether the features of `boosted` follow the published ones. */
  rich: boolean;
}

/** What one column holds. */
export interface Column {
  /** An index into the layout's shapes. */
  resource: number;
  /** Absent if it serves every horizon. */
  horizon?: number;
  /** `odds` estimates the log odds of a rise, and `low`, `median` and `high` the quantiles of the change in use. */
  kind: 'value' | 'difference' | 'odds' | 'low' | 'median' | 'high' | 'phaseAge' | 'state';
}

/** A week of five-minute samples, and the most that is remembered of a workload. */
export const LONGEST_MEMORY = 2048;
/** A level model is judged by this many of its latest forecasts that have come due. */
export const JUDGED_FORECASTS = 40;
/** Lengths of the rolling windows, in samples. */
const WINDOWS = [5, 20, 100, 400];
const LONGEST_WINDOW = WINDOWS.at(-1)!;
const MOST_CYCLES = 7;
/** Samples on each side of a point of a cycle that count as near it, since cycles drift. */
const NEIGHBOURS = 3;
/** In a long cycle, neighbours are a period over this apart. */
const STRIDES_PER_PERIOD = 100;
const MEAN_CHANGE_RATE = 0.05;

/** Shares of the way from the quiet level to the busy one. The gap between them keeps a phase from flickering. */
const BUSY_ABOVE = 0.55;
const QUIET_BELOW = 0.45;
const OUTLIER_QUANTILE = 0.98;
/** Cycles are looked for in the latest samples only, which bounds the cost. */
const SEARCHED = 8192;
const LONGEST_PERIOD = LONGEST_MEMORY / 2;

/** `columns` are one resource's stretches, and must hold a measured value. */
export function shapeOf(columns: Float64Array[], withPeriods: boolean): Shape {
  const sorted = new Float64Array(columns.flatMap((column) => [...column])).filter((use) => use >= 0).sort();
  const [least, most] = [1 - OUTLIER_QUANTILE, OUTLIER_QUANTILE].map((q) => quantileOfSorted(sorted, q));
  const tamed = (values: Float64Array): Float64Array => values.map((use) => clamp(use, least!, most!));
  // The quiet and the busy level are the means of the use on either side of its mean.
  const all = tamed(sorted);
  const middle = mean(all);
  const quiet = mean(all.filter((use) => use <= middle)) || least!;
  const busy = mean(all.filter((use) => use > middle)) || most!;
  return {
    typical: quantileOfSorted(sorted, 0.5),
    periods: withPeriods ? periodsOf(columns.map(tamed)) : [],
    busyAbove: quiet + BUSY_ABOVE * (busy - quiet),
    quietBelow: quiet + QUIET_BELOW * (busy - quiet),
  };
}

/** In whole samples. Nothing is known of the time between two stretches, so a gap keeps them from being compared. */
function periodsOf(columns: Float64Array[]): number[] {
  const series: number[] = [];
  for (const column of columns) {
    for (let gap = Math.min(series.length, column.length, LONGEST_PERIOD); gap > 0; gap--) series.push(NaN);
    series.push(...column.subarray(-SEARCHED));
  }
  const periods = findPeriods(Float64Array.from(series.slice(-SEARCHED)), LONGEST_PERIOD);
  return [...new Set(periods.map(Math.round))].reverse();
}

/** The columns that {@link FeatureStream.row} writes. Stored models name them by number, so their order is a format. */
export function columnsOf({ lags, horizons, shapes, rich }: Layout): Column[] {
  type Kinds = Column['kind'][];
  const ofEachResource = (kinds: Kinds): Column[] =>
    shapes.flatMap((_, resource) => kinds.map((kind) => ({ resource, kind })));
  const published = ofEachResource(['value', ...Array<'difference'>(lags).fill('difference')]);
  if (!rich) return published;
  const windows = WINDOWS.flatMap((): Kinds => ['odds', 'low', 'median', 'high']);
  const cycle: Kinds = ['odds', 'median', 'median', 'median', 'odds', 'odds'];
  return [
    ...published,
    ...ofEachResource([...windows, 'phaseAge', ...Array<'state'>(6).fill('state')]),
    ...shapes.flatMap(({ periods }, resource) =>
      horizons.flatMap((horizon) =>
        periods.flatMap(() => cycle.map((kind) => ({ resource, horizon, kind }))),
      ),
    ),
  ];
}

/** How many columns, from the first, are the published features. */
export function publishedWidth({ lags, shapes }: Layout): number {
  return shapes.length * (lags + 1);
}

/** Features of one unbroken run, a sample at a time. Training and forecasting share it, so they cannot differ. */
export class FeatureStream {
  /** Each resource's latest use. */
  readonly recent: Recent[];
  private readonly rich: RichFeatures[] = [];

  constructor(private readonly layout: Layout) {
    this.recent = layout.shapes.map((shape) => {
      if (!layout.rich) return new Recent(layout.lags + 1);
      const reach = clamp(
        MOST_CYCLES * Math.max(0, ...shape.periods) + 1,
        LONGEST_WINDOW + 1,
        LONGEST_MEMORY,
      );
      const recent = new Recent(Math.max(reach, layout.horizons.at(-1)! + JUDGED_FORECASTS));
      this.rich.push(new RichFeatures(shape, recent, reach));
      return recent;
    });
  }

  /** Adds a resource's next value. NaN, for unmeasured, repeats the last one. */
  add(resource: number, value: number): void {
    const recent = this.recent[resource]!;
    if (!Number.isNaN(value)) recent.add(value);
    else recent.add(recent.count > 0 ? recent.ago(0) : this.layout.shapes[resource]!.typical);
    this.rich[resource]?.advance();
  }

  row(): Float64Array {
    const row: number[] = [];
    for (const recent of this.recent) {
      row.push(recent.ago(0));
      for (let lag = 1; lag <= this.layout.lags; lag++)
        row.push(lag < recent.count ? recent.ago(0) - recent.ago(lag) : 0);
    }
    for (const rich of this.rich) rich.writeState(row);
    for (const rich of this.rich)
      for (const horizon of this.layout.horizons)
        for (const period of rich.shape.periods) rich.writeCycle(row, horizon, period);
    return new Float64Array(row);
  }
}

/** Scratch space for the same point of earlier cycles. */
const earlierLevels = new SortedWindow(MOST_CYCLES);
const earlierChanges = new SortedWindow(MOST_CYCLES);

/** Ranks, quantiles, phases and cycles of one resource. Levels are relative to the current value, so that they carry over to new ranges. */
class RichFeatures {
  private readonly windows = WINDOWS.map((size) => new SortedWindow(size));
  private busy = false;
  /** Samples since the busy or quiet phase began, and the lengths of the two before it. */
  private phaseAge = 0;
  private lastPhase = 0;
  private phaseBeforeLast = 0;
  /** Samples since the value last changed. */
  private unchanged = 0;
  /** Moving average of the absolute change from one sample to the next. */
  private meanChange = 0;

  constructor(
    readonly shape: Shape,
    private readonly recent: Recent,
    /** How many of the latest values the cycles are taken from. */
    private readonly reach: number,
  ) {}

  /** Takes in the value that was just added to `recent`. */
  advance(): void {
    const { recent, shape } = this;
    const [value, second, third] = [recent.ago(0), recent.ago(1), recent.ago(2)];
    for (const window of this.windows) window.slide(value, recent.ago(window.size));
    const change = Math.abs(value - second);
    this.unchanged = change === 0 ? this.unchanged + 1 : 0;
    this.meanChange += Math.max(MEAN_CHANGE_RATE, 1 / recent.count) * (change - this.meanChange);

    // The median of three keeps a lone spike from ending a phase.
    const steady = Math.max(Math.min(value, second), Math.min(Math.max(value, second), third));
    if (this.busy ? steady < shape.quietBelow : steady > shape.busyAbove) {
      this.busy = !this.busy;
      this.phaseBeforeLast = this.lastPhase;
      this.lastPhase = this.phaseAge;
      this.phaseAge = 0;
    }
    this.phaseAge++;
  }

  writeState(row: number[]): void {
    const value = this.recent.ago(0);
    for (const window of this.windows) {
      row.push(logOdds(window.count - 1, window.countBelow(value)));
      row.push(window.quantile(0.1) - value, window.quantile(0.5) - value, window.quantile(0.9) - value);
    }
    // Ages are capped so that a series without phases does not give the trees a feature that only counts time.
    const age = Math.min(this.phaseAge, LONGEST_WINDOW);
    const phaseLeft = this.phaseBeforeLast - age;
    row.push(this.busy ? age : -age, phaseLeft, this.lastPhase, this.unchanged, this.meanChange);
    const recentMedian = this.windows[1]!.quantile(0.5);
    row.push(recentMedian - this.longMedian(), recentMedian);
  }

  /** What happened, in earlier cycles, at the point that lies `horizon` ahead. */
  writeCycle(row: number[], horizon: number, period: number): void {
    const { recent } = this;
    const value = recent.ago(0);
    const known = Math.min(recent.count, this.reach);
    const first = Math.ceil(horizon / period) * period - horizon;
    const stride = Math.max(1, Math.round(period / STRIDES_PER_PERIOD));
    let near = 0;
    let nearBelow = 0;
    earlierLevels.count = earlierChanges.count = 0;
    for (let back = first; back < known && earlierLevels.count < MOST_CYCLES; back += period) {
      earlierLevels.slide(recent.ago(back));
      earlierChanges.slide(recent.ago(back) - recent.ago(Math.min(back + horizon, known - 1)));
      for (let other = back - NEIGHBOURS * stride; other <= back + NEIGHBOURS * stride; other += stride) {
        if (other <= 0 || other >= known) continue;
        near++;
        nearBelow += +(recent.ago(other) < value);
      }
    }
    const cycles = earlierLevels.count;
    row.push(logOdds(cycles, earlierLevels.countBelow(value)));
    // Until a cycle has passed, the long median is the best guess at any point of it.
    const usual = this.longMedian() - value;
    if (cycles === 0) row.push(usual, usual, usual);
    else row.push(earlierLevels.median() - value, recent.ago(first) - value, earlierChanges.median());
    row.push(logOdds(near, nearBelow), logOdds(cycles, earlierChanges.countBelow(0)));
  }

  private longMedian(): number {
    return this.windows.at(-1)!.quantile(0.5);
  }
}

const SMOOTHED_LOGS = Float64Array.from({ length: LONGEST_WINDOW + 1 }, (_, count) => Math.log(count + 1));

/** The log odds that a value drawn from `count` others is at least the current one, by Laplace's rule. */
function logOdds(count: number, below: number): number {
  return SMOOTHED_LOGS[count - below]! - SMOOTHED_LOGS[below]!;
}

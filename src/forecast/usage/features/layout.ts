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

/** Lengths of the rolling windows, in samples. */
export const WINDOWS = [5, 20, 100, 400] as const;
/** Indexes of the windows that stand for the recent and the long-term level. */
export const SHORT_WINDOW = 1;
export const LONG_WINDOW = 3;

/** Each window's columns. Levels are relative to the current value, so that they carry over to new ranges. */
export const WINDOW = { odds: 0, low: 1, median: 2, high: 3, width: 4 } as const;

/** Columns of a resource after those of its windows. */
export const STATE = {
  /** Samples since the busy or quiet phase began; negative in a quiet one. */
  phaseAge: 0,
  /** Samples left, if this phase lasts as long as the last one of its kind. */
  phaseLeft: 1,
  /** Length of the phase before. */
  lastPhase: 2,
  /** Samples since the value last changed. */
  unchanged: 3,
  /** Moving average of the absolute change from one sample to the next. */
  meanChange: 4,
  /** The short window's median less the long one's. */
  drift: 5,
  recentMedian: 6,
  width: 7,
} as const;

/** Columns for one resource, horizon and period, from the same point of earlier cycles. */
export const CYCLE = {
  odds: 0,
  median: 1,
  latest: 2,
  change: 3,
  nearOdds: 4,
  changeOdds: 5,
  width: 6,
} as const;

export const RICH_WIDTH = WINDOWS.length * WINDOW.width + STATE.width;

/**
 * Where each feature stands in a row. The published features of all resources come first; the rich ones
 * follow only when a model needs them. Resources and horizons are given by their indexes.
 */
export class Layout {
  readonly lags: number;
  readonly horizons: readonly number[];
  readonly shapes: readonly Shape[];
  readonly rich: boolean;
  readonly publishedWidth: number;
  readonly width: number;
  private readonly cycleStarts: number[] = [];

  constructor(lags: number, horizons: readonly number[], shapes: readonly Shape[], rich: boolean) {
    this.lags = lags;
    this.horizons = horizons;
    this.shapes = shapes;
    this.rich = rich;
    this.publishedWidth = shapes.length * (lags + 1);
    let width = this.publishedWidth + shapes.length * RICH_WIDTH;
    for (const { periods } of shapes) {
      this.cycleStarts.push(width);
      width += horizons.length * periods.length * CYCLE.width;
    }
    this.width = rich ? width : this.publishedWidth;
  }

  /** The current value. Its differences to the last `lags` samples follow it. */
  value(resource: number): number {
    return resource * (this.lags + 1);
  }

  window(resource: number, window: number): number {
    return this.publishedWidth + resource * RICH_WIDTH + window * WINDOW.width;
  }

  state(resource: number): number {
    return this.window(resource, WINDOWS.length);
  }

  cycle(resource: number, horizon: number, period: number): number {
    return (
      this.cycleStarts[resource]! + (horizon * this.shapes[resource]!.periods.length + period) * CYCLE.width
    );
  }
}

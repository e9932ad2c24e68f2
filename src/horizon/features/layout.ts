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

export const WINDOWS = [5, 20, 100, 400] as const;

/** Each window's columns. Levels are relative to the current value, so that they carry over to new ranges. */
export const WINDOW = { odds: 0, low: 1, median: 2, high: 3, width: 4 } as const;

/** Columns of a resource after those of its windows. */
export const STATE = {
  phaseAge: 0,
  phaseLeft: 1,
  lastPhase: 2,
  unchanged: 3,
  roughness: 4,
  drift: 5,
  usual: 6,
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

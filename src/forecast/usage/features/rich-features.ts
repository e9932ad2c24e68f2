import {
  CYCLE,
  type Layout,
  LONG_WINDOW,
  type Shape,
  SHORT_WINDOW,
  STATE,
  WINDOW,
  WINDOWS,
} from './layout.js';
import { Recent, SortedWindow } from './windows.js';

/** A week of five-minute samples, and the most that is remembered of a workload. */
export const LONGEST_MEMORY = 2048;
const MOST_CYCLES = 7;
/** Samples on each side of a point of a cycle that count as near it, since cycles drift. */
const NEIGHBOURS = 3;
/** In a long cycle, neighbours are a period over this apart. */
const STRIDES_PER_PERIOD = 100;
const MEAN_CHANGE_RATE = 0.05;

const earlierLevels = new Float64Array(MOST_CYCLES);
const earlierChanges = new Float64Array(MOST_CYCLES);

/** How many samples the rich features of a series reach back over. */
function richMemory({ periods }: Shape): number {
  return Math.max(WINDOWS.at(-1)! + 1, Math.min(LONGEST_MEMORY, Math.max(0, ...periods) * MOST_CYCLES + 1));
}

/** Rolling ranks and quantiles, phases and cycles of one resource. */
class RichFeatures {
  private readonly windows = WINDOWS.map((size) => new SortedWindow(size));
  private busy = false;
  private phaseAge = 0;
  private lastPhase = 0;
  private phaseBeforeLast = 0;
  private unchanged = 0;
  private meanChange = 0;

  constructor(
    private readonly layout: Layout,
    private readonly resource: number,
    private readonly recent: Recent,
  ) {}

  /** Takes in the value that was just added to `recent`. */
  advance(): void {
    const { recent } = this;
    const value = recent.ago(0);
    for (const window of this.windows) window.slide(value, recent.ago(window.size));
    const change = Math.abs(value - recent.ago(1));
    this.unchanged = change === 0 ? this.unchanged + 1 : 0;
    this.meanChange += Math.max(MEAN_CHANGE_RATE, 1 / recent.count) * (change - this.meanChange);

    const { busyAbove, quietBelow } = this.layout.shapes[this.resource]!;
    // The median of three keeps a lone spike from ending a phase.
    const [second, third] = [recent.ago(1), recent.ago(2)];
    const steady = Math.max(Math.min(value, second), Math.min(Math.max(value, second), third));
    if (this.busy ? steady < quietBelow : steady > busyAbove) {
      this.busy = !this.busy;
      this.phaseBeforeLast = this.lastPhase;
      this.lastPhase = this.phaseAge;
      this.phaseAge = 0;
    }
    this.phaseAge++;
  }

  write(row: Float64Array, offset: number): void {
    const { layout, resource, windows } = this;
    const value = this.recent.ago(0);
    for (let index = 0; index < windows.length; index++) {
      const window = windows[index]!;
      const at = offset + layout.window(resource, index);
      row[at + WINDOW.odds] = logOdds(window.count - 1, window.countBelow(value));
      row[at + WINDOW.low] = window.quantile(0.1) - value;
      row[at + WINDOW.median] = window.quantile(0.5) - value;
      row[at + WINDOW.high] = window.quantile(0.9) - value;
    }
    const at = offset + layout.state(resource);
    // Ages are capped so that a series without phases does not give the trees a feature that only counts time.
    const age = Math.min(this.phaseAge, WINDOWS.at(-1)!);
    row[at + STATE.phaseAge] = this.busy ? age : -age;
    row[at + STATE.phaseLeft] = this.phaseBeforeLast - age;
    row[at + STATE.lastPhase] = this.lastPhase;
    row[at + STATE.unchanged] = this.unchanged;
    row[at + STATE.meanChange] = this.meanChange;
    row[at + STATE.drift] = windows[SHORT_WINDOW]!.quantile(0.5) - windows[LONG_WINDOW]!.quantile(0.5);
    row[at + STATE.recentMedian] = windows[SHORT_WINDOW]!.quantile(0.5);

    const { periods } = layout.shapes[resource]!;
    for (let horizon = 0; horizon < layout.horizons.length; horizon++) {
      for (let period = 0; period < periods.length; period++)
        this.writeCycle(
          row,
          offset + layout.cycle(resource, horizon, period),
          layout.horizons[horizon]!,
          periods[period]!,
        );
    }
  }

  private writeCycle(row: Float64Array, at: number, horizon: number, period: number): void {
    const { recent } = this;
    const value = recent.ago(0);
    const known = Math.min(recent.count, recent.size);
    const first = Math.ceil(horizon / period) * period - horizon;
    const stride = Math.max(1, Math.round(period / STRIDES_PER_PERIOD));
    let cycles = 0;
    let below = 0;
    let fell = 0;
    let near = 0;
    let nearBelow = 0;
    for (let back = first; back < known && cycles < MOST_CYCLES; back += period, cycles++) {
      const then = recent.ago(back);
      const change = then - recent.ago(back + horizon);
      below += +(then < value);
      fell += +(change < 0);
      insert(earlierLevels, cycles, then);
      insert(earlierChanges, cycles, change);
      for (let other = back - NEIGHBOURS * stride; other <= back + NEIGHBOURS * stride; other += stride) {
        if (other <= 0 || other >= known) continue;
        near++;
        nearBelow += +(recent.ago(other) < value);
      }
    }
    row[at + CYCLE.odds] = logOdds(cycles, below);
    row[at + CYCLE.nearOdds] = logOdds(near, nearBelow);
    row[at + CYCLE.changeOdds] = logOdds(cycles, fell);
    // Until a cycle has passed, the long median is the best guess at any point of it.
    const usual = this.windows[LONG_WINDOW]!.quantile(0.5);
    row[at + CYCLE.median] = (cycles > 0 ? middle(earlierLevels, cycles) : usual) - value;
    row[at + CYCLE.latest] = (cycles > 0 ? recent.ago(first) : usual) - value;
    row[at + CYCLE.change] = cycles > 0 ? middle(earlierChanges, cycles) : usual - value;
  }
}

const SMOOTHED_LOGS = Float64Array.from({ length: WINDOWS.at(-1)! + 1 }, (_, count) => Math.log(count + 1));

/** The log odds that a value drawn from `count` others is at least the current one, by Laplace's rule. */
function logOdds(count: number, below: number): number {
  return SMOOTHED_LOGS[count - below]! - SMOOTHED_LOGS[below]!;
}

function insert(sorted: Float64Array, count: number, value: number): void {
  let place = count;
  for (; place > 0 && sorted[place - 1]! > value; place--) sorted[place] = sorted[place - 1]!;
  sorted[place] = value;
}

function middle(sorted: Float64Array, count: number): number {
  return (sorted[(count - 1) >> 1]! + sorted[count >> 1]!) / 2;
}

/** Features of one unbroken run, a sample at a time. Training and forecasting share it, so they cannot differ. */
export class FeatureStream {
  private readonly recent: Recent[];
  private readonly rich: RichFeatures[];

  constructor(private readonly layout: Layout) {
    this.recent = layout.shapes.map(
      (shape) => new Recent(Math.max(layout.lags + 1, layout.rich ? richMemory(shape) : 0)),
    );
    this.rich = layout.rich
      ? this.recent.map((recent, resource) => new RichFeatures(layout, resource, recent))
      : [];
  }

  /** Adds a resource's next value. NaN, for unmeasured, repeats the last one. */
  add(resource: number, value: number): void {
    const recent = this.recent[resource]!;
    if (!Number.isNaN(value)) recent.add(value);
    else recent.add(recent.count > 0 ? recent.ago(0) : this.layout.shapes[resource]!.typical);
    this.rich[resource]?.advance();
  }

  write(row: Float64Array, offset: number): void {
    const { layout } = this;
    for (let resource = 0; resource < this.recent.length; resource++) {
      const recent = this.recent[resource]!;
      const at = offset + layout.value(resource);
      const value = recent.ago(0);
      row[at] = value;
      for (let lag = 1; lag <= layout.lags; lag++)
        row[at + lag] = lag < recent.count ? value - recent.ago(lag) : 0;
      this.rich[resource]?.write(row, offset);
    }
  }
}

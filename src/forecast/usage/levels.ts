import { clamp } from '../../core/statistics.js';
import { JUDGED_FORECASTS } from './features/features.js';
import { Recent } from './features/windows.js';
import type { Level } from './forecast.js';
import { boosterOutput, type Levels } from './model.js';

/** Shares of the forecast changes that came true. A median is reached half the time, but misses come in spells. */
const CAME_TRUE = { trusted: 0.25, refuted: 0.1 };

/** Forecasts one level of one run. While its forecasts are not coming true, it falls back on "stays as it is". */
export class LevelTracker {
  /** The median change that was forecast at each sample. */
  private readonly changes: Recent;

  constructor(
    private readonly levels: Levels,
    private readonly horizon: number,
    private readonly uses: Recent,
  ) {
    this.changes = new Recent(horizon + JUDGED_FORECASTS);
  }

  /** Takes in the features of the sample that was just added to `uses`. No forecast is made from an unmeasured one. */
  add(row: Float64Array, isMeasured: boolean): void {
    this.changes.add(isMeasured ? Math.max(-this.uses.ago(0), boosterOutput(this.levels.median, row)) : 0);
  }

  /** From the latest sample, whose features are `row`. */
  level(row: Float64Array): Level {
    const { low, high, widening } = this.levels;
    const use = this.uses.ago(0);
    const change = this.changes.ago(0);
    const median = use + this.trust() * change;
    const below = widening * Math.max(0, change - boosterOutput(low, row));
    const above = widening * Math.max(0, boosterOutput(high, row) - change);
    return {
      low: clamp(use + change - below, 0, median),
      median,
      high: Math.max(use + change + above, median),
    };
  }

  /** From 0 to 1. The present forecast counts as true, so that small misses in a calm do not hide a coming burst. */
  private trust(): number {
    const { uses, changes, horizon } = this;
    let forecast = Math.abs(changes.ago(0));
    let cameTrue = forecast;
    for (let back = horizon; back < Math.min(changes.count, changes.size); back++) {
      const happened = uses.ago(back - horizon) - uses.ago(back);
      const change = changes.ago(back);
      forecast += Math.abs(change);
      cameTrue += clamp(Math.sign(change) * happened, 0, Math.abs(change));
    }
    const { trusted, refuted } = CAME_TRUE;
    return forecast > 0 ? clamp((cameTrue / forecast - refuted) / (trusted - refuted), 0, 1) : 1;
  }
}

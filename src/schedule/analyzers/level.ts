import { checkFraction, checkObject } from '../../check.js';
import type { Forecast } from '../../horizon/forecast.js';
import { RESOURCES, type Sample } from '../../sample.js';
import type { Amounts, DemandAhead, Outlook, Profile } from '../demand.js';
import { type Analyzer, busiest, checkBusy, presentOf } from './analyzer.js';
import { Smoother } from './smoother.js';

/** Settings of a {@link LevelAnalyzer}. */
export interface LevelOptions {
  /** The demand from which a resource can be the profile. Default 0.25 cores and 5 MB/s, and none for memory. */
  busy?: Amounts;
  /** The profile changes only when it has fallen this share below its busy level, or below a rival. Default 0.25. */
  hysteresis?: number;
}

/** Swanson's rule: the mean of a skewed distribution, from its 10, 50 and 90 % quantiles. */
const OUTER_WEIGHT = 0.3;
/** Standard deviations between the 10 and 90 % quantiles of a normal distribution. */
const DECILE_RANGE = 2.563;
const FALLBACK_ALPHA = 0.1;
/** Where the average that stands in for a forecast takes over from the latest sample. */
const FALLBACK_AHEAD_SECONDS = 0.001;

/**
 * The default analyzer. It passes forecast levels on as expected demand and its spread, and takes as the profile
 * the resource expected to be busiest, or `idle` if none is busy. A moving average stands in for a missing level.
 */
export class LevelAnalyzer implements Analyzer {
  readonly #busy: Amounts;
  readonly #keep: number;
  readonly #smoother = new Smoother(FALLBACK_ALPHA);
  #profile: Profile | undefined;

  constructor(options: LevelOptions = {}) {
    const { busy, hysteresis = 0.25 } = checkObject('options', options);
    this.#busy = checkBusy(busy);
    this.#keep = 1 - checkFraction('hysteresis', hysteresis);
  }

  update(sample: Sample, forecasts: readonly Forecast[]): Outlook {
    const outlook = presentOf(sample);
    this.#smoother.add(outlook.demand);
    const moments = new Map<number, Required<DemandAhead>>();
    const momentAt = (aheadSeconds: number): Required<DemandAhead> =>
      moments.get(aheadSeconds) ??
      moments.set(aheadSeconds, { aheadSeconds, demand: {}, spread: {} }).get(aheadSeconds)!;

    const levels: Amounts = {};
    for (const resource of RESOURCES) {
      if (outlook.demand[resource] === undefined) continue;
      let [total, weights] = [0, 0];
      for (const { resource: subject, level, aheadSeconds, horizon } of forecasts) {
        if (subject !== resource || !level || !(aheadSeconds > 0)) continue;
        const { low, median, high } = level;
        const { demand, spread } = momentAt(aheadSeconds);
        demand[resource] = Math.max(0, median + OUTER_WEIGHT * (low + high - 2 * median));
        spread[resource] = (high - low) / DECILE_RANGE;
        // The profile goes by medians, since the mere chance of a burst does not make a resource busy.
        total += median / Math.sqrt(horizon);
        weights += 1 / Math.sqrt(horizon);
      }
      levels[resource] = weights > 0 ? total / weights : this.#smoother.means[resource];
      if (weights > 0) continue;
      const { demand, spread } = momentAt(FALLBACK_AHEAD_SECONDS);
      demand[resource] = levels[resource];
      spread[resource] = this.#smoother.deviation(resource);
    }
    outlook.ahead = [...moments.values()].sort((one, other) => one.aheadSeconds - other.aheadSeconds);
    outlook.profile = this.#elect(levels);
    return outlook;
  }

  #elect(levels: Amounts): Profile | undefined {
    const top = busiest(levels, this.#busy);
    if (!top) return undefined;
    const held = this.#profile;
    if (held && held !== 'idle') {
      const level = levels[held];
      // A resource that went unmeasured has not been seen to fall.
      if (level === undefined) return top.ratio >= 1 ? (this.#profile = top.resource) : held;
      if (level > 0 && level / this.#busy[held]! >= this.#keep * Math.max(1, top.ratio)) return held;
    }
    return (this.#profile = top.ratio >= 1 ? top.resource : 'idle');
  }
}

import { checkFraction } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { type Resource, RESOURCES, type Sample } from '../../core/sample.js';
import type { Amounts, DemandAhead, Outlook, Profile } from '../demand.js';
import { type Moments, RECENT_ALPHA, Smoother } from '../../forecast/usage/applications/moving-average.js';
import type { Forecast } from '../../forecast/usage/forecast.js';
import { type Analyzer, busiest, checkBusy, presentOf } from './analyzer.js';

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
/** The long run is about the last 150 samples. */
const LONG_RUN_ALPHA = 0.007;
/** When a forecast is weighed against the long-run mean, this share of its variance counts. */
const FORECAST_VARIANCE_SHARE = 0.5;
/** The long-run mean gets at most this weight, so that a change can be forecast for a workload that has been steady. */
const MOST_PULL = 0.5;
/** Deciles miss rare bursts, so the long run supplies this share of the variance. */
const LONG_RUN_SHARE = 0.25;
/** No demand is known better than to this share of its peak, which makes the scheduler leave some headroom. */
const PEAK_SHARE = 0.3;
/** Where the average that stands in for a forecast takes over from the latest sample. */
const FALLBACK_AHEAD_SECONDS = 0.001;

/**
 * The default analyzer. It passes forecast levels on as expected demand and its spread, and takes as the profile
 * the resource expected to be busiest, or `idle` if none is busy. A moving average stands in for a missing level.
 */
export class LevelAnalyzer implements Analyzer {
  readonly #busy: Amounts;
  readonly #keep: number;
  readonly #recent = new Smoother(RECENT_ALPHA);
  readonly #longRun = new Smoother(LONG_RUN_ALPHA);
  #profile: Profile | undefined;

  constructor(options: LevelOptions = {}) {
    const { busy, hysteresis = 0.25 } = checkOptions('LevelAnalyzer', options, ['busy', 'hysteresis']);
    this.#busy = checkBusy(busy);
    this.#keep = 1 - checkFraction('hysteresis', hysteresis);
  }

  update(sample: Sample, forecasts: readonly Forecast[]): Outlook {
    const outlook = presentOf(sample);
    this.#recent.add(outlook.demand);
    this.#longRun.add(outlook.demand);
    const moments: Required<DemandAhead>[] = [];
    const levels: Amounts = {};
    for (const resource of RESOURCES) {
      if (outlook.demand[resource] === undefined) continue;
      let total = 0;
      let weights = 0;
      for (const { resource: subject, level, aheadSeconds, horizon } of forecasts) {
        if (subject !== resource || !level || !(aheadSeconds > 0)) continue;
        const { low, median, high } = level;
        const mean = Math.max(0, median + OUTER_WEIGHT * (low + high - 2 * median));
        this.#expect(momentAt(moments, aheadSeconds), resource, {
          mean,
          variance: ((high - low) / DECILE_RANGE) ** 2,
        });
        // The profile goes by medians, since the mere chance of a burst does not make a resource busy.
        total += median / Math.sqrt(horizon);
        weights += 1 / Math.sqrt(horizon);
      }
      const recent = this.#recent.of(resource);
      levels[resource] = weights > 0 ? total / weights : recent.mean;
      if (weights === 0) this.#expect(momentAt(moments, FALLBACK_AHEAD_SECONDS), resource, recent);
    }
    outlook.ahead = moments;
    outlook.profile = this.#elect(levels);
    return outlook;
  }

  /** Shrinks a forecast towards the long-run mean, the more the wider it is, so that its noise is not acted on. */
  #expect({ demand, spread }: Required<DemandAhead>, resource: Resource, forecast: Moments): void {
    const longRun = this.#longRun.of(resource);
    const error = FORECAST_VARIANCE_SHARE * forecast.variance;
    const pull = error > 0 ? Math.min(MOST_PULL, error / (error + longRun.variance)) : 0;
    const mean = forecast.mean + pull * (longRun.mean - forecast.mean);
    const variance = forecast.variance + LONG_RUN_SHARE * (longRun.variance - forecast.variance);
    demand[resource] = mean;
    spread[resource] = Math.sqrt(variance + (PEAK_SHARE * Math.max(mean, longRun.peak)) ** 2);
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

/** The moment at `aheadSeconds`, added in its place if it is new. */
function momentAt(moments: Required<DemandAhead>[], aheadSeconds: number): Required<DemandAhead> {
  let place = 0;
  while (place < moments.length && moments[place]!.aheadSeconds < aheadSeconds) place++;
  if (moments[place]?.aheadSeconds !== aheadSeconds)
    moments.splice(place, 0, { aheadSeconds, demand: {}, spread: {} });
  return moments[place]!;
}

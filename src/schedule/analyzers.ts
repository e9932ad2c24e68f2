import { checkFraction, checkPositive, invalid } from '../core/checks.js';
import { checkOptions, readOptions } from '../core/options.js';
import { type Resource, RESOURCES, type Sample } from '../core/sample.js';
import { list, optional } from '../core/shapes.js';
import { sum } from '../core/statistics.js';
import { type Moments, RECENT_ALPHA, Smoother } from '../forecast/usage/applications/moving-average.js';
import type { Forecast } from '../forecast/usage/forecast.js';
import type { Amounts, DemandAhead, Outlook, Profile } from './demand.js';
import { checkAmounts, checkCapacity, demandOf, isEmpty } from './demand.js';

/** Turns one workload's samples and forecasts into outlooks. It has state, so each workload needs its own. */
export interface Analyzer {
  /** `sample` is as collected; `forecasts` are of its demand, and empty without a predictor. */
  update(sample: Sample, forecasts: readonly Forecast[]): Outlook;
}

/** A quarter of a core, and 5 MB/s. Memory is held whether or not it is worked on, so it is never a profile unasked. */
const BUSY: Amounts = { cpu: 0.25, io: 5e6 };

function checkBusy(busy: Amounts = {}): Amounts {
  return { ...BUSY, ...checkCapacity('busy', busy) };
}

/** What a sample alone says. */
function presentOf(sample: Sample): Outlook {
  const wanted = demandOf(sample);
  const demand = checkAmounts('the sample', wanted);
  const floors = (['cpu', 'io'] as const).filter(
    (resource) => demand[resource] !== undefined && (resource === 'io' || sample.waiting === undefined),
  );
  return { time: wanted.time, demand, floors };
}

/** The resource whose level is the highest multiple of its busy level; undefined if none has both. */
function busiest(levels: Amounts, busy: Amounts): { resource: Resource; ratio: number } | undefined {
  let best: { resource: Resource; ratio: number } | undefined;
  for (const resource of RESOURCES) {
    const level = levels[resource];
    const threshold = busy[resource];
    if (level === undefined || threshold === undefined) continue;
    if (!best || level / threshold > best.ratio) best = { resource, ratio: level / threshold };
  }
  return best;
}

/** Settings of a {@link MovingAverageAnalyzer}. */
export interface MovingAverageOptions {
  /** The weight of the newest sample, above 0 and at most 1. Default 0.3. */
  alpha?: number;
  /** The demand from which a resource can be the profile. Default 0.25 cores and 5 MB/s, and none for memory. */
  busy?: Amounts;
}

/** The reactive monitor of Oliveira et al.: an exponential moving average against thresholds. It ignores forecasts. */
export class MovingAverageAnalyzer implements Analyzer {
  readonly #smoother: Smoother;
  readonly #busy: Amounts;

  constructor(options: MovingAverageOptions = {}) {
    const { alpha = 0.3, busy } = checkOptions('MovingAverageAnalyzer', options, ['alpha', 'busy']);
    this.#smoother = new Smoother(checkFraction('alpha', checkPositive('alpha', alpha)));
    this.#busy = checkBusy(busy);
  }

  update(sample: Sample): Outlook {
    const outlook = presentOf(sample);
    const { demand } = outlook;
    this.#smoother.add(demand);
    for (const resource of RESOURCES) {
      if (demand[resource] !== undefined) demand[resource] = this.#smoother.of(resource).mean;
    }
    const top = busiest(demand, this.#busy);
    if (top) outlook.profile = top.ratio >= 1 ? top.resource : 'idle';
    return outlook;
  }
}

/** Settings of a {@link VoteAnalyzer}. */
export interface VoteOptions {
  /** One for each horizon, nearest first. Default for n horizons: n, n − 1, … 1. */
  weights?: readonly number[];
}

/**
 * The published analyzer of Santos et al.: a resource becomes the profile when the horizons that say "rises" hold
 * more than half the weight. As published, it can elect an idle resource, and flips when two pass the vote.
 */
export class VoteAnalyzer implements Analyzer {
  readonly #weights: readonly number[] | undefined;
  #profile: Resource | undefined;

  constructor(options: VoteOptions = {}) {
    this.#weights = readOptions('VoteAnalyzer', options, { weights: optional(list(checkPositive)) }).weights;
  }

  update(sample: Sample, forecasts: readonly Forecast[]): Outlook {
    const outlook = presentOf(sample);
    if (isEmpty(outlook.demand)) return outlook;
    const elected = RESOURCES.find(
      (resource) =>
        resource !== this.#profile && this.#passes(forecasts.filter((one) => one.resource === resource)),
    );
    this.#profile = elected ?? this.#profile;
    return { ...outlook, profile: this.#profile };
  }

  #passes(votes: Forecast[]): boolean {
    if (votes.length === 0) return false;
    const weights = this.#weights ?? votes.map((_, rank) => votes.length - rank);
    if (weights.length !== votes.length)
      throw invalid('weights', `one for each of ${votes.length} horizons`, weights);
    votes.sort((one, other) => one.horizon - other.horizon);
    return sum(weights.filter((_, rank) => votes[rank]!.rises)) > sum(weights) / 2;
  }
}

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
    const moments = new Map<number, Required<DemandAhead>>();
    const momentAt = (aheadSeconds: number): Required<DemandAhead> =>
      moments.get(aheadSeconds) ??
      moments.set(aheadSeconds, { aheadSeconds, demand: {}, spread: {} }).get(aheadSeconds)!;
    const levels: Amounts = {};
    for (const resource of RESOURCES) {
      if (outlook.demand[resource] === undefined) continue;
      let total = 0;
      let weights = 0;
      for (const { resource: subject, level, aheadSeconds, horizon } of forecasts) {
        if (subject !== resource || !level || !(aheadSeconds > 0)) continue;
        const { low, median, high } = level;
        const mean = Math.max(0, median + OUTER_WEIGHT * (low + high - 2 * median));
        const variance = ((high - low) / DECILE_RANGE) ** 2;
        this.#expect(momentAt(aheadSeconds), resource, { mean, variance });
        // The profile goes by medians, since the mere chance of a burst does not make a resource busy.
        total += median / Math.sqrt(horizon);
        weights += 1 / Math.sqrt(horizon);
      }
      const recent = this.#recent.of(resource);
      levels[resource] = weights > 0 ? total / weights : recent.mean;
      if (weights === 0) this.#expect(momentAt(FALLBACK_AHEAD_SECONDS), resource, recent);
    }
    outlook.ahead = [...moments.values()].sort((one, other) => one.aheadSeconds - other.aheadSeconds);
    outlook.profile = this.#elect(levels, this.#profile);
    this.#profile = outlook.profile ?? this.#profile;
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

  #elect(levels: Amounts, held: Profile | undefined): Profile | undefined {
    const top = busiest(levels, this.#busy);
    if (!top) return undefined;
    const elected = top.ratio >= 1 ? top.resource : 'idle';
    if (held === undefined || held === 'idle') return elected;
    const level = levels[held];
    // A resource that went unmeasured has not been seen to fall.
    if (level === undefined) return elected === 'idle' ? held : elected;
    const holds = level > 0 && level / this.#busy[held]! >= this.#keep * Math.max(1, top.ratio);
    return holds ? held : elected;
  }
}

import { checkFraction, checkList, checkPositive, ifGiven, invalid } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { type Resource, RESOURCES, type Sample } from '../../core/sample.js';
import { sum } from '../../core/statistics.js';
import { type Amounts, checkAmounts, demandOf, isEmpty, type Outlook } from '../demand.js';
import { Smoother } from '../../forecast/usage/applications/moving-average.js';
import type { Forecast } from '../../forecast/usage/forecast.js';

/** Turns one workload's samples and forecasts into outlooks. It has state, so each workload needs its own. */
export interface Analyzer {
  /** `sample` is as collected; `forecasts` are of its demand, and empty without a predictor. */
  update(sample: Sample, forecasts: readonly Forecast[]): Outlook;
}

/** A quarter of a core, and 5 MB/s. Memory is held whether or not it is worked on, so it is never a profile unasked. */
const BUSY: Amounts = { cpu: 0.25, io: 5e6 };

export function checkBusy(busy: Amounts = {}): Amounts {
  return { ...BUSY, ...checkAmounts('busy', busy, checkPositive) };
}

/** What a sample alone says. */
export function presentOf(sample: Sample): Outlook {
  const wanted = demandOf(sample);
  const demand = checkAmounts('the sample', wanted);
  const floors = (['cpu', 'io'] as const).filter(
    (resource) => demand[resource] !== undefined && (resource === 'io' || sample.waiting === undefined),
  );
  return { time: wanted.time, demand, floors };
}

/** The resource whose level is the highest multiple of its busy level; undefined if none has both. */
export function busiest(levels: Amounts, busy: Amounts): { resource: Resource; ratio: number } | undefined {
  let best: { resource: Resource; ratio: number } | undefined;
  for (const resource of RESOURCES) {
    const [level, threshold] = [levels[resource], busy[resource]];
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
    this.#weights = ifGiven(checkOptions('VoteAnalyzer', options, ['weights']).weights, (weights) =>
      checkList('weights', weights).map((weight) => checkPositive('a weight', weight)),
    );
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

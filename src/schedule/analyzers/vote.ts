import { checkList, checkObject, checkPositive, ifGiven, invalid } from '../../core/checks.js';
import type { Forecast } from '../../forecast/usage/forecast.js';
import { type Resource, RESOURCES, type Sample } from '../../core/sample.js';
import { sum } from '../../core/statistics.js';
import { isEmpty, type Outlook } from '../demand.js';
import { type Analyzer, presentOf } from './analyzer.js';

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
    this.#weights = ifGiven(checkObject('options', options).weights, (weights) =>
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

import { checkFraction, checkObject, checkPositive } from '../../core/checks.js';
import { RESOURCES, type Sample } from '../../core/sample.js';
import { Smoother } from '../../forecast/usage/applications/smoother.js';
import type { Amounts, Outlook } from '../demand.js';
import { type Analyzer, busiest, checkBusy, presentOf } from './analyzer.js';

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
    const { alpha = 0.3, busy } = checkObject('options', options);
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

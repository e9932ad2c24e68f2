import { median } from '../../core/statistics.js';
import { Smoother } from '../../forecast/usage/applications/smoother.js';
import type { Forecast } from '../../forecast/usage/forecast.js';

/** Errors are averaged, and the usual value is taken, over about this many steps. */
const MEMORY_STEPS = 100;
/** Forecasts must have at most this share of the error of the better simple rule. */
const MOST_ERROR_SHARE = 0.7;

/**
 * Scores CPU forecasts as they fall due, against two simple rules: "it stays as it is" and "it returns to its median".
 * Load that comes and goes at random cannot be foreseen, and acting on a model's attempts only adds moves.
 */
export class Skill {
  /** Newest first. */
  readonly #recent: { value: number; usual: number; forecasts: readonly Forecast[] }[] = [];
  readonly #values: number[] = [];
  readonly #error = new Smoother(1 / MEMORY_STEPS);
  readonly #persistenceError = new Smoother(1 / MEMORY_STEPS);
  readonly #medianError = new Smoother(1 / MEMORY_STEPS);

  get beatsSimpleRules(): boolean {
    return [this.#persistenceError, this.#medianError].every(
      (rule) => this.#error.of('cpu').mean < MOST_ERROR_SHARE * rule.of('cpu').mean,
    );
  }

  /** Takes a step's value, and the forecasts that were made from it. */
  add(value: number, forecasts: readonly Forecast[]): void {
    let [error, persistenceError, medianError] = [0, 0, 0];
    for (const { horizon } of forecasts) {
      const then = this.#recent[horizon - 1];
      const level = then?.forecasts.find((each) => each.horizon === horizon)?.level;
      if (!then || !level) continue;
      error += Math.abs(value - level.median);
      persistenceError += Math.abs(value - then.value);
      medianError += Math.abs(value - then.usual);
    }
    this.#error.add({ cpu: error });
    this.#persistenceError.add({ cpu: persistenceError });
    this.#medianError.add({ cpu: medianError });
    if (this.#values.push(value) > MEMORY_STEPS) this.#values.shift();
    this.#recent.unshift({ value, usual: median(this.#values), forecasts });
    this.#recent.splice(forecasts.at(-1)?.horizon ?? 0);
  }
}

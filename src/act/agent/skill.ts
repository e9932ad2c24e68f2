import { Smoother } from '../../horizon/applications/smoother.js';
import type { Forecast } from '../../horizon/forecast.js';

/** Errors are averaged over about the last hundred steps. */
const ERROR_ALPHA = 0.01;
/** Forecasts must have at most this share of the error of "it stays as it is". */
const MOST_ERROR_SHARE = 0.7;

/**
 * Scores CPU forecasts as they fall due, against persistence. Load that comes and goes at random cannot be foreseen,
 * and acting on a model's attempts only adds moves.
 */
export class Skill {
  /** Newest first. */
  readonly #recent: { value: number; forecasts: readonly Forecast[] }[] = [];
  readonly #error = new Smoother(ERROR_ALPHA);
  readonly #persistenceError = new Smoother(ERROR_ALPHA);

  get beatsPersistence(): boolean {
    return this.#error.of('cpu').mean < MOST_ERROR_SHARE * this.#persistenceError.of('cpu').mean;
  }

  /** Takes a step's value, and the forecasts that were made from it. */
  add(value: number, forecasts: readonly Forecast[]): void {
    let [error, persistenceError] = [0, 0];
    for (const { horizon } of forecasts) {
      const then = this.#recent[horizon - 1];
      const level = then?.forecasts.find((each) => each.horizon === horizon)?.level;
      if (!then || !level) continue;
      error += Math.abs(value - level.median);
      persistenceError += Math.abs(value - then.value);
    }
    this.#error.add({ cpu: error });
    this.#persistenceError.add({ cpu: persistenceError });
    this.#recent.unshift({ value, forecasts });
    this.#recent.splice(forecasts.at(-1)?.horizon ?? 0);
  }
}

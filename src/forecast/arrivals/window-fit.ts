import { clamp, dot, mean, sum } from '../../core/statistics.js';
import { type Derivatives, fitRidge } from '../ridge.js';
import { ErrorPool, type PastError } from './error-pool.js';
import { type Seasons, type Situation, situationOf, type Window } from './features.js';
import { originsOf, type WindowShape } from './origins.js';

/** The prior of a weight has a standard deviation of about 0.2. */
const PENALTY = 20;
const FIT_STEPS = 3;
/** Errors below this share of the mean error are squared, and larger ones count by their size. */
const HUBER_THRESHOLD = 0.3;
/** In scales. It keeps a perfect fit from dividing by zero. */
const LEAST_MEAN_ERROR = 1e-3;
/** About how many of the weights are free, once the penalty has had its effect. */
const FREE_WEIGHTS = 8;
const MOST_WIDENING = 2;
/** A forecast takes its range from at least this many past ones, or from all that were within a factor of two. */
const POOL_SIZE = 200;
const SMALLEST_POOL = 3;
/** Stops are alike if their ages are within this factor. */
const LIKE_AGES = 32;
/** Besides the stops that were seen, this many are imagined that go on for about as long again as they have lasted. */
const IMAGINED_STOPS = 20;

/** A forecast of the mean count of some steps, and the size of error to expect of it. */
interface Judged {
  centre: number;
  scale: number;
  busyness: number;
  /** See {@link Situation.stopped}. */
  stopped: number;
}

/** The weights of the features, and their errors, for windows of one shape. */
export class WindowFit {
  readonly #seasons: Seasons;
  readonly #shape: WindowShape;
  readonly #weights: number[];
  readonly #past: (PastError & Judged)[];
  /** By busyness while the flow runs, and by age while it is stopped. */
  readonly #pools = { running: new Map<number, ErrorPool>(), stopped: new Map<number, ErrorPool>() };

  constructor(seasons: Seasons, shape: WindowShape) {
    const { lead, width } = shape;
    [this.#seasons, this.#shape] = [seasons, shape];
    const examples = originsOf(seasons, shape).map((origin) =>
      situationOf(seasons, { origin, from: origin + lead, to: origin + lead + width }, width),
    );
    const running = examples.filter(({ stopped }) => stopped === 0);
    this.#weights = running.length > 0 ? weightsFor(running, shape) : [];
    this.#past = examples.map((example) => {
      const { centre, scale, busyness, stopped } = this.#judge(example);
      return { centre, scale, busyness, stopped, error: example.count - centre };
    });
  }

  /** The window's mean count is `centre`, plus an error drawn from `errors` at `scale`. */
  forecast(window: Window): { centre: number; scale: number; errors: ErrorPool } {
    const situation = situationOf(this.#seasons, window, this.#shape.width);
    const { centre, scale, busyness, stopped } = this.#judge(situation);
    const pools = stopped ? this.#pools.stopped : this.#pools.running;
    const key = stopped ? 2 ** Math.round(Math.log2(stopped)) : Math.round(2 * busyness) / 2;
    if (!pools.has(key)) pools.set(key, stopped ? this.#poolOfStops(key) : this.#poolAround(key));
    return { centre, scale, errors: pools.get(key)! };
  }

  /** A flow that has stopped is forecast to stay so, and what it would bring is the size of the error if it does not. */
  #judge(situation: Situation): Judged {
    const { forecasts, base, scale, stopped } = situation;
    const estimate = base + dot(this.#weights, forecasts) - base * sum(this.#weights);
    const centre = clamp(estimate, 0, 2 * forecasts.reduce((most, each) => Math.max(most, each)));
    if (stopped) return { centre: 0, scale: Math.max(centre, scale), busyness: 0, stopped };
    return { centre, scale, busyness: this.#busyness(centre, situation), stopped };
  }

  /**
   * How many doublings a forecast is above the usual count. The bursts of a cycle and the calm between them err
   * differently. Without a cycle a burst may come at any time, so all errors are pooled.
   */
  #busyness(centre: number, { usual, nearby, forecasts, base }: Situation): number {
    if (this.#seasons.periods.length === 0) return 0;
    const floor = usual / 4 + 1 / this.#shape.width;
    // The last step's excess over the latest ones tells a clump from the calm.
    const expected = Math.max(centre, nearby / 2 - usual, forecasts[0]! - base);
    return Math.log2((expected + floor) / (usual + floor));
  }

  #poolAround(busyness: number): ErrorPool {
    const past = this.#past.filter(({ stopped }) => stopped === 0);
    const distances = past.map((one) => Math.abs(one.busyness - busyness));
    const sorted = new Float64Array(distances).sort();
    const nth = (count: number): number => sorted[Math.min(count, sorted.length) - 1] ?? 0;
    const reach = Math.max(nth(SMALLEST_POOL), clamp(nth(POOL_SIZE), 0.5, 1));
    return new ErrorPool(
      past.filter((_, index) => distances[index]! <= reach),
      Math.min(MOST_WIDENING, 1 + (FREE_WEIGHTS * Math.sqrt(this.#shape.width)) / past.length),
    );
  }

  #poolOfStops(age: number): ErrorPool {
    const ahead = this.#shape.lead + this.#shape.width / 2;
    const resumed = (IMAGINED_STOPS * ahead) / (ahead + age);
    const scale = this.#seasons.stops.flow.mean(-Infinity, this.#seasons.end) || 1;
    const imagined = Array.from({ length: IMAGINED_STOPS }, (_, index) => ({
      scale,
      error: scale * clamp(resumed - index, 0, 1),
    }));
    const seen = this.#past.filter(({ stopped }) => stopped >= age / LIKE_AGES && stopped <= age * LIKE_AGES);
    return new ErrorPool([...seen, ...imagined], 1);
  }
}

/** How far to move from the base towards each simple forecast: ridge regression with Huber's loss, on errors in scales. */
function weightsFor(examples: Situation[], { lead, width }: WindowShape): number[] {
  const column = (): Float64Array => new Float64Array(examples.length);
  const inputs = examples[0]!.forecasts.map(column);
  const [errors, slopes, curvatures] = [column(), column(), column()];
  examples.forEach(({ forecasts, base, scale }, row) => {
    for (let at = 0; at < inputs.length; at++) inputs[at]![row] = (forecasts[at]! - base) / scale;
  });
  const derive = (outputs: Float64Array): Derivatives => {
    examples.forEach(({ count, base, scale }, row) => {
      slopes[row] = (count - base) / scale - outputs[row]!;
      errors[row] = Math.abs(slopes[row]);
    });
    const meanError = mean(errors) + LEAST_MEAN_ERROR;
    examples.forEach(({ scale }, row) => {
      // An error of less than one job is always squared.
      const error = Math.max(errors[row]!, HUBER_THRESHOLD * meanError, 1 / width / scale);
      curvatures[row] = 1 / (meanError * error);
      slopes[row]! *= curvatures[row];
    });
    return { slopes, curvatures };
  };
  // Windows that overlap are less evidence than their number.
  return fitRidge(inputs, derive, PENALTY * Math.sqrt(width * (width + lead)), FIT_STEPS);
}

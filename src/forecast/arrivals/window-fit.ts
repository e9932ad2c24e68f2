import { clamp } from '../../core/statistics.js';
import { ErrorPool, type PastError } from './error-pool.js';
import { featureCount, type Seasons } from './features.js';
import { originsOf, type WindowShape } from './origins.js';
import { estimate, fitWeights } from './robust-ridge.js';
import { type Situation, situationOf } from './situation.js';

/** A forecast of the mean count of some steps: `centre` plus an error drawn from `errors` at `scale`. */
export interface WindowForecast {
  centre: number;
  scale: number;
  errors: ErrorPool;
}

/** The prior of a weight has a standard deviation of about 0.2. */
const PENALTY = 20;
/** About how many of the weights are free, once the penalty has had its effect. */
const FREE_WEIGHTS = 8;
const MOST_WIDENING = 2;
/** A forecast takes its range from at least this many past ones, or from all that were within a factor of two. */
const POOL_SIZE = 200;
const SMALLEST_POOL = 3;

/** The weights of the features, and their errors, for windows of one shape. */
export class WindowFit {
  readonly #seasons: Seasons;
  readonly #width: number;
  readonly #weights: Float64Array;
  readonly #past: (PastError & { busyness: number })[];
  readonly #pools = new Map<number, ErrorPool>();

  /** Learns from the steps before `end`. The steps in `peaks` are among the examples however old they are. */
  constructor(seasons: Seasons, end: number, shape: WindowShape, peaks: number[]) {
    const { lead, width } = shape;
    [this.#seasons, this.#width] = [seasons, width];
    const examples = originsOf(seasons, end, shape, peaks).map((origin) => {
      const from = origin + lead;
      const example = situationOf(seasons, origin, from, from + width, width);
      example.target = seasons.history.mean(from, from + width);
      return example;
    });
    // Windows that overlap are less evidence than their number.
    const overlap = Math.sqrt(width * (width + lead));
    this.#weights = fitWeights(examples, featureCount(seasons), PENALTY * overlap, 1 / width);
    this.#past = examples.map((example) => {
      const centre = this.#centreOf(example);
      return {
        error: example.target - centre,
        scale: example.scale,
        busyness: this.#busyness(centre, example),
      };
    });
  }

  forecast(origin: number, from: number, to: number): WindowForecast {
    const situation = situationOf(this.#seasons, origin, from, to, this.#width);
    const centre = this.#centreOf(situation);
    const busyness = Math.round(2 * this.#busyness(centre, situation)) / 2;
    let errors = this.#pools.get(busyness);
    if (!errors) this.#pools.set(busyness, (errors = this.#poolAround(busyness)));
    return { centre, scale: situation.scale, errors };
  }

  #centreOf(situation: Situation): number {
    return clamp(estimate(situation, this.#weights), 0, 2 * situation.highest);
  }

  /**
   * How many doublings a forecast is above the usual count. The bursts of a cycle and the calm between them err
   * differently. Without a cycle a burst may come at any time, so all errors are pooled.
   */
  #busyness(centre: number, { usual, nearby }: Situation): number {
    if (this.#seasons.periods.length === 0) return 0;
    const floor = usual / 4 + 1 / this.#width;
    return Math.log2((Math.max(centre, nearby / 2) + floor) / (usual + floor));
  }

  #poolAround(busyness: number): ErrorPool {
    const distances = this.#past.map((past) => Math.abs(past.busyness - busyness));
    const sorted = new Float64Array(distances).sort();
    const nth = (count: number): number => sorted[Math.min(count, sorted.length) - 1] ?? 0;
    const reach = Math.max(nth(SMALLEST_POOL), clamp(nth(POOL_SIZE), 0.5, 1));
    return new ErrorPool(
      this.#past.filter((_, index) => distances[index]! <= reach),
      Math.min(MOST_WIDENING, 1 + (FREE_WEIGHTS * Math.sqrt(this.#width)) / this.#past.length),
    );
  }
}

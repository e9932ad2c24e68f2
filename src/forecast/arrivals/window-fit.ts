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
/** Stops are alike if their ages are within this factor. */
const LIKE_AGES = 32;
/** Besides the stops that were seen, this many are imagined that go on for about as long again as they have lasted. */
const IMAGINED_STOPS = 20;

/** A forecast before its errors are known. */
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
  readonly #end: number;
  readonly #shape: WindowShape;
  readonly #weights: Float64Array;
  readonly #past: (PastError & Judged)[];
  /** By busyness while the flow runs, and by age while it is stopped. */
  readonly #pools = { running: new Map<number, ErrorPool>(), stopped: new Map<number, ErrorPool>() };

  /** Learns from the steps before `end`. The steps in `peaks` are among the examples however old they are. */
  constructor(seasons: Seasons, end: number, shape: WindowShape, peaks: number[]) {
    const { lead, width } = shape;
    [this.#seasons, this.#end, this.#shape] = [seasons, end, shape];
    const examples = originsOf(seasons, end, shape, peaks).map((origin) => {
      const from = origin + lead;
      const example = situationOf(seasons, origin, from, from + width, width);
      example.target = seasons.history.mean(from, from + width);
      return example;
    });
    // Windows that overlap are less evidence than their number.
    const overlap = Math.sqrt(width * (width + lead));
    const running = examples.filter(({ stopped }) => stopped === 0);
    this.#weights = fitWeights(running, featureCount(seasons), PENALTY * overlap, 1 / width);
    this.#past = examples.map((example) => {
      const { centre, scale, busyness, stopped } = this.#judge(example);
      return { centre, scale, busyness, stopped, error: example.target - centre };
    });
  }

  forecast(origin: number, from: number, to: number): WindowForecast {
    const { centre, scale, busyness, stopped } = this.#judge(
      situationOf(this.#seasons, origin, from, to, this.#shape.width),
    );
    const pools = stopped ? this.#pools.stopped : this.#pools.running;
    const key = stopped ? 2 ** Math.round(Math.log2(stopped)) : Math.round(2 * busyness) / 2;
    if (!pools.has(key)) pools.set(key, stopped ? this.#poolOfStops(key) : this.#poolAround(key));
    return { centre, scale, errors: pools.get(key)! };
  }

  /** A flow that has stopped is forecast to stay so, and what it would bring is the size of the error if it does not. */
  #judge(situation: Situation): Judged {
    const centre = clamp(estimate(situation, this.#weights), 0, 2 * situation.highest);
    const { scale, stopped } = situation;
    if (stopped) return { centre: 0, scale: Math.max(centre, scale), busyness: 0, stopped };
    return { centre, scale, busyness: this.#busyness(centre, situation), stopped };
  }

  /**
   * How many doublings a forecast is above the usual count. The bursts of a cycle and the calm between them err
   * differently. Without a cycle a burst may come at any time, so all errors are pooled.
   */
  #busyness(centre: number, { usual, nearby, inputs }: Situation): number {
    if (this.#seasons.periods.length === 0) return 0;
    const floor = usual / 4 + 1 / this.#shape.width;
    // The first input, the last step's excess over the latest ones, tells a clump from the calm.
    const expected = Math.max(centre, nearby / 2, inputs[0]!);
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
    const scale = this.#seasons.stops.flow.mean(-Infinity, this.#end) || 1;
    const imagined = Array.from({ length: IMAGINED_STOPS }, (_, index) => ({
      scale,
      error: scale * clamp(resumed - index, 0, 1),
    }));
    const seen = this.#past.filter(({ stopped }) => stopped >= age / LIKE_AGES && stopped <= age * LIKE_AGES);
    return new ErrorPool([...seen, ...imagined], 1);
  }
}

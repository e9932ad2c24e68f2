import { clamp, dot, mean, sum } from '../../core/statistics.js';
import { type Derivatives, fitRidge } from '../ridge.js';
import { type ErrorPool, type PastError, poolOf } from './error-pool.js';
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

/** A forecast of the mean count of some steps. Its error is NaN while they have not passed. */
interface Judged extends PastError, Pick<Situation, 'stopped'> {
  centre: number;
  busyness: number;
}

/** A window's mean count is `centre`, plus an error drawn from `errors` at `scale`. */
export type WindowFit = (window: Window) => { centre: number; scale: number; errors: ErrorPool };

/** Learns the weights of the features, and their errors, for windows of one shape. */
export function fitWindows(seasons: Seasons, shape: WindowShape): WindowFit {
  const { lead, width } = shape;
  const examples = originsOf(seasons, shape).map((origin) =>
    situationOf(seasons, { origin, from: origin + lead, to: origin + lead + width }, width),
  );
  const running = examples.filter(({ stopped }) => stopped === 0);
  const weights = running.length > 0 ? weightsFor(running, shape) : [];
  /** A flow that has stopped is forecast to stay so, and what it would bring is the size of the error if it does not. */
  const judge = (situation: Situation): Judged => {
    const { forecasts, base, scale, stopped, count } = situation;
    const estimate = base + dot(weights, forecasts) - base * sum(weights);
    const centre = clamp(estimate, 0, 2 * forecasts.reduce((most, each) => Math.max(most, each)));
    if (stopped) return { centre: 0, scale: Math.max(centre, scale), busyness: 0, stopped, error: count };
    // Without a cycle a burst may come at any time, so all errors are pooled.
    const busyness = seasons.periods.length > 0 ? busynessOf(centre, situation, width) : 0;
    return { centre, scale, busyness, stopped, error: count - centre };
  };
  const past = examples.map(judge);
  // By busyness while the flow runs, and by age while it is stopped.
  const runningPools = new Map<number, ErrorPool>();
  const stoppedPools = new Map<number, ErrorPool>();
  return (window) => {
    const { centre, scale, busyness, stopped } = judge(situationOf(seasons, window, width));
    const pools = stopped ? stoppedPools : runningPools;
    const key = stopped ? 2 ** Math.round(Math.log2(stopped)) : Math.round(2 * busyness) / 2;
    if (!pools.has(key))
      pools.set(key, stopped ? poolOfStops(key, past, shape, seasons) : poolAround(key, past, shape));
    return { centre, scale, errors: pools.get(key)! };
  };
}

/** How many doublings a forecast is above the usual count. The bursts of a cycle and the calm between them err differently. */
function busynessOf(centre: number, { usual, nearby, forecasts, base }: Situation, width: number): number {
  const floor = usual / 4 + 1 / width;
  // The last step's excess over the latest ones tells a clump from the calm.
  const expected = Math.max(centre, nearby / 2 - usual, forecasts[0]! - base);
  return Math.log2((expected + floor) / (usual + floor));
}

function poolAround(busyness: number, past: Judged[], { width }: WindowShape): ErrorPool {
  const running = past.filter(({ stopped }) => stopped === 0);
  const distances = running.map((one) => Math.abs(one.busyness - busyness));
  const sorted = new Float64Array(distances).sort();
  const nth = (count: number): number => sorted[Math.min(count, sorted.length) - 1] ?? 0;
  const reach = Math.max(nth(SMALLEST_POOL), clamp(nth(POOL_SIZE), 0.5, 1));
  const near = running.filter((_, index) => distances[index]! <= reach);
  return poolOf(near, Math.min(MOST_WIDENING, 1 + (FREE_WEIGHTS * Math.sqrt(width)) / running.length));
}

function poolOfStops(age: number, past: Judged[], shape: WindowShape, { stops, end }: Seasons): ErrorPool {
  const ahead = shape.lead + shape.width / 2;
  const resumed = (IMAGINED_STOPS * ahead) / (ahead + age);
  const scale = stops.flow.mean(-Infinity, end) || 1;
  const imagined = Array.from({ length: IMAGINED_STOPS }, (_, index) => ({
    scale,
    error: scale * clamp(resumed - index, 0, 1),
  }));
  const seen = past.filter(({ stopped }) => stopped >= age / LIKE_AGES && stopped <= age * LIKE_AGES);
  return poolOf([...seen, ...imagined], 1);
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

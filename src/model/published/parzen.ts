import type { Random } from '../../core/random.js';
import { clamp, mean } from '../../core/statistics.js';

/** A point of the unit cube that was tried. */
export interface Trial {
  point: number[];
  loss: number;
}

const RANDOM_TRIALS = 5;
const GOOD_SHARE = 0.25;
const CANDIDATES = 24;

/**
 * The next point to try, by the tree-structured Parzen estimator (Bergstra et al. 2011): draw candidates from a
 * density round the best trials, and take the one that is likeliest there compared with round the others.
 */
export function suggest(trials: readonly Trial[], dimensions: number, random: Random): number[] {
  const uniform = (): number[] => Array.from({ length: dimensions }, () => random.next());
  if (trials.length < RANDOM_TRIALS) return uniform();
  const points = trials.toSorted((a, b) => a.loss - b.loss).map(({ point }) => point);
  const good = points.splice(0, Math.ceil(GOOD_SHARE * trials.length));
  let best: Trial | undefined;
  for (let candidate = 0; candidate < CANDIDATES; candidate++) {
    // One draw in (good + 1) comes from the uniform prior, which keeps the search exploring.
    const point =
      good[random.below(good.length + 1)]?.map((value) =>
        reflect(value + bandwidth(good) * random.normal()),
      ) ?? uniform();
    const loss = logDensity(points, point) - logDensity(good, point);
    if (!best || loss < best.loss) best = { point, loss };
  }
  return best!.point;
}

function bandwidth(points: number[][]): number {
  return 0.2 * points.length ** -0.3;
}

/** Folds a value back into the unit interval, so that draws do not pile up on its ends. */
function reflect(value: number): number {
  return clamp(1 - Math.abs(1 - Math.abs(value)), 0, 1);
}

/** Of a mixture of a Gaussian at each point and the uniform prior, each dimension on its own. */
function logDensity(points: number[][], at: number[]): number {
  const width = bandwidth(points);
  return at.reduce((total, value, dimension) => {
    const kernels = points.map(
      (point) =>
        Math.exp(-0.5 * ((value - point[dimension]!) / width) ** 2) / (width * Math.sqrt(2 * Math.PI)),
    );
    return total + Math.log(mean([...kernels, 1]));
  }, 0);
}

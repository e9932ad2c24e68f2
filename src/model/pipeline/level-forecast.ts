// Forecasts how slow a job's steps will be, all together, in the next execution. It averages Gaussian processes over
// the earlier executions, each weighted by its marginal likelihood, since a few executions cannot tell which of them
// is right: whether the level follows the input's size, the number of steps, the passing of time, or none.
import { sum } from '../../core/statistics.js';

/** What is known of an execution before it runs. */
export interface Setting {
  logSteps: number;
  /** The mean over its steps. */
  logSize?: number;
}

export interface PastLevel extends Setting {
  /** In log seconds. */
  level: number;
  /** Of `level`, from the scatter of its steps. */
  variance: number;
}

export interface Normal {
  mean: number;
  deviation: number;
  weight: number;
}

/** Pairs of a value and its prior weight. */
type Prior = [value: number, weight: number][];

/** Standard deviations in log time, but for `exponent`, the power of the size that time is proportional to. */
const PRIORS = {
  noise: [
    [0.03, 1],
    [0.1, 2],
    [0.3, 2],
    [0.8, 1],
  ],
  bySteps: [
    [0.05, 3],
    [0.4, 2],
    [1.5, 1],
  ],
  bySize: [
    [0, 2],
    [0.8, 1],
  ],
  driftPerExecution: [
    [0, 2],
    [0.15, 1],
  ],
  exponent: [
    [0, 2],
    [0.5, 1],
    [1, 3],
  ],
} satisfies Record<string, Prior>;

type Hypothesis = Record<keyof typeof PRIORS | 'weight', number>;

const HYPOTHESES = Object.entries(PRIORS).reduce(
  (all, [name, prior]) =>
    all.flatMap((each) =>
      prior.map(([value, weight]) => ({ ...each, [name]: value, weight: each.weight * weight })),
    ),
  [{ weight: 1 }],
) as Hypothesis[];

/** The prior variance of the level itself, which is as good as flat. */
const UNKNOWN_LEVEL = 100;
const LEAST_WEIGHT = 1e-4;

/** The next level, as a mixture of normal distributions. `past` is oldest first and not empty. */
export function forecastLevel(past: PastLevel[], next: Setting): Normal[] {
  const points: Setting[] = [...past, next];
  const sized = points.flatMap(({ logSize }) => logSize ?? []);
  const sizes = points.map(({ logSize }) => logSize ?? sized.at(-1) ?? 0);
  // Exponential kernels: settings that differ by a factor of e share about a third of their effect.
  const likeness = (values: number[]): number[][] =>
    values.map((one) => values.map((other) => Math.exp(-Math.abs(one - other))));
  const [likeSteps, likeSize] = [likeness(points.map(({ logSteps }) => logSteps)), likeness(sizes)];
  const origin = past.at(-1)!.level;

  const fits = HYPOTHESES.map(({ noise, bySteps, bySize, driftPerExecution, exponent, weight }) => {
    const covariance = (row: number, column: number): number =>
      UNKNOWN_LEVEL +
      bySteps ** 2 * likeSteps[row]![column]! +
      bySize ** 2 * likeSize[row]![column]! +
      driftPerExecution ** 2 * column +
      (row === column ? noise ** 2 + (past[row]?.variance ?? 0) : 0);
    const values = past.map(
      ({ level }, index) => level - origin - exponent * (sizes[index]! - sizes.at(-1)!),
    );
    const { mean, deviation, logLikelihood } = predictLast(values, covariance);
    return { mean: origin + mean, deviation, logWeight: Math.log(weight) + logLikelihood };
  });
  const best = Math.max(...fits.map(({ logWeight }) => logWeight));
  const kept = fits
    .map(({ logWeight, ...normal }) => ({ ...normal, weight: Math.exp(logWeight - best) }))
    .filter(({ weight }) => weight > LEAST_WEIGHT);
  const total = sum(kept.map(({ weight }) => weight));
  return kept.map((normal) => ({ ...normal, weight: normal.weight / total }));
}

/** Conditions a zero-mean Gaussian vector on all but its last entry, by Cholesky's method. O(n³). */
function predictLast(
  values: number[],
  covariance: (row: number, column: number) => number,
): { mean: number; deviation: number; logLikelihood: number } {
  const size = values.length + 1;
  const factor = new Float64Array(size * size);
  const innovations: number[] = [];
  for (let row = 0, logLikelihood = 0; ; row++) {
    let mean = 0;
    for (let column = 0; column <= row; column++) {
      let rest = covariance(row, column);
      for (let inner = 0; inner < column; inner++)
        rest -= factor[row * size + inner]! * factor[column * size + inner]!;
      factor[row * size + column] = column === row ? Math.sqrt(rest) : rest / factor[column * size + column]!;
      if (column < row) mean += factor[row * size + column]! * innovations[column]!;
    }
    const deviation = factor[row * size + row]!;
    if (row === values.length) return { mean, deviation, logLikelihood };
    innovations.push((values[row]! - mean) / deviation);
    logLikelihood -= innovations[row]! ** 2 / 2 + Math.log(deviation);
  }
}

// The model of a job that has many steps in each execution. Those are no time series: they share the level of their
// execution, and scatter round it by their size, their labels and chance.
import { probabilityOf } from '../../core/distribution.js';
import type { Conditions } from '../../core/run.js';
import { clamp, mean, quantileOfSorted, sum } from '../../core/statistics.js';
import { curveOfScores, type DurationCurve, secondsBeyond } from '../duration-curve.js';
import { fitSizeEffect } from '../size-effect.js';
import type { Execution, SampledRun } from './executions.js';
import type { JobKnowledge, JobModel } from './job-model.js';
import { forecastLevel, type Normal } from './level-forecast.js';

const STEEPEST_EXPONENT = 2;
/** The scatter of steps is taken from the latest executions. */
const SCATTER_EXECUTIONS = 4;
/** Steps that run at about the same time share this much of their scatter, so they say less of the later ones. */
const NEIGHBOUR_CORRELATION = 0.4;
/** As a coefficient of variation. With less, one slow step would decide the level. */
const LEAST_SCATTER = 0.15;
/** A Weibull law's shape is close to its coefficient of variation to this power (Justus et al., 1978). */
const WEIBULL_SHAPE_POWER = -1.086;

type Described = Pick<Conditions, 'size' | 'labels'>;

/** Undefined unless this execution and an earlier one have several steps of the job. */
export function parallelModel(
  { predict, past, current }: JobKnowledge,
  steps: Conditions[],
): JobModel | undefined {
  if (steps.length < 2 || !past.some(({ runs }) => runs > 1)) return undefined;
  const labelFactor = labelFactors(predict);
  const exponent = sizeExponent(past, labelFactor);
  const scaleOf = ({ size, labels }: Described, centre: number | undefined): number =>
    labelFactor(labels) * (size && centre !== undefined ? Math.exp(exponent * (Math.log(size) - centre)) : 1);
  /** The seconds of an execution's steps, per unit of scale. A mean, since the long steps decide the end. */
  const levelOf = ({ totalSeconds, runs, sample }: Execution, centre = meanLogSize(sample)): number =>
    totalSeconds / runs / mean(sample.map((run) => scaleOf(run, centre)));
  const ratiosOf = ({ sample }: Execution): number[] => {
    const centre = meanLogSize(sample);
    const unscaled = sample.map((run) => run.seconds / scaleOf(run, centre));
    const usual = mean(unscaled);
    return unscaled.map((seconds) => seconds / usual);
  };

  const several = past.filter(({ runs }) => runs > 1).slice(-SCATTER_EXECUTIONS);
  const ratios = Float64Array.from(several.flatMap(ratiosOf)).sort();
  const scatter = mean(ratios.map((ratio) => (ratio - 1) ** 2));
  const curve = curveOfScores((score) => quantileOfSorted(ratios, probabilityOf(score)));
  const levels = past.map((execution) => ({
    logSteps: Math.log(execution.runs),
    logSize: meanLogSize(execution.sample),
    level: Math.log(levelOf(execution)),
    variance: scatter / execution.runs,
  }));
  const centre = meanLogSize(steps);
  const level = curveOfMixture(forecastLevel(levels, { logSteps: Math.log(steps.length), logSize: centre }));

  const scales = steps.map((step) => scaleOf(step, centre));
  const { runs = 0, sample = [] } = current ?? {};
  const finished = sample.map((run) => run.seconds / scaleOf(run, centre));
  return {
    level,
    loading: 0,
    steps: scales.map((scale) => ({ scale, curve })),
    likelihood(running) {
      if (runs + running.length === 0) return undefined;
      const elapsed = running.map(({ step, seconds }) => seconds / scales[step]!);
      const ofLevel = censoredLikelihood(ratios, { runs, finished, elapsed });
      return (z) => ofLevel(secondsBeyond(level, z));
    },
    pastErrors: new Map(
      past.map(({ id }, index) => [id, levels[index]!.level - exponent * (levels[index]!.logSize ?? 0)]),
    ),
  };
}

/**
 * The log likelihood of a level, if steps scatter round it like `ratios`, by a Weibull law. Running steps count as
 * censored: without them the first to finish, which are the short ones, would stand for all.
 */
function censoredLikelihood(
  ratios: Float64Array,
  { runs, finished, elapsed }: { runs: number; finished: number[]; elapsed: number[] },
): (level: number) => number {
  const deviation = Math.sqrt(mean(ratios.map((ratio) => (ratio - 1) ** 2)));
  const shape = Math.max(deviation, LEAST_SCATTER) ** WEIBULL_SHAPE_POWER;
  const exposures = (seconds: ArrayLike<number>): number[] => Array.from(seconds, (each) => each ** shape);
  const exposure =
    ((runs && runs * mean(exposures(finished))) + sum(exposures(elapsed))) / mean(exposures(ratios));
  // Kish's design effect.
  const weight = 1 / (1 + NEIGHBOUR_CORRELATION * (runs + elapsed.length - 1));
  return (level) => -weight * (runs * shape * Math.log(level) + exposure / level ** shape);
}

/** What the run-time model makes of each set of labels, up to a common factor. */
function labelFactors(predict: JobKnowledge['predict']): (labels: Described['labels']) => number {
  const known = new Map<string | undefined, number>();
  return (labels) => {
    const key = labels && JSON.stringify(labels);
    if (!known.has(key)) known.set(key, predict({ labels })?.quantile(0.5) ?? 1);
    return known.get(key)!;
  };
}

function meanLogSize(runs: Described[]): number | undefined {
  const logSizes = runs.flatMap(({ size }) => (size ? Math.log(size) : []));
  return logSizes.length > 0 ? mean(logSizes) : undefined;
}

/** The slope of log time on log size among the steps of one execution, round their usual size. */
function sizeExponent(
  executions: Execution[],
  labelFactor: (labels: SampledRun['labels']) => number,
): number {
  const effect = fitSizeEffect(
    executions.flatMap(({ sample }, group) =>
      sample.map(({ size, seconds, labels }) => ({
        value: Math.log(seconds / labelFactor(labels)),
        size,
        group,
      })),
    ),
  );
  return effect?.usual
    ? clamp((effect.exponent * effect.usual) / (effect.usual + effect.overhead), 0, STEEPEST_EXPONENT)
    : 0;
}

/** Inverts the distribution function of a mixture of normals in log time, by bisection. */
function curveOfMixture(mixture: Normal[]): DurationCurve {
  const below = (value: number): number =>
    sum(mixture.map(({ mean, deviation, weight }) => weight * probabilityOf((value - mean) / deviation)));
  return curveOfScores((score) => {
    const ends = mixture.map(({ mean, deviation }) => mean + score * deviation);
    let [low, high] = [Math.min(...ends), Math.max(...ends)];
    while (high - low > 0.005) {
      const middle = (low + high) / 2;
      if (below(middle) < probabilityOf(score)) low = middle;
      else high = middle;
    }
    return Math.exp((low + high) / 2);
  });
}

// The model of a job that has many steps in each execution. Those are no time series: they share the level of their
// execution, and scatter round it by their size, their labels and chance.
import type { Conditions } from '../../core/run.js';
import { clamp, mean, quantileOfSorted, sum } from '../../core/statistics.js';
import { curveOfScores, type DurationCurve, probabilityOf, scoreAt } from '../duration-curve.js';
import type { Execution, SampledRun } from './executions.js';
import type { Evidence, JobKnowledge, JobModel } from './job-model.js';
import { forecastLevel, type Normal } from './level-forecast.js';

/** The prior exponent of size within an execution, and its weight as a sum of squared log sizes. */
const PRIOR_EXPONENT = { value: 0.7, weight: 0.5 };
const STEEPEST_EXPONENT = 2;
/** The scatter of steps is taken from the latest executions. */
const SCATTER_EXECUTIONS = 4;
/** However many steps are done, the rest can differ from them by this much in log time. */
const LEAST_LEVEL_ERROR = 0.08;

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
  const evidenceAt = (seconds: number, runs: number): Evidence => {
    const error = Math.exp(Math.sqrt(scatter / runs + LEAST_LEVEL_ERROR ** 2));
    const deviation = (scoreAt(level, seconds * error) - scoreAt(level, seconds / error)) / 2;
    return { score: scoreAt(level, seconds), variance: deviation ** 2 };
  };
  return {
    level,
    loading: 0,
    steps: scales.map((scale) => ({ scale, curve })),
    evidence: current && evidenceAt(levelOf(current, centre), current.runs),
    evidenceOf: (step, seconds) => evidenceAt(seconds / scales[step]!, 1),
    pastErrors: new Map(
      past.map(({ id }, index) => [id, levels[index]!.level - exponent * (levels[index]!.logSize ?? 0)]),
    ),
  };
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

/** The slope of log time on log size among the steps of one execution, pooled over all. */
function sizeExponent(
  executions: Execution[],
  labelFactor: (labels: SampledRun['labels']) => number,
): number {
  let products = PRIOR_EXPONENT.value * PRIOR_EXPONENT.weight;
  let squares = PRIOR_EXPONENT.weight;
  for (const { sample } of executions) {
    const centre = meanLogSize(sample) ?? 0;
    for (const { size, seconds, labels } of sample) {
      const distance = size ? Math.log(size) - centre : 0;
      products += distance * Math.log(seconds / labelFactor(labels));
      squares += distance ** 2;
    }
  }
  return clamp(products / squares, 0, STEEPEST_EXPONENT);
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

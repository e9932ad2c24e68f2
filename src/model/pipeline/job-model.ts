// How long the steps of one job will take in an execution of a pipeline, and how far they err together.
import { probabilityOf } from '../../core/distribution.js';
import type { Conditions } from '../../core/run.js';
import { mean, quantileOfSorted, sum } from '../../core/statistics.js';
import { RuntimeModel } from '../default/runtime-model.js';
import { curveOf, curveOfPrediction, type DurationCurve, scoreAt, secondsBeyond } from '../duration-curve.js';
import { shifted } from '../log-quantiles.js';
import { Prediction } from '../prediction.js';
import { effectOfSize, fitSizeEffect } from '../size-effect.js';
import type { Execution } from './executions.js';

/** One of a job's steps. `elapsedSeconds` is 0 unless it is running. */
export type Step = Conditions & { done?: boolean; elapsedSeconds: number };

/**
 * How long one job's steps will take in this execution. They share a standard normal score `z`, and each has an
 * independent score `e`. A step takes scale × level(z) × curve(loading × z + √(1 − loading²) × e).
 */
export interface JobModel {
  /** Absent where it is 1. */
  level?: DurationCurve;
  loading: number;
  steps: { scale: number; curve: DurationCurve }[];
  /** The log likelihood of `z`, given its finished and running steps. Undefined if they say nothing. */
  likelihood: ((z: number) => number) | undefined;
}

/** What has been learnt of a job. */
export interface JobKnowledge {
  predict: (conditions: Conditions) => Prediction | undefined;
  /** Earlier executions, oldest first, and this one as far as it has been recorded. */
  past: Execution[];
  current?: Execution;
}

/** Of a prediction's variance, the share that several steps of one job are taken to have in common. */
const SHARED_VARIANCE = 0.5;
/** Keeps a likelihood smooth enough to integrate, and one slow step from deciding for all. */
const LEAST_SPREAD = 0.1;
/** A running step that is further out than this is stuck, and says no more of the others. */
const FURTHEST_SCORE = 4;
/** Sizes within 2 % of each other share a prediction. */
const SIZE_STEP = 0.02;
/** A step without history is taken to last between a tenth of, and ten times, a typical step. */
const UNKNOWN_FACTOR = 10;
/** The scatter of parallel steps is taken from the latest executions. */
const SCATTER_EXECUTIONS = 4;
/** A few executions that agree may share a cluster or a kind of input. This is added to one's deviation in log time. */
const UNSEEN_DEVIATION = 0.3;
/** Steps that run at about the same time share this much of their scatter, so they say less of the later ones. */
const NEIGHBOUR_CORRELATION = 0.4;

/** Undefined for a job without history. */
export function jobModel(known: JobKnowledge, steps: Step[]): JobModel | undefined {
  const predict = remembering(known.predict);
  if (known.past.some(({ runs }) => runs > 1)) return parallelModel({ ...known, predict }, steps);
  const predictions = steps.map(predict);
  const curves = new Map([...new Set(predictions)].map((each) => [each, each && curveOfPrediction(each)]));
  const any = [...curves.values()].find(Boolean);
  if (!any) return undefined;
  return modelOfCurves(steps, (step) => curves.get(predictions[step]) ?? any, known.current);
}

export function unknownModel(typicalSeconds: number, steps: Step[]): JobModel {
  const guess = { 0.05: typicalSeconds / UNKNOWN_FACTOR, 0.95: typicalSeconds * UNKNOWN_FACTOR };
  const curve = curveOfPrediction(Prediction.fromQuantiles(guess));
  return modelOfCurves(steps, () => curve);
}

function modelOfCurves(
  steps: Step[],
  curveAt: (step: number) => DurationCurve,
  current?: Execution,
): JobModel {
  const loading = steps.length === 1 ? 1 : Math.sqrt(SHARED_VARIANCE);
  const spread = Math.max(Math.sqrt(1 - loading ** 2), LEAST_SPREAD);
  const { totalScore: total = 0, predictedRuns: runs = 0 } = current ?? {};
  const reached = steps.flatMap(({ elapsedSeconds: seconds }, step) =>
    seconds ? scoreAt(curveAt(step), seconds) : [],
  );
  // A lone step's elapsed time is allowed for when its duration is drawn, and must not count twice.
  const tells = reached.length > 0 ? steps.length > 1 : runs > 0;
  return {
    loading,
    steps: steps.map((_, step) => ({ scale: 1, curve: curveAt(step) })),
    likelihood: tells ? (z) => censoredLikelihood({ runs, total, reached }, loading * z, spread) : undefined,
  };
}

/** Steps that are alike share a prediction. */
function remembering(predict: JobKnowledge['predict']): JobKnowledge['predict'] {
  const known = new Map<string, Prediction | undefined>();
  return ({ size, labels, signals, limitSeconds }) => {
    const key = JSON.stringify([
      size && Math.round(Math.log(size) / SIZE_STEP),
      labels,
      signals,
      limitSeconds,
    ]);
    if (!known.has(key)) known.set(key, predict({ size, labels, signals, limitSeconds }));
    return known.get(key);
  };
}

/**
 * For a job with many steps in each execution. Those are no time series: they share the level of their execution, and
 * scatter round it by their size, their labels and chance. The levels are one, and the default model learns it.
 */
function parallelModel({ predict, past, current }: JobKnowledge, steps: Step[]): JobModel {
  const ofLabels = ({ labels }: Conditions): number => predict({ labels })?.quantile(0.5) ?? 1;
  const ofSize = fitSizeEffect(
    past.flatMap(({ sample }, group) =>
      sample.map((run) => ({ value: Math.log(run.seconds / ofLabels(run)), size: run.size, group })),
    ),
  );
  /** Of a run, in an execution whose runs have this typical size. */
  const scaleOf = (run: Conditions, typical: number | undefined): number =>
    ofLabels(run) * Math.exp(run.size ? effectOfSize(ofSize, run.size) - effectOfSize(ofSize, typical) : 0);

  const levels = new RuntimeModel();
  // The number of steps is a quantity, as where fixed work is split. One that has been before may also name a setting.
  const withSteps = (count: number): Conditions => ({
    signals: { steps: count },
    labels: past.some(({ runs }) => runs === count) ? { steps: String(count) } : undefined,
  });
  const scatters = past.map(({ runs, totalSeconds, sample }) => {
    const size = typicalSize(sample);
    const scales = sample.map((run) => scaleOf(run, size));
    // A mean, since the long steps decide the end.
    levels.add({ seconds: totalSeconds / runs / mean(scales), size, ...withSteps(runs) });
    const unscaled = sample.map(({ seconds }, index) => seconds / scales[index]!);
    return unscaled.map((seconds) => seconds / mean(unscaled));
  });
  const latest = scatters.filter(({ length }) => length > 1).slice(-SCATTER_EXECUTIONS);
  const ratios = Float64Array.from(latest.flat()).sort();
  const curve = curveOf(1, (score) => quantileOfSorted(ratios, probabilityOf(score)));

  const size = typicalSize(steps);
  const expected = levels.predict({ size, ...withSteps(steps.length) })!;
  const level = curveOfPrediction(shifted(expected, 0, UNSEEN_DEVIATION / Math.sqrt(past.length)));
  const scales = steps.map((step) => scaleOf(step, size));
  const { runs = 0, sample = [] } = current ?? {};
  const total = runs && runs * Math.log(mean(sample.map((run) => run.seconds / scaleOf(run, size))));
  const spread = Math.max(Math.sqrt(Math.log(mean(ratios.map((ratio) => ratio ** 2)))) || 0, LEAST_SPREAD);
  const reached = steps.flatMap(({ elapsedSeconds: seconds }, step) =>
    seconds ? Math.log(seconds / scales[step]!) : [],
  );
  const seen = runs + reached.length;
  // Kish's design effect.
  const weight = 1 / (1 + NEIGHBOUR_CORRELATION * (seen - 1));
  const likelihood = (z: number): number =>
    weight * censoredLikelihood({ runs, total, reached }, Math.log(secondsBeyond(level, z)), spread);
  return {
    level,
    loading: 0,
    steps: scales.map((scale) => ({ scale, curve })),
    likelihood: seen > 0 ? likelihood : undefined,
  };
}

/**
 * The log likelihood that steps scatter normally round `centre`, given the `total` of the `runs` that finished. Those
 * still running count as censored at what they have `reached`: the first to finish, which are short, do not stand for all.
 */
export function censoredLikelihood(
  { runs, total, reached }: { runs: number; total: number; reached: number[] },
  centre: number,
  spread: number,
): number {
  const beyond = reached.map((value) => probabilityOf(Math.max((centre - value) / spread, -FURTHEST_SCORE)));
  return (total * centre - (runs * centre ** 2) / 2) / spread ** 2 + sum(beyond.map(Math.log));
}

/** The geometric mean. */
function typicalSize(runs: Conditions[]): number | undefined {
  const logSizes = runs.flatMap(({ size }) => (size ? Math.log(size) : []));
  return logSizes.length > 0 ? Math.exp(mean(logSizes)) : undefined;
}

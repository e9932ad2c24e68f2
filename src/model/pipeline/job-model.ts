import { probabilityOf } from '../../core/distribution.js';
import type { Conditions } from '../../core/run.js';
import { sum } from '../../core/statistics.js';
import { Prediction } from '../prediction.js';
import { curveOfPrediction, type DurationCurve, scoreAt } from '../duration-curve.js';
import type { Execution } from './executions.js';

/** A step that has not ended, by its place among the job's steps, and how long it has run. */
export interface RunningStep {
  step: number;
  seconds: number;
}

/**
 * How long one job's steps will take in this execution. They share a standard normal score `z`, and each has an
 * independent score `e`. A step takes scale × level(z) × curve(loading × z + √(1 − loading²) × e).
 */
export interface JobModel {
  /** Absent where it is 1. */
  level?: DurationCurve;
  loading: number;
  steps: { scale: number; curve: DurationCurve }[];
  /** The log likelihood of `z`, given its finished steps and these. Undefined if they say nothing. */
  likelihood(running: RunningStep[]): ((z: number) => number) | undefined;
  /** For each earlier execution, how much slower than expected the job was, in any one unit. */
  pastErrors: Map<string, number>;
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
/** Keeps the likelihood of a lone step's score smooth enough to integrate. */
const LEAST_SPREAD = 0.1;
/** A running step that is further out than this is stuck, and says no more of the others. */
const FURTHEST_SCORE = 4;
/** Sizes within 2 % of each other share a prediction. */
const SIZE_STEP = 0.02;
/** A step without history is taken to last between a tenth of, and ten times, a typical step. */
const UNKNOWN_FACTOR = 10;

/** From the run-time model's prediction of each step. Undefined if it has none. */
export function predictedModel(
  { predict, past, current }: JobKnowledge,
  steps: Conditions[],
): JobModel | undefined {
  const known = new Map<string, DurationCurve | undefined>();
  const curves = steps.map((step) => {
    const { size, labels, signals, limitSeconds } = step;
    const key = JSON.stringify([
      size && Math.round(Math.log(size) / SIZE_STEP),
      labels,
      signals,
      limitSeconds,
    ]);
    if (known.has(key)) return known.get(key);
    const prediction = predict(step);
    return known.set(key, prediction && curveOfPrediction(prediction)).get(key);
  });
  const any = curves.find(Boolean);
  if (!any) return undefined;
  const model = modelOfCurves(
    curves.map((curve) => curve ?? any),
    current,
  );
  for (const { id, totalScore, predictedRuns } of past)
    if (predictedRuns > 0) model.pastErrors.set(id, totalScore / predictedRuns);
  return model;
}

export function unknownModel(typicalSeconds: number, steps: number): JobModel {
  const guess = { 0.05: typicalSeconds / UNKNOWN_FACTOR, 0.95: typicalSeconds * UNKNOWN_FACTOR };
  return modelOfCurves(Array<DurationCurve>(steps).fill(curveOfPrediction(Prediction.fromQuantiles(guess))));
}

function modelOfCurves(curves: DurationCurve[], current?: Execution): JobModel {
  const loading = curves.length === 1 ? 1 : Math.sqrt(SHARED_VARIANCE);
  const spread = Math.max(Math.sqrt(1 - loading ** 2), LEAST_SPREAD);
  const { totalScore = 0, predictedRuns: runs = 0 } = current ?? {};
  return {
    loading,
    steps: curves.map((curve) => ({ scale: 1, curve })),
    likelihood(running) {
      // A lone step's elapsed time is allowed for when its duration is drawn, and must not count twice.
      if (running.length > 0 ? curves.length === 1 : runs === 0) return undefined;
      const reached = running.map(({ step, seconds }) => scoreAt(curves[step]!, seconds));
      return (z) =>
        (totalScore * loading * z - (runs * (loading * z) ** 2) / 2) / spread ** 2 +
        sum(
          reached.map((score) =>
            Math.log(probabilityOf(Math.max((loading * z - score) / spread, -FURTHEST_SCORE))),
          ),
        );
    },
    pastErrors: new Map(),
  };
}

import type { Conditions } from '../../core/run.js';
import { Prediction } from '../../runtime/prediction.js';
import { curveOfPrediction, type DurationCurve, scoreAt } from '../duration-curve.js';
import type { Execution } from './executions.js';

/** An observation of a standard normal score, with the variance of its error. */
export interface Evidence {
  score: number;
  variance: number;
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
  /** What its finished steps say of `z`. */
  evidence?: Evidence;
  /** What it would say of `z` if a step took this long. */
  evidenceOf(step: number, seconds: number): Evidence;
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
  const model = modelOfCurves(curves.map((curve) => curve ?? any));
  const meanScore = ({ totalScore, predictedRuns }: Execution): number => totalScore / predictedRuns;
  for (const execution of past)
    if (execution.predictedRuns > 0) model.pastErrors.set(execution.id, meanScore(execution));
  if (current?.predictedRuns)
    model.evidence = evidenceAt(meanScore(current), model.loading, current.predictedRuns);
  return model;
}

export function unknownModel(typicalSeconds: number, steps: number): JobModel {
  const guess = { 0.05: typicalSeconds / UNKNOWN_FACTOR, 0.95: typicalSeconds * UNKNOWN_FACTOR };
  return modelOfCurves(Array<DurationCurve>(steps).fill(curveOfPrediction(Prediction.fromQuantiles(guess))));
}

function modelOfCurves(curves: DurationCurve[]): JobModel {
  const loading = curves.length === 1 ? 1 : Math.sqrt(SHARED_VARIANCE);
  return {
    loading,
    steps: curves.map((curve) => ({ scale: 1, curve })),
    evidenceOf: (step, seconds) => evidenceAt(scoreAt(curves[step]!, seconds), loading, 1),
    pastErrors: new Map(),
  };
}

function evidenceAt(meanScore: number, loading: number, runs: number): Evidence {
  return { score: meanScore / loading, variance: (1 / loading ** 2 - 1) / runs };
}

import { type Check, checkCount, checkNonNegative, checkPositive, checkText } from '../../core/checks.js';
import { fields, list, nullable, where } from '../../core/shapes.js';
import { clamp } from '../../core/statistics.js';
import { addError, type Calibration, CALIBRATION, errorScale, newCalibration } from '../calibration.js';
import type { QuantileLosses } from './distribution.js';
import { PROBE_SLOTS } from './readings.js';
import { dot, newRegression, type Regression, REGRESSION, resetWeight, update } from './regression.js';
import type { RunWindow } from './run-window.js';
import { type RunQuery, summarize, type WindowSummary } from './summary.js';

/**
 * Exponentially weighted experts for one set of inputs: history alone, signals too, or also the timed probes of one
 * method. All hosts share it. Each ensemble has its own ranges, so knowing less gives a wider range and not a wrong one.
 */
export interface Ensemble {
  method: string | null;
  runs: number;
  /** Log time against the readings. */
  sensitivity: Regression;
  /** Stacking: log time against the summary's estimates. */
  stack: Regression;
  /** Each expert's recent relative error, in units of the blend's. */
  losses: number[];
  /** The same two for the median, which is scored by the absolute error in log time. */
  medianStack: Regression;
  medianLosses: number[];
  quantileLosses: QuantileLosses;
  /** Mean distance of runs from the summary's base. */
  scatter: number;
  calibration: Calibration;
}

interface Experts {
  /** The inputs of the stack, and its estimate. */
  features: number[];
  stacked: number;
  estimates: number[];
}

/** An ensemble's estimate for one run, with what it needs to learn from that run. */
export interface EnsembleEstimate {
  ensemble: Ensemble;
  summary: WindowSummary;
  /** The experts for the typical time, and for the median. */
  forTypical: Experts;
  forMedian: Experts;
  /** The typical log time without size: the estimate with the least relative error. */
  work: number;
  /** The median of the same. */
  median: number;
  /** The absolute error to expect. */
  scale: number;
}

/** Before any run, a job slows by this power of the CPU, memory and disk probes. */
const PROBE_PRIOR = [0.3, 0.2, 0.1];
const SENSITIVITY_VARIANCE = 0.04;
const SENSITIVITY_DRIFT = 2e-5;
/** In the order of `features`. */
const STACK_PRIOR = [0.7, 0.1, 0.05, 0.1, 0.1, 0.05, 0.1, 0.3];
const STACK_VARIANCE = 0.015;
const STACK_DRIFT = 1e-4;
/** In the order of `experts`. The simple ones take over only where they clearly do better. */
const EXPERT_PRIOR = [1, 2, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.02, 0.02];
/** An expert's weight is its prior times exp(−LEARNING_RATE × loss). */
const LEARNING_RATE = 0.3;
const LOSS_FORGETTING = 0.97;
const LARGEST_LOSS = 10;
const FIRST_SCATTER = 0.3;
const SCATTER_RATE = 0.04;
/** One run counts in the scatter as at least this much log time, and as at most this many times the scatter. */
const LEAST_DEVIATION = 0.001;
const LARGEST_SCATTERS = 4;
/** The variance of an observation, as a multiple of its absolute error times the usual one. */
const VARIANCE_FACTOR = 1.5;
/** The range follows the errors of similar runs to this power, since a few neighbours overstate the difference. */
const ERROR_RATIO_POWER = 0.7;
/** In log time. Readings may call for a run slower than any seen, but hardly for one much quicker than the quickest. */
const BELOW_QUICKEST = 1;
const ABOVE_SLOWEST = 2;

const STACK = where(
  REGRESSION,
  'a weight for each input',
  ({ weights }) => weights.length === STACK_PRIOR.length,
);

export const ENSEMBLE: Check<Ensemble> = fields({
  method: nullable(checkText),
  runs: checkCount,
  sensitivity: REGRESSION,
  stack: STACK,
  losses: list(checkNonNegative, EXPERT_PRIOR.length),
  medianStack: STACK,
  medianLosses: list(checkNonNegative, EXPERT_PRIOR.length),
  quantileLosses: fields({ calibrated: checkNonNegative, empirical: checkNonNegative }),
  scatter: checkPositive,
  calibration: CALIBRATION,
});

/** An ensemble that comes late starts with the ranges and expert weights of `simpler`. */
export function newEnsemble(method: string | null, slots: number, simpler?: Ensemble): Ensemble {
  const ensemble: Ensemble = {
    method,
    runs: 0,
    sensitivity: newRegression([], 0),
    stack: newRegression(STACK_PRIOR, STACK_VARIANCE),
    losses: EXPERT_PRIOR.map((_, index) => (simpler?.losses[index] ?? 0) / 2),
    medianStack: newRegression(STACK_PRIOR, STACK_VARIANCE),
    medianLosses: EXPERT_PRIOR.map((_, index) => (simpler?.medianLosses[index] ?? 0) / 2),
    quantileLosses: { calibrated: 0, empirical: 0, ...simpler?.quantileLosses },
    scatter: simpler?.scatter ?? FIRST_SCATTER,
    calibration: simpler ? structuredClone(simpler.calibration) : newCalibration(),
  };
  for (let slot = 0; slot < slots; slot++) resetSlot(ensemble, slot);
  return ensemble;
}

export function resetSlot(ensemble: Ensemble, slot: number): void {
  const prior = slot < PROBE_SLOTS && ensemble.method !== null ? PROBE_PRIOR[slot]! : 0;
  resetWeight(ensemble.sensitivity, slot, prior, SENSITIVITY_VARIANCE);
}

export function combineExperts(ensemble: Ensemble, window: RunWindow, query: RunQuery): EnsembleEstimate {
  const { method, scatter, sensitivity, calibration } = ensemble;
  const summary = summarize(window, query, { method, scatter, weights: sensitivity.weights });
  const forTypical = expertsOf(summary, summary.neighbours, ensemble.stack, relativeErrorOffset(calibration));
  const forMedian = expertsOf(summary, summary.medianNeighbours, ensemble.medianStack, 0);
  const [least, most] = [summary.least - BELOW_QUICKEST, summary.most + ABOVE_SLOWEST];
  const usual = errorScale(calibration);
  return {
    ensemble,
    summary,
    forTypical,
    forMedian,
    work: clamp(weightedMean(forTypical.estimates, ensemble.losses), least, most),
    median: clamp(weightedMean(forMedian.estimates, ensemble.medianLosses), least, most),
    // After a long pause the last runs no longer help, so errors grow towards those of the level alone.
    scale:
      (usual + (1 - summary.recency) * Math.max(0, scatter - usual)) *
      summary.errorRatio ** ERROR_RATIO_POWER,
  };
}

/** Moves both of an estimate's values a share of the way to another's. */
export function moveTowards(made: EnsembleEstimate, other: EnsembleEstimate, share: number): void {
  made.work += share * (other.work - made.work);
  made.median += share * (other.median - made.median);
}

function expertsOf(summary: WindowSummary, neighbours: number, stack: Regression, offset: number): Experts {
  const { base, effect, recency, last, short, middle, plainLast } = summary;
  const level = base - effect;
  const features = [
    effect,
    recency * (last - base),
    recency * (summary.before - base),
    recency * (short - base),
    middle - base,
    recency * (plainLast - last + effect),
    recency * summary.similarity * (plainLast - base),
    neighbours - level,
  ];
  const stacked = level + dot(stack.weights, features);
  const recent = (estimate: number): number => base + recency * (estimate - base);
  const estimates = [
    stacked - offset,
    neighbours,
    base,
    middle,
    recent(short),
    recent(last),
    recent(plainLast),
    recent(Math.min(plainLast, summary.plainBefore)),
    level,
    summary.daily,
    summary.weekly,
  ];
  return { features, stacked, estimates };
}

function weightedMean(estimates: number[], losses: number[]): number {
  let least = Infinity;
  for (const loss of losses) least = Math.min(least, loss);
  let weights = 0;
  let total = 0;
  for (let index = 0; index < estimates.length; index++) {
    const weight = EXPERT_PRIOR[index]! * Math.exp(LEARNING_RATE * (least - losses[index]!));
    weights += weight;
    total += weight * estimates[index]!;
  }
  return total / weights;
}

/** Under log-normal errors, relative error is least about one variance below the median. Phased in over ten runs. */
function relativeErrorOffset({ slow, errors }: Calibration): number {
  const [varianceShare, largest, phaseInRuns] = [0.75, 0.15, 10];
  return Math.min(varianceShare * slow ** 2, largest) * Math.min(1, errors / phaseInRuns);
}

/**
 * The variance to give an observation. It grows with the error, which makes least squares act like least absolute
 * error, and gross errors count for less still. With `relative`, quick runs weigh more, as they do in relative error.
 */
export function noiseOf(error: number, usual: number, extraError: number, relative = true): number {
  const [smallError, grossError] = [0.7 * usual, 4 * usual];
  const size = Math.max(smallError, Math.abs(error), (error * error) / grossError);
  return (
    VARIANCE_FACTOR * usual * size * (relative ? Math.exp(clamp(error, -1, 1)) : 1) + extraError * extraError
  );
}

/**
 * Ranges learn from `measured`, and all else from `cleaned`, which leaves out an outlier's excess. `extraError` is
 * the error expected for reasons outside the ensemble: an unfamiliar size or host.
 */
export function train(made: EnsembleEstimate, measured: number, cleaned: number, extraError: number): void {
  const { ensemble, summary, forTypical, forMedian } = made;
  const usual = ensemble.calibration.slow;
  const deviation = cleaned - summary.base;
  const noise = noiseOf(deviation, ensemble.scatter, extraError);
  update(ensemble.sensitivity, summary.inputs, deviation, noise, SENSITIVITY_DRIFT, SENSITIVITY_VARIANCE);
  for (const relative of [true, false]) {
    const { features, stacked, estimates } = relative ? forTypical : forMedian;
    const stack = relative ? ensemble.stack : ensemble.medianStack;
    const losses = relative ? ensemble.losses : ensemble.medianLosses;
    const error = cleaned - stacked;
    update(stack, features, error, noiseOf(error, usual, extraError, relative), STACK_DRIFT, STACK_VARIANCE);
    for (let index = 0; index < estimates.length; index++) {
      const logError = estimates[index]! - cleaned;
      const loss = Math.abs(relative ? Math.exp(logError) - 1 : logError) / (usual + extraError);
      losses[index] = LOSS_FORGETTING * losses[index]! + Math.min(loss, LARGEST_LOSS);
    }
  }
  const rate = Math.max(SCATTER_RATE, 2 / (++ensemble.runs + 4));
  ensemble.scatter +=
    rate *
    (clamp(Math.abs(deviation), LEAST_DEVIATION, LARGEST_SCATTERS * ensemble.scatter) - ensemble.scatter);
  const scale = addErrors(made.scale, extraError);
  addError(ensemble.calibration, measured - made.median, scale, made.scale / scale);
}

/** The size of the sum of two independent errors. */
export function addErrors(one: number, other: number): number {
  return Math.sqrt(one * one + other * other);
}

import { clamp } from '../../core/statistics.js';
import { addError, type Calibration, CALIBRATION, errorScale, newCalibration } from '../calibration.js';
import { type Check, checkCount, checkNonNegative, checkPositive, checkText } from '../../core/checks.js';
import { fields, list, nullable, where } from '../../core/shapes.js';
import { PROBE_SLOTS } from './readings.js';
import { dot, newRegression, type Regression, REGRESSION, resetWeight, update } from './regression.js';
import { type Query, type Survey, survey } from './survey.js';
import type { Track } from './track.js';

/**
 * The shared model for one kind of knowledge: history alone, signals too, or also the timed probes of one method.
 * Each has its own weights and ranges, so knowing less gives a wider range and not a wrong one.
 */
export interface View {
  method: string | null;
  runs: number;
  /** Log time against the readings. */
  sensitivity: Regression;
  /** Log time against the survey's estimates. */
  stack: Regression;
  /** Each expert's recent relative error, in units of the blend's. */
  losses: number[];
  /** Mean distance of runs from the survey's base. */
  scatter: number;
  calibration: Calibration;
}

/** A view's estimate for one run, with what it needs to learn from that run. */
export interface Forecast {
  view: View;
  survey: Survey;
  features: number[];
  stacked: number;
  experts: number[];
  /** Log time without size. */
  work: number;
  /** The absolute error to expect. */
  scale: number;
}

/** Before any run, a job slows by this power of the CPU, memory and disk probes. */
const PROBE_PRIOR = [0.3, 0.2, 0.1];
const SENSITIVITY_VARIANCE = 0.04;
/** In the order of `features`. */
const STACK_PRIOR = [0.7, 0.1, 0.05, 0.1, 0.1, 0.05, 0.1, 0.3];
const STACK_VARIANCE = 0.015;
/** In the order of `experts`. The simple ones take over only where they clearly do better. */
const EXPERT_PRIOR = [1, 2, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.02, 0.02];

export const VIEW: Check<View> = fields({
  method: nullable(checkText),
  runs: checkCount,
  sensitivity: REGRESSION,
  stack: where(REGRESSION, 'a weight for each input', ({ weights }) => weights.length === STACK_PRIOR.length),
  losses: list(checkNonNegative, EXPERT_PRIOR.length),
  scatter: checkPositive,
  calibration: CALIBRATION,
});

/** A view that comes late starts with the ranges of `elder`. */
export function newView(method: string | null, slots: number, elder?: View): View {
  const view: View = {
    method,
    runs: 0,
    sensitivity: newRegression([], 0),
    stack: newRegression(STACK_PRIOR, STACK_VARIANCE),
    losses: EXPERT_PRIOR.map((_, index) => (elder?.losses[index] ?? 0) / 2),
    scatter: elder?.scatter ?? 0.3,
    calibration: elder ? structuredClone(elder.calibration) : newCalibration(),
  };
  for (let slot = 0; slot < slots; slot++) resetSlot(view, slot);
  return view;
}

export function resetSlot(view: View, slot: number): void {
  const prior = slot < PROBE_SLOTS && view.method !== null ? PROBE_PRIOR[slot]! : 0;
  resetWeight(view.sensitivity, slot, prior, SENSITIVITY_VARIANCE);
}

export function forecast(view: View, track: Track, query: Query): Forecast {
  const { method, scatter, sensitivity, losses, calibration } = view;
  const seen = survey(track, query, { method, scatter, weights: sensitivity.weights });
  const { base, effect, fresh, last, short, middle, plainLast } = seen;
  const level = base - effect;
  const features = [
    effect,
    fresh * (last - base),
    fresh * (seen.before - base),
    fresh * (short - base),
    middle - base,
    fresh * (plainLast - last + effect),
    fresh * seen.likeness * (plainLast - base),
    seen.analog - level,
  ];
  const stacked = level + dot(view.stack.weights, features);
  const recent = (estimate: number): number => base + fresh * (estimate - base);
  const experts = [
    // Under log-normal errors, relative error is least about one variance below the median.
    stacked - Math.min(0.75 * calibration.slow ** 2, 0.15) * Math.min(1, calibration.errors / 10),
    seen.analog,
    base,
    middle,
    recent(short),
    recent(last),
    recent(plainLast),
    recent(Math.min(plainLast, seen.plainBefore)),
    level,
    seen.daily,
    seen.weekly,
  ];
  let least = Infinity;
  for (const loss of losses) least = Math.min(least, loss);
  let total = 0;
  let work = 0;
  for (let index = 0; index < experts.length; index++) {
    const weight = EXPERT_PRIOR[index]! * Math.exp(0.3 * (least - losses[index]!));
    total += weight;
    work += weight * experts[index]!;
  }
  const usual = errorScale(calibration);
  // After a long pause the last runs no longer help, so errors grow towards those of the level alone.
  const scale = (usual + (1 - fresh) * Math.max(0, scatter - usual)) * seen.roughness ** 0.7;
  // Readings may call for a run slower than any seen, but hardly for one much quicker than the quickest.
  work = clamp(work / total, seen.least - 1, seen.most + 2);
  return { view, survey: seen, features, stacked, experts, work, scale };
}

/**
 * The variance to give an observation. It grows with the error, which makes least squares act like least absolute
 * error, and gross errors count for less still. Quick runs weigh more, as they do in relative error.
 */
export function noiseOf(error: number, usual: number, doubt: number): number {
  const size = Math.max(0.7 * usual, Math.abs(error), (error * error) / (4 * usual));
  return 1.5 * usual * size * Math.exp(clamp(error, -1, 1)) + doubt * doubt;
}

/**
 * Ranges learn from `measured`, and all else from `believed`, which leaves out an outlier's excess. `doubt` is
 * the error expected from outside the view: from an unfamiliar size or host.
 */
export function train(made: Forecast, measured: number, believed: number, doubt: number): void {
  const { view, survey: seen, experts } = made;
  const usual = view.calibration.slow;
  const away = believed - seen.base;
  update(view.sensitivity, seen.inputs, away, noiseOf(away, view.scatter, doubt), 2e-5, SENSITIVITY_VARIANCE);
  const error = believed - made.stacked;
  update(view.stack, made.features, error, noiseOf(error, usual, doubt), 1e-4, STACK_VARIANCE);
  for (let index = 0; index < experts.length; index++) {
    const relative = Math.abs(Math.exp(experts[index]! - believed) - 1);
    view.losses[index] = 0.97 * view.losses[index]! + Math.min(relative / (usual + doubt), 10);
  }
  const rate = Math.max(0.04, 2 / (++view.runs + 4));
  view.scatter += rate * (clamp(Math.abs(away), 0.001, 4 * view.scatter) - view.scatter);
  const scale = widen(made.scale, doubt);
  addError(view.calibration, measured - made.work, scale, made.scale / scale);
}

/** The size of the sum of two independent errors. */
export function widen(scale: number, doubt: number): number {
  return Math.sqrt(scale * scale + doubt * doubt);
}

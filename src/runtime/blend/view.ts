import { clamp } from '../../statistics.js';
import { addError, type Calibration, CALIBRATION, errorScale, newCalibration } from '../calibration.js';
import { count, fields, list, nonNegative, nullable, positive, type Shape, text, where } from '../shape.js';
import { MOST_SLOTS, PROBE_BITS, PROBE_SLOTS, type Readings } from './readings.js';
import { dot, newRegression, type Regression, REGRESSION, resetWeight, update } from './regression.js';
import { medianOfLast } from './select.js';
import { type Track, TRACK_LENGTH } from './track.js';

/** The model for one kind of knowledge: history alone, signals too, or the timed probes of one method as well. */
export interface View {
  method: string | null;
  runs: number;
  sensitivity: Regression;
  stacks: Regression[];
  losses: number[];
  /** Mean distance of runs from the level and effect alone. */
  scatter: number;
  calibration: Calibration;
}

const STACK_PRIOR = [0.9, 0.1, 0.05, 0.1, 0.1, 0.1, 0.3, 0, 0.3];
const DRIFTS = [1e-5, 1e-3];
const EXPERTS = DRIFTS.length + 5;

export const VIEW: Shape<View> = fields({
  method: nullable(text),
  runs: count,
  sensitivity: REGRESSION,
  stacks: list(
    where(REGRESSION, 'a weight for each input', ({ weights }) => weights.length === STACK_PRIOR.length),
    DRIFTS.length,
  ),
  losses: list(nonNegative, EXPERTS),
  scatter: positive,
  calibration: CALIBRATION,
});

export function newView(method: string | null, slots: number, elder?: View): View {
  const view: View = {
    method,
    runs: 0,
    sensitivity: newRegression([], 0),
    stacks: DRIFTS.map(() => newRegression(STACK_PRIOR, 0.03)),
    losses: Array.from({ length: EXPERTS }, () => 0),
    scatter: elder?.scatter ?? 0.3,
    calibration: elder ? structuredClone(elder.calibration) : newCalibration(),
  };
  for (let slot = 0; slot < slots; slot++) resetSlot(view, slot);
  return view;
}

export function resetSlot(view: View, slot: number): void {
  resetWeight(
    view.sensitivity,
    slot,
    slot < PROBE_SLOTS && view.method !== null ? [0.3, 0.2, 0.1][slot]! : 0,
    0.08,
  );
}

export interface Forecast {
  view: View;
  work: number;
  level: number;
  effect: number;
  inputs: number[];
  features: number[];
  experts: number[];
  scale: number;
}

const centres = new Float64Array(MOST_SLOTS);
const counts = new Float64Array(MOST_SLOTS);
const cleared = new Float64Array(TRACK_LENGTH);

function usable(view: View, readings: Readings): number {
  return view.method !== null && view.method === readings.method
    ? readings.present
    : readings.present & ~PROBE_BITS;
}

export function forecast(
  view: View,
  track: Track,
  readings: Readings,
  scales: number[],
  fresh: number,
  simpler: Forecast | undefined,
): Forecast {
  const { entries } = track;
  const { weights } = view.sensitivity;
  const slots = weights.length;
  const known = entries.length;
  for (let slot = 0; slot < slots; slot++) centres[slot] = counts[slot] = 0;
  for (const entry of entries) {
    const present = usable(view, entry);
    for (let slot = 0; slot < slots; slot++) {
      if (!(present & (1 << slot))) continue;
      centres[slot]! += entry.values[slot]!;
      counts[slot]!++;
    }
  }
  const inputs: number[] = [];
  const now = usable(view, readings);
  for (let slot = 0; slot < slots; slot++) {
    centres[slot]! /= counts[slot]! || 1;
    const measured = now & (1 << slot) && counts[slot]! > 0;
    inputs.push(measured ? clamp((readings.values[slot]! - centres[slot]!) * scales[slot]!, -2.5, 2.5) : 0);
  }
  for (let index = 0; index < known; index++) {
    const entry = entries[index]!;
    const present = usable(view, entry);
    let rest = entry.work;
    for (let slot = 0; slot < slots; slot++) {
      if (present & (1 << slot))
        rest -= weights[slot]! * clamp((entry.values[slot]! - centres[slot]!) * scales[slot]!, -2.5, 2.5);
    }
    cleared[index] = rest;
  }
  const level = medianOfLast(cleared, known, TRACK_LENGTH);
  const effect = clamp(dot(weights, inputs), -3, 3);
  const last = cleared[known - 1]! - level;
  const short = medianOfLast(cleared, known, 3) - level;
  const middle = medianOfLast(cleared, known, 9) - level;
  const before = cleared[Math.max(0, known - 2)]! - level;
  const lastEffect = entries[known - 1]!.work - cleared[known - 1]!;
  const features = [
    effect,
    last * fresh,
    last,
    before * fresh,
    short * fresh,
    short,
    middle,
    lastEffect * fresh,
    0,
  ];
  const base = level + effect;
  const experts = view.stacks.map((stack) => level + dot(stack.weights, features));
  experts.push(base, base + last, base + short, base + middle, simpler?.work ?? base);
  const least = Math.min(...view.losses);
  let total = 0;
  let work = 0;
  for (let index = 0; index < EXPERTS; index++) {
    const weight = Math.exp(0.7 * (least - view.losses[index]!)) * (index < DRIFTS.length ? 1 : 0.1);
    total += weight;
    work += weight * experts[index]!;
  }
  return {
    view,
    work: work / total,
    level,
    effect,
    inputs,
    features,
    experts,
    scale: errorScale(view.calibration),
  };
}

export function train(made: Forecast, measured: number, believed: number, doubt: number): void {
  const { view, level, effect, inputs, features, experts, scale } = made;
  addError(view.calibration, measured - made.work, Math.hypot(scale, doubt));
  view.runs++;
  const miss = believed - level - effect;
  const noise = (error: number, usual: number): number =>
    1.5 * usual * Math.max(0.7 * usual, Math.abs(error), error ** 2 / (4 * usual)) + doubt ** 2;
  update(view.sensitivity, inputs, miss, noise(miss, view.scatter), 2e-5, 0.08);
  view.scatter +=
    (clamp(Math.abs(miss), 0.001, 4 * view.scatter) - view.scatter) * Math.max(0.03, 2 / (view.runs + 4));
  view.stacks.forEach((stack, index) => {
    const error = believed - experts[index]!;
    update(stack, features, error, noise(error, scale), DRIFTS[index]!, 0.03);
  });
  for (let index = 0; index < EXPERTS; index++)
    view.losses[index] =
      0.97 * view.losses[index]! + Math.min(Math.abs(believed - experts[index]!) / scale, 5);
}

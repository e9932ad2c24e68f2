import { clamp } from '../../core/statistics.js';
import { nearestNeighbours, seasonalMedian } from './neighbours.js';
import { MOST_SLOTS, PROBE_SLOTS, type Readings, usableSlots } from './readings.js';
import { gapAt, recencyAt, type RunWindow, WINDOW_LENGTH } from './run-window.js';
import { medianOfLast } from './select.js';

/** A run to be predicted. */
export interface RunQuery {
  readings: Readings;
  time: number | undefined;
  /** Of each slot; see `slotScales`. */
  scales: number[];
  /** See `userSlots`. */
  userSlots: number;
  /** How many of the last runs were parallel tasks, among which this one is not. */
  batchRuns: number;
}

/** What an ensemble has learnt of the readings, by which past runs are adjusted to the present ones. */
export interface Adjustment {
  method: string | null;
  /** Log time per unit of each slot. */
  weights: number[];
  /** Mean distance of runs from `base`. */
  scatter: number;
}

/**
 * What a window says about the next run, each estimate in log time without size. An "adjusted" run is what a past
 * run would have taken under the present readings.
 */
export interface WindowSummary {
  /** The present readings, less the host's usual ones. */
  inputs: number[];
  /** What those add. */
  effect: number;
  /** Medians of the last 40, 9 and 3 adjusted runs. */
  base: number;
  middle: number;
  short: number;
  /** The last two runs, adjusted. */
  last: number;
  before: number;
  /** The last two runs as they were. */
  plainLast: number;
  plainBefore: number;
  /** From 1 when the readings are as at the last run, to 0. */
  similarity: number;
  /** From 1 after the usual pause, to 0 after a far longer one. */
  recency: number;
  /** The estimate with least relative error over runs like this one. */
  neighbours: number;
  /** Their weighted median. */
  medianNeighbours: number;
  /** The errors made on runs like this one, as a multiple of those on all runs. */
  errorRatio: number;
  /** The quickest and slowest runs. */
  least: number;
  most: number;
  /** Adjusted runs at this time of the day, and of the week. */
  daily: number;
  weekly: number;
}

const BASE_RUNS = 40;
const MIDDLE_RUNS = 9;
const SHORT_RUNS = 3;
/** A reading further from the usual than this (12 times, for a probe) is treated as this far off. */
export const LARGEST_INPUT = 2.5;
/** No past run is adjusted by more than this in log time. */
const LARGEST_ADJUSTMENT = 3;
/** Added to each slot's weight in distances, so that a reading with no linear effect still counts. */
const LEAST_RELEVANCE = 0.15;
/** Squared distance from the last run's readings at which `similarity` is a half. */
const SIMILARITY_BANDWIDTH = 0.1;
/** What a setting with another value adds to a run's squared distance. */
const OTHER_SETTING = 0.3;
/** Below this recency a pause counts as long. */
const LONG_PAUSE = 0.5;
const DAY_MS = 86_400_000;

/** Working space, shared by all models. Functions take what they need into locals, which halves their time. */
const scratch = {
  centres: new Float64Array(MOST_SLOTS),
  counts: new Float64Array(MOST_SLOTS),
  targets: new Float64Array(MOST_SLOTS),
  relevance: new Float64Array(MOST_SLOTS),
  works: new Float64Array(WINDOW_LENGTH),
  adjusted: new Float64Array(WINDOW_LENGTH),
  distances: new Float64Array(WINDOW_LENGTH),
};

/** `window` must hold a run. O(runs × slots). */
export function summarize(window: RunWindow, query: RunQuery, adjustment: Adjustment): WindowSummary {
  const { works, adjusted, distances } = scratch;
  const known = window.pastRuns.length;
  const inputs = centre(window, query, adjustment);
  let effect = 0;
  for (let slot = 0; slot < inputs.length; slot++) effect += adjustment.weights[slot]! * inputs[slot]!;
  adjust(window, query, adjustment);
  if (inputs.length > 0) preferSameSettings(window, query);
  const { batchRuns } = query;
  const gap = batchRuns > 0 ? undefined : gapAt(window, query.time);
  const recency = gap === undefined ? 0 : recencyAt(window, gap);
  // Where steps come and go, the last one is unlikely to have outlasted a long pause.
  const runsSinceStep =
    recency < LONG_PAUSE && window.lastingStep === 0 ? known : Math.max(window.runsSinceStep, batchRuns, 1);
  const base = medianOfLast(adjusted, known, Math.min(Math.max(BASE_RUNS, batchRuns), runsSinceStep));
  const { scatter } = adjustment;
  const { neighbours, medianNeighbours, errorRatio } = nearestNeighbours(window, scratch, {
    gap,
    recency,
    base,
    runsSinceStep,
    scatter,
  });
  let least = Infinity;
  let most = -Infinity;
  for (let index = 0; index < known; index++) {
    if (works[index]! < least) least = works[index]!;
    if (works[index]! > most) most = works[index]!;
  }
  return {
    inputs,
    effect,
    base,
    middle: medianOfLast(adjusted, known, Math.min(Math.max(MIDDLE_RUNS, batchRuns), runsSinceStep)),
    short: medianOfLast(adjusted, known, SHORT_RUNS),
    last: adjusted[known - 1]!,
    before: adjusted[Math.max(0, known - 2)]!,
    plainLast: works[known - 1]!,
    plainBefore: works[Math.max(0, known - 2)]!,
    similarity: inputs.length === 0 ? 0 : 1 / (1 + distances[known - 1]! / SIMILARITY_BANDWIDTH),
    recency,
    neighbours,
    medianNeighbours,
    errorRatio,
    least,
    most,
    daily: seasonalMedian(window, scratch, query.time, DAY_MS) ?? base,
    weekly: seasonalMedian(window, scratch, query.time, 7 * DAY_MS) ?? base,
  };
}

/** Fills `centres`, `targets` and `relevance`. Centring by host keeps a host's own speed out of the weights. */
function centre(
  { pastRuns }: RunWindow,
  { readings, scales }: RunQuery,
  { method, weights }: Adjustment,
): number[] {
  const { centres, counts, targets, relevance } = scratch;
  const slots = weights.length;
  for (let slot = 0; slot < slots; slot++) centres[slot] = counts[slot] = 0;
  for (let index = pastRuns.length - 1, used = 0; index >= 0 && used < BASE_RUNS && slots > 0; index--) {
    const run = pastRuns[index]!;
    const present = usableSlots(run, method);
    if (present !== 0 && (method === null || run.method === method)) used++;
    for (let slot = 0; slot < slots; slot++) {
      if (!(present & (1 << slot))) continue;
      centres[slot]! += run.values[slot]!;
      counts[slot]!++;
    }
  }
  const present = usableSlots(readings, method);
  const inputs: number[] = [];
  let total = 1e-9;
  for (let slot = 0; slot < slots; slot++) {
    const scale = scales[slot]!;
    const measured = (present & (1 << slot)) !== 0 && counts[slot]! > 0;
    centres[slot]! /= counts[slot]! || 1;
    inputs.push(
      measured ? clamp((readings.values[slot]! - centres[slot]!) * scale, -LARGEST_INPUT, LARGEST_INPUT) : 0,
    );
    targets[slot] = centres[slot]! * scale + inputs[slot]!;
    total += relevance[slot] = measured ? Math.abs(weights[slot]!) + LEAST_RELEVANCE : 0;
  }
  for (let slot = 0; slot < slots; slot++) relevance[slot]! /= total;
  return inputs;
}

/** Fills `works`, `adjusted` and `distances`. A missing reading is taken as the usual one. */
function adjust(window: RunWindow, { scales }: RunQuery, { method, weights }: Adjustment): void {
  const { pastRuns, outlierExcess, runsSinceOutlier } = window;
  const { centres, targets, relevance, works, adjusted, distances } = scratch;
  const known = pastRuns.length;
  const slots = weights.length;
  // Probe slots are empty in an ensemble without a method.
  const first = method === null ? PROBE_SLOTS : 0;
  const largestStep = 2 * LARGEST_INPUT;
  for (let index = 0; index < known; index++) {
    const run = pastRuns[index]!;
    const { values } = run;
    const present = usableSlots(run, method);
    let change = 0;
    let distance = 0;
    for (let slot = first; slot < slots; slot++) {
      const value = present & (1 << slot) ? values[slot]! : centres[slot]!;
      let step = targets[slot]! - value * scales[slot]!;
      if (Math.abs(step) > largestStep) step = largestStep * Math.sign(step);
      change += weights[slot]! * step;
      distance += relevance[slot]! * step * step;
    }
    const work = index === known - 1 - runsSinceOutlier ? run.work - outlierExcess : run.work;
    works[index] = work;
    adjusted[index] =
      work + (Math.abs(change) > LARGEST_ADJUSTMENT ? LARGEST_ADJUSTMENT * Math.sign(change) : change);
    distances[index] = distance;
  }
}

/** A user's signal whose very value has come before is a setting, such as a level, and need not act smoothly. */
function preferSameSettings({ pastRuns }: RunWindow, { readings, userSlots }: RunQuery): void {
  const { distances } = scratch;
  readings.values.forEach((value, slot) => {
    if (
      !(userSlots & readings.present & (1 << slot)) ||
      !pastRuns.some(({ values }) => values[slot] === value)
    )
      return;
    pastRuns.forEach(
      ({ values }, index) => (distances[index]! += values[slot] === value ? 0 : OTHER_SETTING),
    );
  });
}

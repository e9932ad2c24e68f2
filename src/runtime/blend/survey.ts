import { clamp } from '../../statistics.js';
import { MOST_SLOTS, PROBE_SLOTS, type Readings, usableSlots } from './readings.js';
import { medianInPlace, medianOfLast, weightedMedianInPlace } from './select.js';
import { freshness, gapAt, type Track, TRACK_LENGTH } from './track.js';

/** A run to be predicted. */
export interface Query {
  readings: Readings;
  time: number | undefined;
  /** Of each slot; see `slotScales`. */
  scales: number[];
}

/** How a view reads a track. */
export interface Lens {
  method: string | null;
  /** Log time per unit of each slot. */
  weights: number[];
  /** Mean distance of runs from `base`. */
  scatter: number;
}

/**
 * What a track says about the next run, each estimate in log time without size. "Adjusted" runs are moved to the
 * present readings along the lens's weights.
 */
export interface Survey {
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
  likeness: number;
  /** From 1 after the usual pause, to 0. */
  fresh: number;
  /** The estimate with least relative error over runs like this one. */
  analog: number;
  /** The errors made on runs like this one, as a multiple of those on all runs. */
  roughness: number;
  /** Adjusted runs at this time of the day, and of the week. */
  daily: number;
  weekly: number;
}

const LEVEL_RUNS = 40;
/** A reading further off than this (12 times, for a probe) is treated as this far off. */
export const REACH = 2.5;
/** Squared distance in readings at which a run counts as unlike the present one. */
const BANDWIDTH = 0.03;
const DAY_MS = 86_400_000;

/** Working space, shared by all models. Functions take what they need into locals, which halves their time. */
const scratch = {
  centres: new Float64Array(MOST_SLOTS),
  counts: new Float64Array(MOST_SLOTS),
  targets: new Float64Array(MOST_SLOTS),
  relevance: new Float64Array(MOST_SLOTS),
  works: new Float64Array(TRACK_LENGTH),
  adjusted: new Float64Array(TRACK_LENGTH),
  distances: new Float64Array(TRACK_LENGTH),
  values: new Float64Array(TRACK_LENGTH),
  votes: new Float64Array(TRACK_LENGTH),
};

/** `track` must hold a run. O(runs × slots). */
export function survey(track: Track, query: Query, lens: Lens): Survey {
  const { works, adjusted, distances, values, votes } = scratch;
  const known = track.entries.length;
  const inputs = centre(track, query, lens);
  let effect = 0;
  for (let slot = 0; slot < inputs.length; slot++) effect += lens.weights[slot]! * inputs[slot]!;
  adjust(track, query, lens);
  const settled = Math.max(track.settled, 1);
  const base = medianOfLast(adjusted, known, Math.min(LEVEL_RUNS, settled));
  const gap = gapAt(track, query.time);
  const fresh = freshness(track, gap);
  const roughness = vote(track, gap, fresh, base, lens.scatter);
  return {
    inputs,
    effect,
    base,
    middle: medianOfLast(adjusted, known, Math.min(9, settled)),
    short: medianOfLast(adjusted, known, 3),
    last: adjusted[known - 1]!,
    before: adjusted[Math.max(0, known - 2)]!,
    plainLast: works[known - 1]!,
    plainBefore: works[Math.max(0, known - 2)]!,
    likeness: inputs.length === 0 ? 0 : 1 / (1 + distances[known - 1]! / 0.1),
    fresh,
    analog: weightedMedianInPlace(values, votes, known),
    roughness,
    daily: inSeason(track, query.time, DAY_MS) ?? base,
    weekly: inSeason(track, query.time, 7 * DAY_MS) ?? base,
  };
}

/** Fills `centres`, `targets` and `relevance`. Centring by host keeps a host's own speed out of the weights. */
function centre({ entries }: Track, { readings, scales }: Query, { method, weights }: Lens): number[] {
  const { centres, counts, targets, relevance } = scratch;
  const slots = weights.length;
  for (let slot = 0; slot < slots; slot++) centres[slot] = counts[slot] = 0;
  for (let index = entries.length - 1, used = 0; index >= 0 && used < LEVEL_RUNS && slots > 0; index--) {
    const entry = entries[index]!;
    const present = usableSlots(entry, method);
    if (present !== 0 && (method === null || entry.method === method)) used++;
    for (let slot = 0; slot < slots; slot++) {
      if (!(present & (1 << slot))) continue;
      centres[slot]! += entry.values[slot]!;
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
    inputs.push(measured ? clamp((readings.values[slot]! - centres[slot]!) * scale, -REACH, REACH) : 0);
    targets[slot] = centres[slot]! * scale + inputs[slot]!;
    total += relevance[slot] = measured ? Math.abs(weights[slot]!) + 0.15 : 0;
  }
  for (let slot = 0; slot < slots; slot++) relevance[slot]! /= total;
  return inputs;
}

/** Fills `works`, `adjusted` and `distances`. A missing reading is taken as the usual one. */
function adjust({ entries, excess, excessAge }: Track, { scales }: Query, { method, weights }: Lens): void {
  const { centres, targets, relevance, works, adjusted, distances } = scratch;
  const known = entries.length;
  const slots = weights.length;
  // Probe slots are empty in a view without a method.
  const first = method === null ? PROBE_SLOTS : 0;
  for (let index = 0; index < known; index++) {
    const entry = entries[index]!;
    const { values } = entry;
    const present = usableSlots(entry, method);
    let change = 0;
    let distance = 0;
    for (let slot = first; slot < slots; slot++) {
      const value = present & (1 << slot) ? values[slot]! : centres[slot]!;
      let step = targets[slot]! - value * scales[slot]!;
      if (step * step > 25) step = 5 * Math.sign(step);
      change += weights[slot]! * step;
      distance += relevance[slot]! * step * step;
    }
    const work = index === known - 1 - excessAge ? entry.work - excess : entry.work;
    works[index] = work;
    adjusted[index] = work + (change * change > 9 ? 3 * Math.sign(change) : change);
    distances[index] = distance;
  }
}

/**
 * Fills `values` and `votes`, and returns the roughness. A run's vote grows with how recent it is, and with how
 * much its readings, its pause and the two runs before it resemble the present ones.
 */
function vote(
  { entries, settled }: Track,
  gap: number,
  fresh: number,
  base: number,
  scatter: number,
): number {
  const { works, adjusted, distances, values, votes } = scratch;
  const known = entries.length;
  const last = works[known - 1]!;
  const before = works[Math.max(0, known - 2)]!;
  const lagWeight = (0.1 * fresh) / (scatter * scatter);
  let bonus = 2 * fresh;
  let total = 0;
  let nearMiss = 0;
  let anyMiss = 0;
  for (let index = known - 1; index >= 0; index--) {
    const entry = entries[index]!;
    const first = works[index > 0 ? index - 1 : 0]! - last;
    const second = works[index > 1 ? index - 2 : 0]! - before;
    const pause = entry.gap - gap;
    const distance =
      distances[index]! / BANDWIDTH +
      lagWeight * (0.7 * first * first + 0.3 * second * second) +
      0.3 * pause * pause;
    const far = 1 + distance / 3;
    const age = known - index;
    const weight = (1 + bonus) / (far * far * far * (age > settled ? 3 + 0.03 * age : 1 + 0.01 * age));
    bonus *= 0.8;
    // The linear adjustment is only roughly right, so it is applied in part.
    const value = (values[index] = works[index]! + 0.7 * (adjusted[index]! - works[index]!));
    // Relative error is least at the median weighted by 1 / time; (1 + x / 8)⁸ stands in for the exponential.
    let speed = 1 + clamp(base - value, -2, 2) / 8;
    speed *= speed;
    speed *= speed;
    votes[index] = weight * speed * speed;
    total += weight;
    nearMiss += weight * entry.miss;
    anyMiss += entry.miss;
  }
  const usual = anyMiss / known + 1e-6;
  // Two imagined runs of the usual error keep a few neighbours from deciding alone.
  return (nearMiss + 2 * usual) / (total + 2) / usual;
}

/** Median of the last three adjusted runs that started a whole number of periods before `time`. */
function inSeason(
  { entries, settled }: Track,
  time: number | undefined,
  periodMs: number,
): number | undefined {
  const { adjusted, values } = scratch;
  const first = entries[0]!.time;
  if (time === undefined || first === null || time - first < 0.98 * periodMs) return undefined;
  let found = 0;
  let nextPeriods = 0.5;
  for (let index = entries.length - 1; index >= Math.max(0, entries.length - settled) && found < 3; index--) {
    const periods = (time - (entries[index]!.time ?? time)) / periodMs;
    if (periods < nextPeriods || Math.abs(periods - Math.round(periods)) > 0.02) continue;
    values[found++] = adjusted[index]!;
    nextPeriods = periods + 0.5;
  }
  return found === 0 ? undefined : medianInPlace(values, found);
}

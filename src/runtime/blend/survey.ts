import { clamp } from '../../core/statistics.js';
import { inSeason, vote } from './analogs.js';
import { MOST_SLOTS, PROBE_SLOTS, type Readings, usableSlots } from './readings.js';
import { medianOfLast } from './select.js';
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
  /** The quickest and slowest runs. */
  least: number;
  most: number;
  /** Adjusted runs at this time of the day, and of the week. */
  daily: number;
  weekly: number;
}

const LEVEL_RUNS = 40;
/** A reading further off than this (12 times, for a probe) is treated as this far off. */
export const REACH = 2.5;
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
};

/** `track` must hold a run. O(runs × slots). */
export function survey(track: Track, query: Query, lens: Lens): Survey {
  const { works, adjusted, distances } = scratch;
  const known = track.entries.length;
  const inputs = centre(track, query, lens);
  let effect = 0;
  for (let slot = 0; slot < inputs.length; slot++) effect += lens.weights[slot]! * inputs[slot]!;
  adjust(track, query, lens);
  const gap = gapAt(track, query.time);
  const fresh = freshness(track, gap);
  // Where steps come and go, the last one is unlikely to have outlasted a long pause.
  const settled = fresh < 0.5 && track.departure === 0 ? known : Math.max(track.settled, 1);
  const base = medianOfLast(adjusted, known, Math.min(LEVEL_RUNS, settled));
  const { analog, roughness } = vote(track, scratch, { gap, fresh, base, settled, scatter: lens.scatter });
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
    middle: medianOfLast(adjusted, known, Math.min(9, settled)),
    short: medianOfLast(adjusted, known, 3),
    last: adjusted[known - 1]!,
    before: adjusted[Math.max(0, known - 2)]!,
    plainLast: works[known - 1]!,
    plainBefore: works[Math.max(0, known - 2)]!,
    likeness: inputs.length === 0 ? 0 : 1 / (1 + distances[known - 1]! / 0.1),
    fresh,
    analog,
    roughness,
    least,
    most,
    daily: inSeason(track, scratch, query.time, DAY_MS) ?? base,
    weekly: inSeason(track, scratch, query.time, 7 * DAY_MS) ?? base,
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

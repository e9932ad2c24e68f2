import { clamp } from '../../core/statistics.js';
import { medianInPlace, weightedMedianInPlace } from './select.js';
import { type Track, TRACK_LENGTH } from './track.js';

/** A track's runs set against the run to be predicted, oldest first. */
export interface Comparison {
  /** Log time without size. */
  works: Float64Array;
  /** The same, moved to the present readings. */
  adjusted: Float64Array;
  /** Squared distance from the present readings. */
  distances: Float64Array;
}

/** Where the run to be predicted stands; see `Survey`, `Lens` and `Track` for the fields. */
export interface Moment {
  gap: number;
  fresh: number;
  base: number;
  settled: number;
  scatter: number;
}

/** Squared distance in readings at which a run counts as unlike the present one. */
const BANDWIDTH = 0.03;
const scratch = { values: new Float64Array(TRACK_LENGTH), votes: new Float64Array(TRACK_LENGTH) };

/**
 * Nearest neighbours with soft edges. A run's vote grows with how recent it is, and with how much its readings,
 * its pause and the two runs before it resemble the present ones.
 */
export function vote(
  track: Track,
  { works, adjusted, distances }: Comparison,
  moment: Moment,
): { analog: number; roughness: number } {
  const { values, votes } = scratch;
  const { gap, fresh, base, settled, scatter } = moment;
  const { entries } = track;
  // Runs from before a step count for little, unless the old level is likely to return.
  const outdated = track.departure === 0 ? 2 : 15;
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
    const weight = (1 + bonus) / (far * far * far * (age > settled ? outdated : 1) * (1 + 0.01 * age));
    bonus *= 0.8;
    // The linear adjustment is only roughly right, so it is applied in part.
    const value = (values[index] = works[index]! + 0.7 * (adjusted[index]! - works[index]!));
    // Relative error is least at the median weighted by 1 / time; (1 + x / 8)⁸ stands in for the exponential.
    let speed = 1 + clamp(base - value, -2, 2) / 8;
    speed *= speed;
    speed *= speed;
    votes[index] = weight * speed * speed;
    total += weight;
    nearMiss += weight * (entry.miss + 1e-6);
    anyMiss += entry.miss;
  }
  const usual = anyMiss / known + 1e-6;
  // Two imagined runs of the usual error keep a few neighbours from deciding alone.
  const roughness = (nearMiss + 2 * usual) / (total + 2) / usual;
  return { analog: weightedMedianInPlace(values, votes, known), roughness };
}

/** Median of the last three adjusted runs that started a whole number of periods before `time`. */
export function inSeason(
  { entries, settled }: Track,
  { adjusted }: Comparison,
  time: number | undefined,
  periodMs: number,
): number | undefined {
  const { values } = scratch;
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

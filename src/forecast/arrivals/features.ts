import { clamp } from '../../core/statistics.js';
import type { ClockChange } from './cycles.js';
import type { CountHistory } from './count-history.js';
import type { Stops } from './stops.js';

/** A history and what repeats in it. */
export interface Seasons {
  history: CountHistory;
  stops: Stops;
  /** In steps, shortest first. */
  periods: number[];
  daySteps: number;
  clockChange?: ClockChange;
}

/** The lengths, in steps, of the moving averages. */
const AVERAGES = [1, 2, 4, 16, 64, 256, 2048];
/** The average that the others are measured from, and that a forecast with no evidence gives. */
export const BASE = 3;
export const LONGEST = AVERAGES.length - 1;
const PER_PERIOD = 7;
/** How many earlier cycles make a seasonal profile. */
const CYCLES = 6;
/** A profile is smoothed over this share of its period on either side. */
const SMOOTHING = 1 / 16;
/** And over no more than this share of a day. */
const MOST_SMOOTHING = 1 / 36;
/** A long average may differ from the next shorter one by this many standard errors of that one. */
const TOLERATED_ERRORS = 3.5;
const NOISE_STEPS = 256;
/** How much an anomaly may grow when it is carried from a quiet part of the cycle to a busy one. */
const MOST_GROWTH = 3;

/** With the one that {@link situationOf} adds. */
export function featureCount({ periods }: Seasons): number {
  return AVERAGES.length + PER_PERIOD * periods.length + 1;
}

/** The means, over earlier cycles, of what lay a whole number of periods before some steps. */
interface Profile {
  window: number;
  /** The window in the latest cycle alone. */
  latest: number;
  /** The window and its surroundings. */
  smoothed: number;
  /** The 1, 4 and 16 steps before the origin, and a whole period or more. NaN if no origin was observed. */
  before1: number;
  before4: number;
  before16: number;
  beforeLong: number;
}

/**
 * Simple forecasts of the mean count of the steps from `from` to `to`, all made from the steps before `origin`: moving
 * averages, and for each period its profile, corrected by how the latest steps differ from it. `nearby` tells that a
 * burst is near, even if it may fall some steps aside.
 */
export function featuresOf(
  seasons: Seasons,
  origin: number,
  from: number,
  to: number,
): { inputs: number[]; nearby: number } {
  const { periods } = seasons;
  const history = seasons.stops.flow;
  const inputs = AVERAGES.map((steps) => history.mean(origin - steps, origin));
  for (let index = inputs.length - 1; index >= 0; index--)
    if (Number.isNaN(inputs[index])) inputs[index] = inputs[index + 1] ?? 0;
  const last1 = inputs[AVERAGES.indexOf(1)]!;
  const last4 = inputs[AVERAGES.indexOf(4)]!;
  const last16 = inputs[BASE]!;
  // After a change of level, long averages are pulled along by the short ones (Lepski's method).
  const tolerance = TOLERATED_ERRORS * history.noise(origin - NOISE_STEPS, origin);
  for (let index = BASE + 1; index < AVERAGES.length; index++)
    inputs[index] = near(inputs[index]!, inputs[index - 1]!, tolerance / Math.sqrt(AVERAGES[index - 1]!));

  let [nearby, nearbyWithinDay] = [0, 0];
  for (const period of periods) {
    const long = Math.max(period, AVERAGES[BASE + 1]!);
    // A stop in the only earlier cycle may be the first of many.
    const profile =
      profileOf(history, seasons, period, long, origin, from, to) ??
      profileOf(seasons.history, seasons, period, long, origin, from, to);
    if (!profile) {
      // Not a whole cycle yet, so the next shorter period stands in.
      const shorter = inputs.length > AVERAGES.length ? inputs.slice(-PER_PERIOD) : [];
      for (let index = 0; index < PER_PERIOD; index++) inputs.push(shorter[index] ?? last16);
      continue;
    }
    const { window, before4, before16 } = profile;
    const quick = carried(window, before16, last16);
    const slow = carried(window, profile.beforeLong, history.mean(origin - long, origin));
    const growth = Math.max(1, (window + 1) / (before16 + 1) || 1);
    const steady = near(slow, quick, (growth * tolerance) / Math.sqrt(AVERAGES[BASE]!));
    const level = Math.min((steady + 1) / (window + 1), MOST_GROWTH);
    const smoothed = Math.max(0, steady + level * (profile.smoothed - window));
    // A burst that has not come at its usual step may still come, and one that came early will not come again.
    const owed = Math.max(0, steady + ((4 * (level * before4 - last4)) / Math.max(to - origin, 4) || 0));
    inputs.push(carried(window, profile.before1, last1), carried(window, before4, last4));
    inputs.push(quick, steady, smoothed, owed, Math.max(0, steady + level * (profile.latest - window)));
    // A week's profile holds the day's, and knows the days on which that does not apply.
    if (period > seasons.daySteps) nearby = nearbyWithinDay;
    nearby = Math.max(nearby, smoothed, owed);
    if (period < seasons.daySteps) nearbyWithinDay = nearby;
  }
  return { inputs, nearby };
}

/** A NaN tolerance leaves the value as it is. */
function near(value: number, centre: number, tolerance: number): number {
  return clamp(value, centre - tolerance, centre + tolerance);
}

/** The profile's `expected`, plus the anomaly of steps that were `actual` where the profile has `usual`. */
function carried(expected: number, usual: number, actual: number): number {
  const growth = Math.min((expected + 1) / (usual + 1), MOST_GROWTH);
  return Math.max(0, expected + (growth * (actual - usual) || 0));
}

/** Undefined when the window was observed in no earlier cycle. */
function profileOf(
  history: CountHistory,
  { daySteps, clockChange }: Seasons,
  period: number,
  long: number,
  origin: number,
  from: number,
  to: number,
): Profile | undefined {
  const margin = Math.max(1, Math.round(Math.min(SMOOTHING * period, MOST_SMOOTHING * daySteps)));
  const change = period >= daySteps && clockChange && from >= clockChange.at ? clockChange : undefined;
  const nearest = Math.ceil((to - origin) / period);
  let latest = NaN;
  let [cycles, origins] = [0, 0];
  let [window, smoothed, before1, before4, before16, beforeLong] = [0, 0, 0, 0, 0, 0];
  for (let cycle = nearest; cycle < nearest + CYCLES; cycle++) {
    let lag = Math.round(cycle * period);
    if (change && from - lag < change.at) lag += Math.round(change.steps);
    if (to - lag <= history.first) break;
    const count = history.mean(from - lag, Math.min(origin, to - lag));
    if (Number.isNaN(count)) continue;
    if (cycles++ === 0) latest = count;
    const then = origin - lag;
    window += count;
    smoothed += history.mean(from - lag - margin, Math.min(origin, to - lag + margin));
    const last = history.mean(then - 1, then);
    if (Number.isNaN(last)) continue;
    origins++;
    before1 += last;
    before4 += history.mean(then - 4, then);
    before16 += history.mean(then - 16, then);
    beforeLong += history.mean(then - long, then);
  }
  if (cycles === 0) return undefined;
  return {
    latest,
    window: window / cycles,
    smoothed: smoothed / cycles,
    before1: before1 / origins,
    before4: before4 / origins,
    before16: before16 / origins,
    beforeLong: beforeLong / origins,
  };
}

import { clamp, mean } from '../../core/statistics.js';
import type { CountHistory } from './count-history.js';
import type { ClockChange } from './cycles.js';
import type { Stops } from './stops.js';

/** A history and what repeats in it. */
export interface Seasons {
  history: CountHistory;
  stops: Stops;
  /** In steps, shortest first. */
  periods: number[];
  daySteps: number;
  clockChange?: ClockChange;
  /** The steps before this one are learnt from. */
  end: number;
}

/** What was known at an origin about a later window. Counts are means per step. */
export interface Situation {
  /** Simple forecasts, for a regression to combine. The first is the last step's count. */
  forecasts: number[];
  /** The one that stands where there is no evidence for the others. */
  base: number;
  /** The mean count of a long time before. */
  usual: number;
  /** The most that any cycle leads one to expect in or around the window. */
  nearby: number;
  /** The size of error to expect. */
  scale: number;
  /** For how many steps the flow has been stopped. */
  stopped: number;
  /** What then arrived. NaN while that is not known. */
  count: number;
}

/** The lengths, in steps, of the moving averages. */
const AVERAGES = [1, 2, 4, 16, 64, 256, 2048];
const BASE_STEPS = 16;
const BASE = AVERAGES.indexOf(BASE_STEPS);
/** A long average may differ from the next shorter one by this many standard errors of that one. */
const TOLERATED_ERRORS = 3;
const NOISE_STEPS = 256;
const FORECASTS_PER_PERIOD = 7;
/** How many earlier cycles make a seasonal profile. */
const CYCLES = 6;
/** A profile is smoothed over this share of its period on either side. */
const SMOOTHING = 1 / 16;
/** And over no more than this share of a day. */
const MOST_SMOOTHING = 1 / 36;
/** How much an anomaly may grow when it is carried from a quiet part of the cycle to a busy one. */
const MOST_GROWTH = 3;
/** The expected size of an error is the sum of these shares of four signs of it. */
const SHARES = { disagreement: 0.5, poisson: 0.7, noise: 0.3, level: 0.02 };
/** In jobs a window: what a queue that has had none is taken to get, so that a scale is never zero. */
const LEAST_COUNT = 0.1;

/** Steps from `from` up to `to`, as seen from an earlier `origin`: only the steps before that are known. */
export interface Window {
  origin: number;
  from: number;
  to: number;
}

/** `width` is the length of window that the errors are judged for. */
export function situationOf(seasons: Seasons, window: Window, width: number): Situation {
  const { history, stops, periods } = seasons;
  const { origin, from, to } = window;
  const forecasts: number[] = [];
  for (const steps of AVERAGES) forecasts.push(stops.flow.mean(origin - steps, origin));
  for (let index = forecasts.length - 1; index >= 0; index--)
    if (Number.isNaN(forecasts[index])) forecasts[index] = forecasts[index + 1] ?? 0;
  const base = forecasts[BASE]!;
  const longest = forecasts.at(-1)!;
  // After a change of level, long averages are pulled along by the short ones (Lepski's method).
  const tolerance = TOLERATED_ERRORS * stops.flow.noise(origin - NOISE_STEPS, origin);
  for (let index = BASE + 1; index < AVERAGES.length; index++)
    forecasts[index] = near(forecasts[index]!, forecasts[index - 1]!, tolerance, AVERAGES[index - 1]!);
  const usual = Math.max(longest, forecasts.at(-1)!);
  let nearby = 0;
  for (const period of periods) {
    const seasonal = seasonalForecasts(seasons, period, window, base, tolerance);
    for (const forecast of seasonal) forecasts.push(forecast);
    // A week's profile holds the day's, and knows the days on which that does not apply.
    if (period < seasons.daySteps || period === periods.at(-1))
      nearby = Math.max(nearby, seasonal.at(-2)!, seasonal.at(-1)!);
  }

  // The shortest averages are left out, or one burst would pass for a new level.
  const steady = forecasts.slice(BASE);
  const level = mean(steady);
  const disagreement =
    steady.reduce((total, forecast) => total + Math.abs(forecast - level), 0) / steady.length;
  const poisson = Math.sqrt((Math.max(level, longest / 4) + LEAST_COUNT / width) / width);
  const noise = stops.flow.noise(origin - AVERAGES.at(-1)!, origin) / Math.sqrt(width) || 0;
  const scale =
    SHARES.disagreement * disagreement +
    SHARES.poisson * poisson +
    SHARES.noise * noise +
    SHARES.level * level;
  // With no jobs at all as one more forecast, the fit can lean towards the calm between clumps.
  forecasts.push(0);
  return {
    forecasts,
    base,
    usual,
    nearby,
    scale,
    stopped: stops.ageAt(origin),
    count: history.mean(from, to),
  };
}

/** `value`, kept near a mean of some `steps` that each vary by `tolerance`. A NaN tolerance leaves it as it is. */
function near(value: number, centre: number, tolerance: number, steps: number): number {
  return clamp(value, centre - tolerance / Math.sqrt(steps), centre + tolerance / Math.sqrt(steps));
}

/**
 * The window's mean in earlier cycles, corrected by how the latest 1, 4 and 16 steps and the latest period differ from
 * theirs; its count in the latest cycle alone, for a pattern that has changed; and two forecasts for bursts that are
 * early or late. If no earlier cycle was observed, `base` stands in for each.
 */
function seasonalForecasts(
  seasons: Seasons,
  period: number,
  window: Window,
  base: number,
  tolerance: number,
): number[] {
  const { origin, from, to } = window;
  const { flow } = seasons.stops;
  const lags = lagsOf(seasons, period, window);
  if (lags.length === 0) return Array<number>(FORECASTS_PER_PERIOD).fill(base);
  const expected = profileOf(flow, lags, origin, from, to);
  const usual4 = profileOf(flow, lags, origin, origin - 4, origin);
  const usual16 = profileOf(flow, lags, origin, origin - BASE_STEPS, origin);
  const corrected = (
    steps: number,
    usual = profileOf(flow, lags, origin, origin - steps, origin),
  ): number => {
    const growth = Math.min((expected + 1) / (usual + 1), MOST_GROWTH);
    return Math.max(0, expected + (growth * (flow.mean(origin - steps, origin) - usual) || 0));
  };
  const quick = corrected(BASE_STEPS, usual16);
  const rise = Math.max(1, (expected + 1) / (usual16 + 1) || 1);
  const slow = near(corrected(Math.max(period, AVERAGES[BASE + 1]!)), quick, rise * tolerance, BASE_STEPS);
  const margin = Math.max(1, Math.round(Math.min(SMOOTHING * period, MOST_SMOOTHING * seasons.daySteps)));
  const around = profileOf(flow, lags, origin, from - margin, to + margin);
  const growth = Math.min((slow + 1) / (expected + 1), MOST_GROWTH);
  const smoothed = Math.max(0, slow + growth * (around - expected));
  // A burst that has not come at its usual step may still come, and one that came early will not come again.
  const missing = 4 * (growth * usual4 - flow.mean(origin - 4, origin)) || 0;
  const owed = Math.max(0, slow + missing / Math.max(to - origin, 4));
  const latest = Math.max(0, slow + growth * (profileOf(flow, [lags[0]!], origin, from, to) - expected));
  return [corrected(1), corrected(4, usual4), quick, slow, latest, smoothed, owed];
}

/** The mean count of some steps, as far as they lie before `origin` when moved back by each of `lags`. NaN if unobserved. */
function profileOf(flow: CountHistory, lags: number[], origin: number, from: number, to: number): number {
  let total = 0;
  let cycles = 0;
  for (const lag of lags) {
    const count = flow.mean(from - lag, Math.min(origin, to - lag));
    if (Number.isNaN(count)) continue;
    total += count;
    cycles++;
  }
  return total / cycles;
}

/** How many steps back the window lay in each of the latest cycles in which it was observed. */
function lagsOf({ stops, daySteps, clockChange }: Seasons, period: number, window: Window): number[] {
  const { origin, from, to } = window;
  const change = period >= daySteps && clockChange && from >= clockChange.at ? clockChange : undefined;
  const nearest = Math.ceil((to - origin) / period);
  const lags: number[] = [];
  for (let cycle = nearest; cycle < nearest + CYCLES; cycle++) {
    let lag = Math.round(cycle * period);
    if (change && from - lag < change.at) lag += Math.round(change.steps);
    if (stops.flow.observed(from - lag, Math.min(origin, to - lag)) > 0) lags.push(lag);
  }
  return lags;
}

import { mean, median } from '../../core/statistics.js';
import { sizeTrend, type SizeTrend } from './size-trend.js';
import type { MemoryPeak } from './usage-log.js';

export interface Rescaler {
  /** What each earlier run would use now, at the size asked about. */
  rescaled: MemoryPeak[];
  /** The log of what a recent run would have used at the size asked about. */
  atSize: (peak: MemoryPeak) => number;
  /** How far that size is above all those seen, and what was added for it, both in log. */
  past: { size: number; growth: number };
}

/** The job's level at a run is the median of so many runs to each side, and of at least five in all. */
const LEVEL_REACH = 7;
/** A rise in the level is followed at once, and a fall when it has lasted so many runs. */
const RUNS_OF_A_FALL = 20;
/** The level is taken to move only if that leaves less than this share of the variance. */
const MOST_VARIANCE_LEFT = 0.5;

/**
 * Splits log memory into a trend on size and a level that moves with time, by backfitting. `kills` are those since the
 * last success. They give the trend when nothing has succeeded.
 */
export function rescalerOf(
  earlier: MemoryPeak[],
  kills: MemoryPeak[],
  logSize: number | undefined,
): Rescaler {
  const finished = earlier.filter((peak) => !peak.killed);
  const fit = (peaks: MemoryPeak[]): SizeTrend | undefined =>
    logSize === undefined ? undefined : sizeTrend(peaks);
  let trend = fit(finished.length > 0 ? finished : kills);
  const residual = (peak: MemoryPeak): number => peak.value - (trend?.at(peak.logSize) ?? 0);
  let levels = movingLevels(finished.map(residual));
  for (let pass = 0; levels && trend && pass < 2; pass++) {
    trend = fit(finished.map((peak, index) => ({ ...peak, value: peak.value - levels![index]! })));
    levels = runningMedians(finished.map(residual));
  }

  const beyond = (size: number | undefined): number => (trend && size !== undefined ? trend.beyond(size) : 0);
  const wanted = (trend?.at(logSize) ?? 0) + beyond(logSize);
  const now = levels ? nextLevel(levels) : 0;
  const atSize = (peak: MemoryPeak): number => residual(peak) - beyond(peak.logSize) + wanted;
  let next = 0;
  // A kill belongs to the level of the success that followed it.
  const levelOf = (peak: MemoryPeak): number => levels?.[peak.killed ? next : next++] ?? 0;
  return {
    rescaled: earlier.map((peak) => ({ value: atSize(peak) - levelOf(peak) + now, killed: peak.killed })),
    atSize,
    past: { size: trend ? Math.max(0, logSize! - trend.largest) : 0, growth: beyond(logSize) },
  };
}

/** A running median lags behind steady growth, which unlike a step shows in both halves of the latest runs. */
function nextLevel(levels: number[]): number {
  const latest = levels.slice(-RUNS_OF_A_FALL);
  const half = RUNS_OF_A_FALL / 2;
  const growth = Math.min(latest[half]! - latest[0]!, latest.at(-1)! - latest[half]!) / half;
  return Math.max(...latest) + LEVEL_REACH * Math.max(0, growth);
}

/** Undefined for values that only scatter round one level. */
function movingLevels(values: number[]): number[] | undefined {
  if (values.length < RUNS_OF_A_FALL) return undefined;
  const levels = runningMedians(values);
  const centre = mean(values);
  const left = mean(values.map((value, index) => (value - levels[index]!) ** 2));
  return left < MOST_VARIANCE_LEFT * mean(values.map((value) => (value - centre) ** 2)) ? levels : undefined;
}

/** Each window is centred, and so shorter near the ends, which keeps a step where it is. */
function runningMedians(values: number[]): number[] {
  const last = values.length - 1;
  return values.map((_, index) => {
    const centre = Math.min(Math.max(index, 2), last - 2);
    const reach = Math.min(LEVEL_REACH, centre, last - centre);
    return median(values.slice(centre - reach, centre + reach + 1));
  });
}

import { mean } from '../../../core/statistics.js';
import { LONGEST_MEMORY } from './rich-features.js';

/** Cycles are looked for in the latest samples only, which bounds the cost. */
const MOST_SAMPLES = 8192;
const LONGEST_PERIOD = LONGEST_MEMORY / 2;
/** The autocorrelation of n samples of noise reaches about this over √n at one of a thousand lags. */
const NOISE_PEAK = 4;
/** That of their differences varies more. */
const DIFFERENCE_NOISE_RATIO = 1.5;
/** A period has to fit this many times into the longest run. */
const LEAST_CYCLES = 2.5;
/** Multiples of a period correlate as well as it does, so the shortest lag with this share of the best strength wins. */
const NEAR_BEST_SHARE = 0.85;

/**
 * Up to two cycle lengths, in samples: the strongest in the autocorrelation of the ranks, which finds slow
 * waves, and in that of their differences, which finds sharp, regular bursts. `sorted` holds all the values.
 */
export function findPeriods(columns: Float64Array[], sorted: Float64Array): number[] {
  const ranked: Float64Array[] = [];
  let room = MOST_SAMPLES;
  for (const column of columns.toReversed()) {
    if (room === 0) break;
    const ranks = column.slice(-room).map((value) => rankOf(value, sorted));
    const centre = mean(ranks);
    ranked.push(ranks.map((rank) => rank - centre));
    room -= ranks.length;
  }
  const longest = Math.min(
    LONGEST_PERIOD,
    Math.floor(Math.max(...ranked.map(({ length }) => length)) / LEAST_CYCLES),
  );
  const levels = autocovariance(ranked, longest + 3);
  // The autocovariance of differences is the negated second difference of the autocovariance.
  const changes = levels
    .slice(0, -1)
    .map((value, lag) => 2 * value - levels[Math.abs(lag - 1)]! - levels[lag + 1]!);
  const least = NOISE_PEAK / Math.sqrt(MOST_SAMPLES - room);
  const slow = strongestPeak(levels, longest, least);
  const sharp = strongestPeak(changes, longest, least * DIFFERENCE_NOISE_RATIO, slow);
  return [slow, sharp].filter((period) => period !== undefined);
}

function rankOf(value: number, sorted: Float64Array): number {
  if (Number.isNaN(value)) return 0.5;
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle]! < value) low = middle + 1;
    else high = middle;
  }
  return low / sorted.length;
}

function autocovariance(series: Float64Array[], lags: number): Float64Array {
  const covariance = new Float64Array(lags);
  for (let lag = 0; lag < lags; lag++) {
    let total = 0;
    let pairs = 0;
    for (const values of series) {
      total += laggedProduct(values, lag);
      pairs += Math.max(0, values.length - lag);
    }
    covariance[lag] = total / Math.max(1, pairs);
  }
  return covariance;
}

function laggedProduct(values: Float64Array, lag: number): number {
  let total = 0;
  for (let index = lag; index < values.length; index++) total += values[index]! * values[index - lag]!;
  return total;
}

function strongestPeak(
  covariance: Float64Array,
  longest: number,
  least: number,
  taken?: number,
): number | undefined {
  const peaks: { lag: number; strength: number }[] = [];
  let trough = Infinity;
  for (let lag = 2; lag <= longest; lag++) {
    const value = covariance[lag]!;
    trough = Math.min(trough, covariance[lag - 1]!);
    if (lag === taken || value <= covariance[lag - 1]! || value < covariance[lag + 1]!) continue;
    // A peak has to be the highest within a quarter of its lag.
    const reach = lag >> 2;
    if (
      covariance
        .subarray(lag - reach, lag + reach)
        .some((other, at) => other > value && lag - reach + at !== taken)
    )
      continue;
    // A series that drifts correlates at every lag; only what stands above the dip before it is a cycle.
    const strength = (value - Math.max(0, trough)) / covariance[0]!;
    if (strength > least) peaks.push({ lag, strength });
  }
  const best = Math.max(...peaks.map(({ strength }) => strength));
  return peaks.find(({ strength }) => strength >= NEAR_BEST_SHARE * best)?.lag;
}

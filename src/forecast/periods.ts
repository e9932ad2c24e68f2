import { dot, mean, sum } from '../core/statistics.js';

const FEWEST_STEPS = 8;
/** A peak of the autocorrelation counts when it stands this many standard errors above zero. */
const SIGNIFICANCE = 4.2;
/** Every multiple of a period is a peak too, so the first peak that reaches this share of the highest is taken. */
const SHARE_OF_HIGHEST = 0.8;
/** The top of a peak lies within this share of its lag. */
const PEAK_WIDTH = 0.25;
/** A sum of squares below this is rounding. */
const NEGLIGIBLE = 1e-9;
const LEAST_T = 3;
const NEARLY_ALL = 0.75;
/** Blurred series are more alike by chance. */
const NEARLY_ALL_BLURRED = 0.85;
const MOST_UNMATCHED = 0.15;
/** The share of its period by which a burst may be early or late. */
const JITTER = 1 / 8;
/** Two periods that differ by less than this share are the same. */
const SAME_PERIOD = 0.02;
/** The widths, in steps, over which counts are spread, so that bursts which are a little early or late still overlap. */
const BLURS = [3, 6, 18];
/** A period found that way is at least this many of its blurs long. */
const BLURS_PER_PERIOD = 4;

/**
 * The lengths, in steps, of up to two cycles in a series: sharp, regular bursts, and a slow wave or uneven bursts.
 * NaN stands for a value that was not observed. Outliers should have been tamed, as by roots or ranks. O(n log n).
 */
export function findPeriods(levels: Float64Array, longest = Infinity): number[] {
  // Changes show a cron job on top of a slow wave, and levels show the wave.
  const sharp = strongestPeriod(
    levels.map((level, index) => level - (levels[index - 1] ?? level)),
    longest,
  );
  for (const blur of BLURS) {
    const period = strongestPeriod(movingSum(movingSum(centre(levels), blur), blur), longest, blur);
    // Uneven bursts line up exactly only by chance, at some lag near the period or one of its multiples.
    if (period > 0) return distinctPeriods([Math.abs(sharp - period) > blur ? sharp : 0, period]);
  }
  return distinctPeriods([sharp, strongestPeriod(levels, longest)]);
}

/** Without zeros, and without those that are nearly the same as an earlier one. */
export function distinctPeriods(periods: number[]): number[] {
  return periods.filter(
    (period, index) =>
      period > 0 && !periods.slice(0, index).some((known) => Math.abs(period / known - 1) < SAME_PERIOD),
  );
}

function movingSum(series: Float64Array, width: number): Float64Array {
  let total = 0;
  return series.map((value, index) => (total += value - (index >= width ? series[index - width]! : 0)));
}

/** Zero when there is none. About `blur` steps of the series count as one piece of evidence. */
export function strongestPeriod(series: Float64Array, longest = Infinity, blur = 1): number {
  const correlations = autocorrelation(series);
  const peaks: { lag: number; score: number }[] = [];
  let trough = 1;
  for (let lag = 2; lag < correlations.length - 1 && lag <= longest; lag++) {
    const value = correlations[lag]!;
    trough = Math.min(trough, correlations[lag - 1]!);
    if (value <= correlations[lag - 1]! || value < correlations[lag + 1]!) continue;
    // A trend correlates at every lag, so a peak is measured from the lowest point before it.
    const score = (value - Math.max(0, trough)) * Math.sqrt(series.length - lag);
    if (score > SIGNIFICANCE) peaks.push({ lag, score });
  }
  const highest = Math.max(...peaks.map(({ score }) => score));
  let peak = peaks.find(({ score }) => score >= SHARE_OF_HIGHEST * highest);
  // Noise leaves many small peaks on the way up a slow wave's.
  const reach = (1 + PEAK_WIDTH) * (peak?.lag ?? 0);
  for (const other of peaks) if (other.lag <= reach && other.score > peak!.score) peak = other;
  if (blur > 1 && peak && peak.lag < BLURS_PER_PERIOD * blur) return 0;
  return peak && isMoreThanChance(series, peak.lag, blur) ? refine(peak.lag, correlations) : 0;
}

/**
 * Among a few bursts at random times, two pairs are often equally far apart. So either many steps must add to the
 * correlation (a t-statistic with White's standard error), or nearly everything must repeat, give or take a few steps.
 */
function isMoreThanChance(series: Float64Array, lag: number, blur: number): boolean {
  // Each about its own mean, or a quiet start would seem to foretell a quiet end.
  const [later, earlier] = [centre(series.subarray(lag)), centre(series.subarray(0, -lag))];
  const energy = (values: Float64Array): number => dot(values, values);
  const products = later.map((value, index) => value * earlier[index]!);
  const box = movingSum(later, Math.ceil(lag * JITTER));
  const earlierBox = movingSum(earlier, Math.ceil(lag * JITTER));
  const [size, earlierSize] = [energy(box), energy(earlierBox)];
  if (!(size > NEGLIGIBLE && earlierSize > NEGLIGIBLE)) return false;
  if (2 * lag <= series.length && sum(products) > LEAST_T * Math.sqrt((2 * blur - 1) * energy(products)))
    return true;
  const centred = centre(series);
  // Where the lag is over half the series, the steps in the middle are compared with nothing.
  const unmatched = energy(centred.subarray(centred.length - lag, lag)) / energy(centred);
  const least = blur > 1 ? NEARLY_ALL_BLURRED : NEARLY_ALL;
  return unmatched < MOST_UNMATCHED && dot(box, earlierBox) > least * Math.sqrt(size * earlierSize);
}

/** A period is seldom a whole number of steps. The peaks at its multiples give the fraction. */
function refine(lag: number, correlations: Float64Array): number {
  let period = lag;
  for (let multiple = 2; multiple <= 16 && multiple * period + 2 < correlations.length; multiple *= 2) {
    const near = Math.round(multiple * period);
    const best = [near - 1, near + 1].reduce(
      (one, other) => (correlations[other]! > correlations[one]! ? other : one),
      near,
    );
    period = best / multiple;
  }
  return period;
}

/** Pearson's correlation of the overlapping parts at each lag, about the whole series' mean. */
function autocorrelation(series: Float64Array): Float64Array {
  if (series.length < FEWEST_STEPS) return new Float64Array(0);
  const centred = centre(series);
  const products = laggedProducts(centred);
  const negligible = NEGLIGIBLE * (products[0]! + 1);
  let head = products[0]!;
  let tail = head;
  return products.map((product, lag) => {
    const correlation = Math.min(head, tail) > negligible ? product / Math.sqrt(head * tail) : 0;
    head -= centred[series.length - 1 - lag]! ** 2;
    tail -= centred[lag]! ** 2;
    return correlation;
  });
}

/** Less its mean. Gaps count as the mean. */
function centre(series: Float64Array): Float64Array {
  const average = mean(series.filter((value) => !Number.isNaN(value)));
  return series.map((value) => value - average || 0);
}

/**
 * The sum of `values[i] × values[i + lag]` for every lag, as the transform of the power spectrum
 * (Wiener–Khinchin). O(n log n).
 */
export function laggedProducts(values: Float64Array): Float64Array {
  const size = 2 ** Math.ceil(Math.log2(2 * values.length));
  const padded = new Float64Array(size);
  padded.set(values);
  const [real, imaginary] = transform(padded);
  // The spectrum is real and even, so its forward and inverse transforms are the same.
  const [products] = transform(real.map((part, index) => (part ** 2 + imaginary[index]! ** 2) / size));
  return products.subarray(0, values.length);
}

/** The radix-2 fast Fourier transform, in Stockham's form, which needs no reordering. It overwrites `real`. */
function transform(real: Float64Array): [real: Float64Array, imaginary: Float64Array] {
  const half = real.length / 2;
  let imaginary: Float64Array = new Float64Array(real.length);
  let [nextReal, nextImaginary]: [Float64Array, Float64Array] = [imaginary.slice(), imaginary.slice()];
  for (let stride = 1; stride <= half; stride *= 2) {
    for (let first = 0; first < half; first += stride) {
      const cos = Math.cos((Math.PI * first) / half);
      const sin = -Math.sin((Math.PI * first) / half);
      for (let index = first; index < first + stride; index++) {
        const realGap = real[index]! - real[index + half]!;
        const imaginaryGap = imaginary[index]! - imaginary[index + half]!;
        nextReal[first + index] = real[index]! + real[index + half]!;
        nextImaginary[first + index] = imaginary[index]! + imaginary[index + half]!;
        nextReal[first + index + stride] = cos * realGap - sin * imaginaryGap;
        nextImaginary[first + index + stride] = cos * imaginaryGap + sin * realGap;
      }
    }
    [real, imaginary, nextReal, nextImaginary] = [nextReal, nextImaginary, real, imaginary];
  }
  return [real, imaginary];
}

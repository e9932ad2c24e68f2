// The one estimator of time and memory limits. Where a prediction sets outliers aside and follows steps down, a limit
// covers the largest run in a long memory: it rises at once and falls slowly.
import { scoreOf } from '../../core/distribution.js';
import { clamp, mean, median, quantile } from '../../core/statistics.js';
import { DAY_MS } from './calendar.js';
import type { LoggedRun } from './run-log.js';

/** What one run needed of a resource. */
export interface Need {
  /** The natural logarithm of the amount, less what the run's size accounts for. */
  value: number;
  run: LoggedRun;
  /**
   * Absent for a run that finished. Any other needed at least this much: `cut` was ended for lack of the resource,
   * `failed` by something else, and `unclear` does not say what limit it had.
   */
  ending?: 'cut' | 'failed' | 'unclear' | undefined;
  /** A `cut` run whose amount is a sample, which may be far below the limit that it hit. */
  isSampled?: boolean | undefined;
}

/** How the logarithm of a resource varies from run to run, as standard deviations. */
export interface Variation {
  /** What is assumed until the runs tell. */
  noise: number;
  /** What even the steadiest history is taken to hide. */
  jitter: number;
  /** How far runs of other kinds lay above their own kind's median, in rising order. */
  excesses?: readonly number[];
}

export interface Bound {
  value: number;
  /** The run that was cut short, if the bound rests on one. */
  cut?: LoggedRun | undefined;
}

/** What ran out is doubled, which reaches any need in a few attempts and wastes at most as much again. */
export const RAISE = Math.LN2;
/** Where every run is to be covered, a margin is added to that, since each step towards the need loses a run. */
const SAFE_RAISE = Math.log(2.4);
/** One run that was cut short is within what a lower confidence allows, so the next gets only this much more. */
export const SMALL_RAISE = Math.log(1.25);
/** Each kill whose sample is below what is usual raises the bound by this much, at most so many times. */
const BLIND = { raise: Math.log(1.5), most: 8 };
/** A run that failed within a tenth of its limit was probably ended by it. */
export const NEAR_LIMIT = Math.log(0.9);
/** A lone run that was cut short at this many times the largest that finished has run away, and more would not help. */
const RUNAWAY = Math.log(50);

/** A run is covered in full for this many days and like runs, and then halves every twentieth of that. */
const MEMORY = { days: 100, runs: 30, undatedRuns: 100, halfLife: 0.05 };
/** A quantile is taken of this many runs. A confidence that they cannot show covers all that are remembered. */
const RANKED_RUNS = 100;
const NOISE_RUNS = 64;
/** The assumed noise counts as this many runs. */
const PRIOR_RUNS = 2;
/** Runs that differ by more than this are of different kinds, which the largest covers without a wider margin. */
const MOST_NOISE = 0.35;
/** The mean distance of a normal value from the nearer of two others, in standard deviations. */
const NEARER_OF_TWO = 0.68;
/** Values within this many standard deviations are of one level. */
const SAME_LEVEL = 3.5;
const LEVEL_RUNS = 20;
/** Growth is measured over this many runs, and added to older values for at most half as many. */
const GROWTH_RUNS = 96;
/** A kind with fewer runs than this is assumed to have peaks like those of the other kinds. */
const FEW_RUNS = 20;

/** The value that the next of `needs`, oldest first, stays within. Undefined if none finished or was cut short. */
export function upperBound(needs: Need[], variation: Variation, confidence: number): Bound | undefined {
  // Runs that were cut short are the high ones, so the level and its growth would seem lower without them.
  const isSeen = needs.map(({ ending, isSampled }) => !ending || (ending === 'cut' && !isSampled));
  const seen = (values: number[], beyondCut = 0): number[] =>
    values.map((value, at) => value + (needs[at]!.ending ? beyondCut : 0)).filter((_, at) => isSeen[at]);
  const asRun = needs.map((need) => need.value);
  const noise = noiseOf([seen(asRun)], variation.noise);
  const values = asOfNow(needs, growthOf(seen(asRun, noise / 2), noise));
  const finished = values.filter((_, index) => !needs[index]!.ending);
  const score = scoreOf(confidence);
  const withMargin = (value: number, spread: number): number =>
    value + Math.sign(score) * Math.hypot(score * variation.jitter, spread);
  // The largest of m values already lies about scoreOf(m / (m + 1)) standard deviations above their level.
  const beyondLargest = (largest: number): number => {
    const peers = finished.filter((value) => value > largest - SAME_LEVEL * noise).length || 1;
    // Where only a few runs are that large, a larger share of those may be lost.
    const lost = Math.min(
      0.5,
      (1 - confidence) * Math.max(1, Math.min(finished.length, RANKED_RUNS) / peers),
    );
    const left = scoreOf(1 - lost) * Math.sqrt(1 + 1 / (peers + 1)) - scoreOf(peers / (peers + 1));
    return score > 0 ? withMargin(largest, noise * Math.max(0, left)) : largest;
  };

  const largest = Math.max(...finished);
  const ownLimit = finished.length > 0 ? beyondLargest(largest) : Infinity;
  let usual = -Infinity;
  if (finished.length > 0) {
    const answered = values.slice(0, needs.findLastIndex((need) => !need.ending) + 1);
    const level = presentLevel(seen(answered, noise / 2), noise);
    usual = withMargin(mean(level), score * noise * Math.sqrt(1 + 1 / (level.length + 1)));
    const excesses = finished.length < FEW_RUNS ? variation.excesses : undefined;
    if (excesses?.length) usual = Math.max(usual, median(finished) + quantile(excesses, confidence));
  }

  const counted: number[] = [];
  /** The runs that were cut short at more than any later run has finished with, and how many in a row had been by then. */
  let cuts: { index: number; value: number; inARow: number }[] = [];
  let streak = 0;
  needs.forEach(({ ending }, index) => {
    const value = values[index]!;
    const isCut =
      ending === 'cut' || (ending === 'unclear' && value > Math.max(largest, ownLimit + NEAR_LIMIT));
    streak = ending ? streak + Number(isCut) : 0;
    if (!ending) cuts = cuts.filter((cut) => cut.value > value);
    else if (value > largest + RUNAWAY && finished.length > 0 && streak < 2) return;
    if (isCut) cuts.push({ index, value, inARow: streak });
    // A run that failed early says nothing of the rest, and must not pull a quantile down.
    if (!ending || isCut || value > largest) counted.push(value);
  });
  if (finished.length === 0 && cuts.length === 0) return undefined;

  const ranked = counted.slice(-RANKED_RUNS);
  const above = (ranked.length + 1) * (1 - confidence);
  const covered =
    above <= 1
      ? beyondLargest(Math.max(...counted))
      : quantile(ranked, clamp((ranked.length - above) / (ranked.length - 1), 0, 1));
  let bound: Bound = { value: Math.max(usual, covered) };
  // Chance explains as many cuts as the confidence allows, give or take two standard deviations.
  const allowed = (Math.min(needs.length, RANKED_RUNS) + 1) * (1 - confidence);
  if (allowed > 1) cuts = cuts.filter(({ index }) => index >= needs.length - RANKED_RUNS);
  const tooMany = allowed <= 1 || cuts.length > allowed + 2 * Math.sqrt(allowed);
  for (const { index, value, inARow } of cuts) {
    if (!tooMany && index < needs.length - 1) continue;
    const { isSampled, run } = needs[index]!;
    const fullRaise = allowed <= 1 ? SAFE_RAISE : RAISE;
    const raise = tooMany || inARow > 1 ? fullRaise : SMALL_RAISE;
    const blind = isSampled && value < largest ? usual + Math.min(inARow, BLIND.most) * BLIND.raise : value;
    const raised = Math.max(blind, value + raise);
    if (raised > bound.value) bound = { value: raised, cut: run };
  }
  return bound;
}

/** The standard deviation of runs round their level, in series of like runs. Peaks, steps and drift hardly move it. */
export function noiseOf(series: Iterable<number[]>, assumed: number): number {
  const distances: number[] = [];
  for (const values of series)
    for (let index = Math.max(1, values.length - NOISE_RUNS); index < values.length; index++) {
      const [value, last] = [values[index]!, values[index - 1]!];
      distances.push(Math.min(Math.abs(value - last), Math.abs(value - (values[index - 2] ?? last))));
    }
  if (distances.length === 0) return assumed;
  const most = 4 * median(distances);
  const seen = Math.min(mean(distances.map((each) => Math.min(each, most))) / NEARER_OF_TWO, MOST_NOISE);
  return Math.sqrt(
    (distances.length * seen ** 2 + PRIOR_RUNS * assumed ** 2) / (distances.length + PRIOR_RUNS),
  );
}

/** Growth per run. Unlike a step, it shows between each third of the latest runs and the next. */
function growthOf(values: number[], noise: number): number {
  const third = Math.floor(Math.min(values.length, GROWTH_RUNS) / 3);
  if (third < 3) return 0;
  const [last, middle, first] = [1, 2, 3].map((back) => median(values.slice(-back * third).slice(0, third)));
  const least = Math.min(middle! - first!, last! - middle!);
  const both = (last! - first!) / 2;
  return least > noise / Math.sqrt(third) ? Math.min(both, 1.5 * least) / third : 0;
}

/** Each value with the growth since its run added, and faded if that run is old. Time without runs ages none. */
function asOfNow(needs: Need[], growth: number): number[] {
  const now = needs.at(-1)?.run.time;
  let since = 0;
  const values = needs.toReversed().map(({ value, run: { time }, ending }) => {
    const later = ending && ending !== 'cut' ? since : since++;
    const age =
      time === undefined || now === undefined
        ? later / MEMORY.undatedRuns
        : Math.min(later / MEMORY.runs, (now - time) / DAY_MS / MEMORY.days);
    const faded = (Math.LN2 * Math.max(0, age - 1)) / MEMORY.halfLife;
    return value + growth * Math.min(later + 1, GROWTH_RUNS / 2) - faded;
  });
  return values.reverse();
}

/** The latest values, back to the first that lies apart from them. */
function presentLevel(values: number[], noise: number): number[] {
  const level = values.slice(-1);
  for (const value of values.slice(-LEVEL_RUNS, -1).reverse()) {
    if (Math.abs(value - mean(level)) > SAME_LEVEL * noise) break;
    level.push(value);
  }
  return level;
}

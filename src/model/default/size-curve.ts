import { clamp, mean } from '../../core/statistics.js';
import { type Check, checkCount, checkFinite, checkNonNegative, checkPositive } from '../../core/checks.js';
import { fields, list, nullable } from '../../core/shapes.js';
import { medianInPlace, medianOfLast } from './select.js';

/**
 * Time as a power of (size + overhead). It is fitted to pairs of runs on one host, because a difference cancels
 * the host's speed and any drift.
 */
export interface SizeCurve {
  exponent: number;
  /** In units of size: the work that an empty input costs. */
  overhead: number;
  /** Standard error of the exponent. */
  exponentError: number;
  /** The latest sizes, and their median. */
  sizes: number[];
  usual: number | null;
  added: number;
  /** Two sizes, and the log of the ratio of their times. */
  pairs: [number, number, number][];
}

export const SIZE_CURVE: Check<SizeCurve> = fields({
  exponent: checkFinite,
  overhead: checkPositive,
  exponentError: checkNonNegative,
  sizes: list(checkNonNegative),
  usual: nullable(checkNonNegative),
  added: checkCount,
  pairs: list(list(checkFinite, 3) as Check<[number, number, number]>),
});

const MOST_PAIRS = 96;
const USUAL_SIZES = 15;
/** Until runs say otherwise, time is proportional to size, give or take this much in the exponent. */
const PRIOR_ERROR = 0.5;
/** Overheads tried, as multiples of the smallest size seen. */
const OVERHEADS = [0.01, 0.1, 0.25, 0.5, 1, 2, 4, 8, 16, 40, 100, 400];
const OVERHEAD_PENALTY = 0.15;
export const LEAST_EXPONENT = -2;
export const MOST_EXPONENT = 4;
/** The curve is refitted after every so many pairs, until so many have been added. */
const REFITS = [
  { every: 1, until: 40 },
  { every: 16, until: 200 },
  { every: 48, until: Infinity },
];
const FIT_ROUNDS = 4;
/** One imagined residual, so that a perfect fit to a few pairs is not taken as certain. */
const PRIOR_RESIDUAL = 0.1;
/** The mean absolute value of a normal error, in standard deviations. */
const MEAN_ABSOLUTE = 0.8;
/** The error added per unit of log size, for sizes further than `NEAR` outside those seen. */
const FORM_ERROR = 0.1;
const NEAR = 0.2;

export function newSizeCurve(): SizeCurve {
  return {
    exponent: 1,
    overhead: 1,
    exponentError: PRIOR_ERROR,
    sizes: [],
    usual: null,
    added: 0,
    pairs: [],
  };
}

function logSize({ overhead }: SizeCurve, size: number): number {
  return Math.log(Math.min(size + overhead, Number.MAX_VALUE));
}

/** The part of log time that is due to size, up to a constant. An unknown size is taken as the usual one. */
export function sizeEffect(curve: SizeCurve, size: number | undefined): number {
  return curve.usual === null ? 0 : curve.exponent * logSize(curve, size ?? curve.usual);
}

/** The absolute error in log time to expect from the size: from extrapolating to it, or from not knowing it. */
export function sizeError(curve: SizeCurve, size: number | undefined): number {
  const { usual, sizes, exponentError, exponent } = curve;
  if (usual === null) return 0;
  const centre = logSize(curve, usual);
  if (size === undefined)
    return Math.abs(exponent) * mean(sizes.map((each) => Math.abs(logSize(curve, each) - centre)));
  const distance = Math.abs(logSize(curve, size) - centre);
  // Beyond the sizes seen, the form of the curve is uncertain too, however well it fits them.
  // An overhead that hides the size today does not hide a far larger one, so upwards the plain ratio counts.
  const nearest = nearestSeen(curve, size);
  const outside =
    size > nearest && nearest > 0
      ? Math.log(size) - Math.log(nearest)
      : Math.abs(logSize(curve, size) - logSize(curve, nearest));
  const beyond = Math.max(0, outside - NEAR);
  return MEAN_ABSOLUTE * exponentError * distance + FORM_ERROR * beyond;
}

/** `size` itself if it lies among the sizes remembered, else the nearest of them. */
function nearestSeen({ sizes, pairs }: SizeCurve, size: number): number {
  let [least, most] = [Math.min(...sizes), Math.max(...sizes)];
  for (let index = 0; index < pairs.length && (size < least || size > most); index++) {
    const [from, to] = pairs[index]!;
    least = Math.min(least, from, to);
    most = Math.max(most, from, to);
  }
  return clamp(size, least, most);
}

export function addSize(curve: SizeCurve, size: number): void {
  // The first size sets the unit.
  if (curve.usual === null && size > 0) curve.overhead = Math.max(size * OVERHEADS[0]!, Number.MIN_VALUE);
  if (curve.sizes.push(size) > USUAL_SIZES) curve.sizes.shift();
  curve.usual = medianOfLast(curve.sizes, curve.sizes.length, USUAL_SIZES);
}

/** Returns whether it is time to refit: after every pair at first, and then ever more rarely. */
export function addPair(curve: SizeCurve, from: number, to: number, logRatio: number): boolean {
  if (from === to) return false;
  if (curve.pairs.push([from, to, logRatio]) > MOST_PAIRS) curve.pairs.shift();
  const added = ++curve.added;
  return added % REFITS.find(({ until }) => added < until)!.every === 0;
}

const steps = new Float64Array(MOST_PAIRS);
const residuals = new Float64Array(MOST_PAIRS);

/** Tries each overhead, and keeps the one that is most probable under Laplace errors. */
export function refit(curve: SizeCurve): void {
  const pairs = curve.pairs.slice(-MOST_PAIRS);
  let smallest = Infinity;
  for (const [from, to] of pairs) smallest = Math.min(smallest, from || Infinity, to || Infinity);
  let least = Infinity;
  for (const multiple of OVERHEADS) {
    const overhead = clamp(multiple * smallest, Number.MIN_VALUE, 1e300);
    pairs.forEach(
      ([from, to], index) => (steps[index] = Math.log(to + overhead) - Math.log(from + overhead)),
    );
    const { exponent, exponentError, cost } = fitExponent(pairs);
    // A slight preference for a small overhead settles ties in favour of the plain power law.
    const total = cost + OVERHEAD_PENALTY * Math.log1p(multiple);
    if (total < least) {
      least = total;
      Object.assign(curve, { exponent, overhead, exponentError });
    }
  }
}

/** Iteratively reweighted least squares on `steps`, with Huber weights. */
function fitExponent(pairs: SizeCurve['pairs']): { exponent: number; exponentError: number; cost: number } {
  const known = pairs.length;
  let exponent = 1;
  let precision = 0;
  for (let round = 0; round < FIT_ROUNDS; round++) {
    for (let index = 0; index < known; index++)
      residuals[index] = Math.abs(pairs[index]![2] - exponent * steps[index]!);
    const noise = (PRIOR_RESIDUAL + known * medianInPlace(residuals, known)) / (known + 1);
    precision = PRIOR_ERROR ** -2;
    let pull = precision;
    for (let index = 0; index < known; index++) {
      const step = steps[index]!;
      const ratio = pairs[index]![2];
      const weight = 0.5 / (noise * Math.max(noise, Math.abs(ratio - exponent * step)));
      precision += weight * step * step;
      pull += weight * step * ratio;
    }
    exponent = clamp(pull / precision, LEAST_EXPONENT, MOST_EXPONENT);
  }
  let totalResidual = PRIOR_RESIDUAL;
  for (let index = 0; index < known; index++)
    totalResidual += Math.abs(pairs[index]![2] - exponent * steps[index]!);
  // Each run stands in two pairs, so a pair counts as half an observation.
  const cost = (known / 2 + 1) * Math.log(totalResidual) + Math.abs(exponent - 1) / PRIOR_ERROR;
  return { exponent, exponentError: precision ** -0.5, cost };
}

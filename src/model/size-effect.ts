// How a quantity, such as a run's time or memory, grows with the size of its input.
import { checkFinite, checkNonNegative, checkPositive } from '../core/checks.js';
import { fields } from '../core/shapes.js';
import { clamp, filled, median } from '../core/statistics.js';

/** One measurement. */
export interface SizedValue {
  /** The natural logarithm of the quantity. */
  value: number;
  size?: number | undefined;
  /** Values are compared only within a group, such as the runs of one host or with the same labels. */
  group?: string | number | undefined;
}

/** The quantity is in proportion to (size + overhead) ^ exponent. It is plain JSON. */
export const SIZE_EFFECT = fields({
  exponent: checkFinite,
  /** The standard error of the exponent. */
  exponentError: checkNonNegative,
  /** In units of size: what an empty input costs. */
  overhead: checkPositive,
  /** The smallest and largest sizes seen, and the median of the latest. */
  least: checkNonNegative,
  most: checkNonNegative,
  usual: checkNonNegative,
});
export type SizeEffect = ReturnType<typeof SIZE_EFFECT>;

/** Two measurements of one group, by their places, and the difference of their values. */
interface Pair {
  from: number;
  to: number;
  rise: number;
}

type Curve = Pick<SizeEffect, 'exponent' | 'exponentError' | 'overhead'> & { cost: number };

/** With at most this many values each one tells, so all are paired with all. */
export const FEW_SIZES = 12;
const LATEST_SIZES = 15;
const MOST_PAIRS = 128;
/** A value is paired with the one before it and with one this far back, from which a slowly growing size differs more. */
const OLDER_PARTNER = 20;
/** Until the values say otherwise the exponent is 1, give or take this much. */
const PRIOR_EXPONENT_ERROR = 0.5;
const EXPONENTS = { least: -2, most: 4 };
/** The log odds in favour of a straight line, a fixed cost plus a cost per unit, against any other power. */
const LINE_LOG_ODDS = 1;
/** The log odds against the size not mattering at all. */
const FLAT_LOG_ODDS = 1.25;
/** The overhead is sought from this share of the smallest size to this multiple of the largest. */
const OVERHEADS = { least: 0.01, most: 100, steps: 8, refinements: 4, refinementsOfFew: 7 };
/** A slight preference for a small overhead settles ties in favour of plain proportion. */
const OVERHEAD_PENALTY = 0.25;
/** One imagined residual, so that a perfect fit to a few pairs is not taken as certain. */
const PRIOR_RESIDUAL = 0.05;
const FIT_ROUNDS = 3;
/** Beyond the sizes seen the form of the curve is uncertain too: by this much per unit of log size past `NEAR`. */
const FORM_ERROR = 0.12;
const NEAR = 0.2;

/** What `size` adds to the log of the quantity, against the usual size. 0 if either is unknown. */
export function effectOfSize(effect: SizeEffect | null | undefined, size: number | undefined): number {
  if (!effect || size === undefined) return 0;
  return effect.exponent * (logSize(size, effect.overhead) - logSize(effect.usual, effect.overhead));
}

/** The standard error of {@link effectOfSize} that comes from lying beyond the sizes seen. 0 if either is unknown. */
export function errorOfSize(effect: SizeEffect | null | undefined, size: number | undefined): number {
  if (!effect || size === undefined) return 0;
  const nearest = clamp(size, effect.least, effect.most);
  // An overhead that hides the size today does not hide a far larger one, so upwards the plain ratio counts.
  const overhead = size > nearest && nearest > 0 ? 0 : effect.overhead;
  const beyond = Math.abs(logSize(size, overhead) - logSize(nearest, overhead));
  return effect.exponentError * beyond + FORM_ERROR * Math.max(0, beyond - NEAR);
}

/**
 * Fits the curve to differences between values of one group, which cancel the group's level and any drift. It is the
 * most probable one under Laplace errors, so outliers hardly move it. `values` has the oldest first. Undefined if none
 * has a size. O(n).
 */
export function fitSizeEffect(values: readonly SizedValue[]): SizeEffect | undefined {
  const sized = values.filter(({ size }) => typeof size === 'number');
  if (sized.length === 0) return undefined;
  const sizes = sized.map(({ size }) => size!);
  const most = sizes.reduce((one, other) => Math.max(one, other));
  const least = sizes.reduce((one, other) => Math.min(one, other));
  const smallest = sizes.reduce((one, other) => Math.min(one, other || one), most || 1);
  const { exponent, exponentError, overhead } = bestCurve(sizes, pairsOf(sized), smallest, most || 1);
  return { exponent, exponentError, overhead, least, most, usual: median(sizes.slice(-LATEST_SIZES)) };
}

function logSize(size: number, overhead: number): number {
  return Math.log(Math.min(size + overhead, Number.MAX_VALUE));
}

/** The latest pairs whose sizes differ. */
function pairsOf(values: readonly SizedValue[]): Pair[] {
  const groups = new Map<SizedValue['group'], number[]>();
  const pairs: Pair[] = [];
  values.forEach(({ value, size, group }, to) => {
    const earlier = groups.get(group) ?? [];
    const partners =
      values.length <= FEW_SIZES
        ? earlier
        : [earlier.at(-1), earlier.length > 1 ? (earlier.at(-OLDER_PARTNER) ?? earlier[0]) : undefined];
    for (const from of partners)
      if (from !== undefined && values[from]!.size !== size)
        pairs.push({ from, to, rise: value - values[from]!.value });
    earlier.push(to);
    groups.set(group, earlier);
  });
  return pairs.slice(-MOST_PAIRS);
}

/** Searches the overhead on a grid that is refined round its best point, once for a line and once for any power. */
function bestCurve(sizes: number[], pairs: Pair[], smallest: number, largest: number): Curve {
  const first = Math.log(smallest) + Math.log(OVERHEADS.least);
  const last = Math.log(largest) + Math.log(OVERHEADS.most);
  // Each value stands in several pairs, so a pair counts as half an observation, or less if all are paired.
  const share = Math.min(1, Math.max(2 * sizes.length - 3, 1) / pairs.length);
  const search = (isLine: boolean): Curve => {
    let best = { place: first, curve: undefined as Curve | undefined };
    const consider = (place: number): void => {
      const overhead = Math.exp(clamp(place, -700, 700));
      const steps = pairs.map(
        ({ from, to }) => logSize(sizes[to]!, overhead) - logSize(sizes[from]!, overhead),
      );
      const curve = { ...fitExponent(pairs, share, steps, isLine), overhead };
      curve.cost += OVERHEAD_PENALTY * Math.log1p(Math.exp(Math.min(place - Math.log(smallest), 700)));
      if (!best.curve || curve.cost < best.curve.cost) best = { place, curve };
    };
    let step = (last - first) / OVERHEADS.steps;
    for (let index = 0; index <= OVERHEADS.steps; index++) consider(first + index * step);
    const rounds = sizes.length > FEW_SIZES ? OVERHEADS.refinements : OVERHEADS.refinementsOfFew;
    for (let round = 0; round < rounds; round++) {
      step /= 2;
      for (const place of [best.place - step, best.place + step]) if (place > first) consider(place);
    }
    return best.curve!;
  };
  const [line, power] = [search(true), search(false)];
  const flatCost = fitExponent(pairs, share, filled(pairs.length), true).cost + FLAT_LOG_ODDS;
  const straight = flatCost < line.cost ? { ...line, exponent: 0, cost: flatCost } : line;
  return straight.cost - LINE_LOG_ODDS <= power.cost
    ? { ...straight, exponentError: power.exponentError }
    : power;
}

/** Iteratively reweighted least squares with Huber's weights. The cost is minus the log of the marginal likelihood. */
function fitExponent(
  pairs: Pair[],
  share: number,
  steps: number[],
  isLine: boolean,
): Omit<Curve, 'overhead'> {
  const priorPrecision = PRIOR_EXPONENT_ERROR ** -2;
  let exponent = 1;
  let precision = priorPrecision;
  for (let round = 0; ; round++) {
    let residuals = PRIOR_RESIDUAL;
    for (let index = 0; index < pairs.length; index++)
      residuals += share * Math.abs(pairs[index]!.rise - exponent * steps[index]!);
    if (isLine || round === FIT_ROUNDS) {
      const misfit = ((share * pairs.length) / 2 + 1) * Math.log(residuals);
      const prior = Math.abs(exponent - 1) / PRIOR_EXPONENT_ERROR + Math.log(precision / priorPrecision) / 2;
      return { exponent, exponentError: precision ** -0.5, cost: misfit + prior };
    }
    const noise = residuals / (share * pairs.length + 1);
    let pull = (precision = priorPrecision);
    for (let index = 0; index < pairs.length; index++) {
      const step = steps[index]!;
      const { rise } = pairs[index]!;
      const weight = share / 2 / (noise * Math.max(noise / 2, Math.abs(rise - exponent * step)));
      precision += weight * step * step;
      pull += weight * step * rise;
    }
    exponent = clamp(pull / precision, EXPONENTS.least, EXPONENTS.most);
  }
}

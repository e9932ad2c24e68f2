import { clamp, median } from '../../core/statistics.js';
import { type Observation, scatterWithin, unexplained } from './observations.js';

type Point = { logSize: number; value: number };

/** How log memory depends on log size. */
export interface SizeTrend {
  /** The typical log value, up to a constant. Outside the sizes seen it is that of the nearest one. */
  at(logSize: number | undefined): number;
  /** What to add for a size above all those seen. */
  beyond(logSize: number): number;
  /** The log of the largest size seen. */
  largest: number;
}

const RUNS_PER_KNOT = 6;
const MOST_KNOTS = 8;
/** Memory is taken to grow no faster than the square of the size. */
const STEEPEST = 2;
/** Sizes closer than this, in log, count as one size. */
const SAME_SIZE = 0.01;
/** The scatter of log memory round a line is taken to be at least this. */
const LEAST_SCATTER = 0.01;
/** Past the sizes seen, the slope is taken to be this many standard errors above its estimate. */
const SLOPE_ERRORS = 1.5;

/**
 * A rising broken line through the medians of runs of like size, which follows a fixed cost plus a share of the
 * input as well as a need that levels off. Undefined when no run has a size.
 */
export function sizeTrend(observations: readonly Observation[]): SizeTrend | undefined {
  const points = observations
    .filter((run): run is Point => run.logSize !== undefined)
    .sort((one, other) => one.logSize - other.logSize);
  if (points.length === 0) return undefined;
  const [least, most] = [points[0]!.logSize, points.at(-1)!.logSize];
  const knots = knotsOf(points);
  const middle = knots[knots.length >> 1]!.logSize;

  const at = (logSize = middle): number => {
    if (knots.length === 1) return knots[0]!.value;
    const inside = clamp(logSize, least, most);
    const first = clamp(
      knots.findLastIndex((knot) => knot.logSize <= inside),
      0,
      knots.length - 2,
    );
    const [from, to] = [knots[first]!, knots[first + 1]!];
    const share = Math.expm1(inside - from.logSize) / Math.expm1(to.logSize - from.logSize);
    const line = Math.log(Math.max(0, 1 + share * Math.expm1(to.value - from.value)));
    // Below the first knot a straight line can reach zero, which a power law never does.
    const power = ((to.value - from.value) * (inside - from.logSize)) / (to.logSize - from.logSize);
    return from.value + (share < 0 ? Math.max(line, power) : line);
  };

  const slope = slopeAtTop(points);
  const beyond = (logSize: number): number => {
    const past = Math.max(0, logSize - most);
    // Below 1, the slope is that of a fixed cost plus a share of the input.
    return slope < 1 ? Math.log1p(slope * Math.expm1(past)) : slope * past;
  };
  return { at, beyond, largest: most };
}

/**
 * The steepest plausible slope of log memory on log size at the largest size, from the largest third of the runs. It is 1,
 * growth in proportion, unless they rule that out.
 */
function slopeAtTop(points: readonly Point[]): number {
  const top = points.slice(-Math.max(3, Math.ceil(points.length / 3)));
  const last = top.at(-1)!.logSize;
  const level = median(top.slice(-3).map((run) => run.value));
  const scatter = scatterWithin([
    top.map((run) => ({ logSize: Math.exp(run.logSize - last), value: Math.exp(run.value - level) })),
  ]);
  if (scatter.sizes < SAME_SIZE ** 2) return 1;
  const noise = Math.sqrt(
    top.length > 2 ? unexplained(scatter) / (top.length - 2) + LEAST_SCATTER ** 2 : 0.01,
  );
  const slope = Math.max(0, scatter.products / scatter.sizes);
  const error = (SLOPE_ERRORS * noise) / Math.sqrt(scatter.sizes);
  return clamp(Math.max(slope - error, Math.min(1, slope + error)), 0, STEEPEST);
}

function knotsOf(points: readonly Point[]): Point[] {
  const bins = Math.min(points.length, clamp(Math.floor(points.length / RUNS_PER_KNOT), 3, MOST_KNOTS));
  const knots: Point[] = [];
  const widest = Math.max(0.5, (points.at(-1)!.logSize - points[0]!.logSize) / MOST_KNOTS);
  for (let start = 0, end = 1; end <= points.length; end++) {
    // A bin also ends where sizes thin out, so that a few large inputs get a knot of their own.
    const isLast = end === points.length;
    const isFull = end - start >= points.length / bins;
    if (!isLast && !isFull && points[end]!.logSize - points[start]!.logSize < widest) continue;
    const bin = points.slice(start, end);
    start = end;
    const logSize = median(bin.map((run) => run.logSize));
    const value = median(bin.map((run) => run.value));
    const last = knots.at(-1);
    if (!last) knots.push({ logSize, value });
    else if (logSize - last.logSize > SAME_SIZE) {
      const rise = clamp(value - last.value, 0, STEEPEST * (logSize - last.logSize));
      knots.push({ logSize, value: last.value + rise });
    }
  }
  return knots;
}

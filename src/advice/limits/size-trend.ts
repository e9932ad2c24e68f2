import { clamp, median } from '../../core/statistics.js';
import { type Observation, scatterWithin, unexplained } from './observations.js';

/** How log memory depends on log size. */
export interface SizeTrend {
  /** The typical log value, up to a constant. Outside the sizes seen it is that of the nearest one. */
  at(logSize: number | undefined): number;
  /** What to add for a size above all those seen. */
  beyond(logSize: number): number;
}

const RUNS_PER_KNOT = 6;
const MOST_KNOTS = 6;
/** Memory is taken to grow no faster than the square of the size. */
const STEEPEST = 2;
/** Sizes closer than this, in log, count as one size. */
const SAME_SIZE = 0.01;

/**
 * A rising broken line through the medians of runs of like size, which follows a fixed cost plus a share of the
 * input as well as a need that levels off. Undefined when no run has a size.
 */
export function sizeTrend(observations: readonly Observation[]): SizeTrend | undefined {
  const sized = observations
    .filter((run): run is Observation & { logSize: number } => run.logSize !== undefined)
    .sort((one, other) => one.logSize - other.logSize);
  if (sized.length === 0) return undefined;
  const [least, most] = [sized[0]!.logSize, sized.at(-1)!.logSize];
  const knots = knotsOf(sized);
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

  // Past the sizes seen, memory grows in proportion to size unless the runs rule that out.
  const scatter = scatterWithin([sized]);
  const noise = Math.sqrt((unexplained(scatter) + 0.01) / Math.max(1, sized.length - 2));
  const step = Math.min(0.1, most - least) || 1;
  const lastSlope = (at(most) - at(most - step)) / step;
  const slope = clamp(lastSlope, 0, STEEPEST);
  const plausible = Math.max(slope, Math.min(1, 2 * slope + (2 * noise) / Math.sqrt(scatter.sizes)));
  return { at, beyond: (logSize) => plausible * Math.max(0, logSize - most) };
}

function knotsOf(
  sized: readonly (Observation & { logSize: number })[],
): { logSize: number; value: number }[] {
  const bins = Math.min(sized.length, clamp(Math.floor(sized.length / RUNS_PER_KNOT), 2, MOST_KNOTS));
  const knots: { logSize: number; value: number }[] = [];
  const widest = Math.max(0.5, (sized.at(-1)!.logSize - sized[0]!.logSize) / MOST_KNOTS);
  for (let start = 0, end = 1; end <= sized.length; end++) {
    // A bin also ends where sizes thin out, so that a few large inputs get a knot of their own.
    const isLast = end === sized.length;
    const isFull = end - start >= sized.length / bins;
    if (!isLast && !isFull && sized[end]!.logSize - sized[start]!.logSize < widest) continue;
    const bin = sized.slice(start, end);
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

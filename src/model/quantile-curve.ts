import { checkObject, checkPositive, checkProbability, invalid } from '../core/checks.js';
import { logit } from '../core/distribution.js';
import { clamp } from '../core/statistics.js';

/** Keeps every number of seconds positive and finite. */
const LARGEST_LOG = 690;

/** The seconds for a log time: always a positive, finite number. */
export function secondsOf(logSeconds: number): number {
  return Math.exp(clamp(logSeconds, -LARGEST_LOG, LARGEST_LOG));
}

interface Point {
  logOdds: number;
  seconds: number;
}

/** Checks a user's quantiles and joins them: the result gives seconds at any log odds, linear in log time. */
export function quantileCurve(quantiles: unknown): (logOdds: number) => number {
  const points = checkedPoints(quantiles);
  return (logOdds) => {
    const below = points.findLastIndex((point) => point.logOdds <= logOdds);
    const anchor = points[Math.max(below, 0)]!;
    if (points.length === 1 || anchor.logOdds === logOdds) return anchor.seconds;
    const start = clamp(below, 0, points.length - 2);
    const [from, to] = [points[start]!, points[start + 1]!];
    const slope = (Math.log(to.seconds) - Math.log(from.seconds)) / (to.logOdds - from.logOdds);
    const seconds = secondsOf(Math.log(anchor.seconds) + slope * (logOdds - anchor.logOdds));
    // Rounding must not carry it past a neighbour.
    return clamp(seconds, points[below]?.seconds ?? 0, points[below + 1]?.seconds ?? Infinity);
  };
}

function checkedPoints(quantiles: unknown): Point[] {
  const pairs: unknown[] =
    typeof quantiles === 'object' && quantiles !== null && Symbol.iterator in quantiles
      ? [...(quantiles as Iterable<unknown>)]
      : Object.entries(checkObject('quantiles', quantiles)).map(([key, value]): unknown[] => [
          Number(key) || key,
          value,
        ]);
  if (pairs.length === 0) throw invalid('quantiles', 'at least one probability with its seconds', quantiles);
  const points = pairs.map((pair) => {
    if (!Array.isArray(pair)) throw invalid('quantiles', 'pairs of a probability and seconds', quantiles);
    const probability = checkProbability("A quantile's probability", pair[0]);
    const name = `The ${probability} quantile`;
    return { name, logOdds: logit(probability), seconds: checkPositive(name, pair[1]) };
  });
  points.sort((one, other) => one.logOdds - other.logOdds);
  points.forEach(({ name, logOdds, seconds }, index) => {
    const lower = points[index - 1];
    if (lower?.logOdds === logOdds)
      throw invalid('quantiles', 'a list with each probability once', quantiles);
    if (lower && seconds < lower.seconds)
      throw invalid(name, `at least ${lower.seconds}, the one below it`, seconds);
  });
  return points;
}

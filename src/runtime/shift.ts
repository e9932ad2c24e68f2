import { clamp, median, quantile } from '../core/statistics.js';
import { type Check, checkFinite, checkNonNegative, checkText } from '../core/checks.js';
import { fields, list, nullable, oneOf } from '../core/shapes.js';

/** A lasting change in how long a job takes, which neither its input's size nor the probes account for. */
export interface Shift {
  /** The typical seconds before the change, at the size of the latest inputs. */
  before: number;
  /** The typical seconds since. */
  after: number;
  /** `after / before`. */
  ratio: number;
  /** How many runs have shown the change. */
  runs: number;
}

/** What the search for a shift keeps of a run. */
export interface Mark {
  log: number;
  size: number | null;
  method: string;
  /** Log probe times. */
  probes: (number | null)[];
  /** Above the predicted range, below it or inside; null without a prediction. */
  side: 1 | -1 | 0 | null;
}

export const MARK: Check<Mark> = fields({
  log: checkFinite,
  size: nullable(checkNonNegative),
  method: checkText,
  probes: list(nullable(checkFinite), 3),
  side: oneOf([1, -1, 0, null]),
});

const RECENT = 8;
const LEAST_EARLIER = 10;
export const MOST_MARKS = 100;
/** Smaller changes are not worth an event, however steady the job. */
const LEAST_CHANGE = Math.log(1.2);

/** Compares the last runs with those before them. On a shift, the runs from before it are dropped from `marks`. */
export function findShift(marks: Mark[]): Shift | undefined {
  if (marks.length < RECENT + LEAST_EARLIER) return undefined;
  const recent = marks.slice(-RECENT);
  // The change must have surprised the model when it came; otherwise the conditions explain it.
  if (recent[0]!.side === 0 && recent[1]!.side === 0) return undefined;
  const earlier = marks.slice(0, -RECENT);
  const logOf = sizeFreeLog(earlier, recent);
  if (!logOf) return undefined;
  const old = earlier.map(logOf);
  const latest = recent.map(logOf);
  const before = median(old);
  const after = median(latest);
  const change = after - before;
  const side = Math.sign(change);
  const usualReach = Math.abs(quantile(old, 0.5 + 0.4 * side) - before);
  if (Math.abs(change) < Math.max(LEAST_CHANGE, 1.5 * usualReach)) return undefined;
  const beyond = latest.map((log) => side * (log - before) > Math.max(usualReach, Math.abs(change) / 3));
  if (beyond.filter(Boolean).length < RECENT - 1 || !beyond.at(-1)) return undefined;
  if (probesMoved(earlier, recent, change)) return undefined;
  const runs = RECENT - beyond.indexOf(true);
  marks.splice(0, marks.length - runs);
  return { before: Math.exp(before), after: Math.exp(after), ratio: Math.exp(change), runs };
}

/** Log time at the latest size. Undefined if the earlier runs cannot tell what that size should take. */
function sizeFreeLog(earlier: Mark[], recent: Mark[]): ((mark: Mark) => number) | undefined {
  const logSizes = (marks: Mark[]): number[] => marks.flatMap(({ size }) => (size ? [Math.log(size)] : []));
  const old = logSizes(earlier);
  const latest = logSizes(recent);
  if (old.length === 0 || latest.length === 0) return ({ log }) => log;
  const now = median(latest);
  if (now > Math.max(...old) + LEAST_CHANGE / 2 || now < Math.min(...old) - LEAST_CHANGE / 2)
    return undefined;
  // The median of slopes between runs half the sizes apart, after Theil.
  const bySize = earlier.filter(({ size }) => size).sort((a, b) => a.size! - b.size!);
  const slopes = bySize.slice(Math.ceil(bySize.length / 2)).flatMap((large, index) => {
    const step = Math.log(large.size!) - Math.log(bySize[index]!.size!);
    return step > 0.01 ? [(large.log - bySize[index]!.log) / step] : [];
  });
  const exponent = slopes.length > 0 ? clamp(median(slopes), -2, 4) : 0;
  return ({ log, size }) => (size ? log - exponent * (Math.log(size) - now) : log);
}

/** Whether a probe moved the same way by enough that the machine, not the job, is the likely cause. */
function probesMoved(earlier: Mark[], recent: Mark[], change: number): boolean {
  const method = recent.findLast(({ probes }) => probes.some((log) => log !== null))?.method;
  return [0, 1, 2].some((kind) => {
    const [old, latest] = [earlier, recent].map((marks) =>
      marks.flatMap((mark) => (mark.method === method ? (mark.probes[kind] ?? []) : [])),
    ) as [number[], number[]];
    return old.length > 0 && latest.length > 0 && (median(latest) - median(old)) / change > 0.4;
  });
}

import { PROBE_KINDS } from '../../core/run.js';
import { clamp, median } from '../../core/statistics.js';
import { LEAST_EXPONENT, MOST_EXPONENT } from '../default/size-curve.js';
import type { Mark } from './marks.js';

/** Recent runs set against earlier ones, like with like. */
export interface LikeForLike {
  /** The earlier log time for a run like the latest. */
  level: number;
  /** How far each earlier run lay from the median of its kind, in rising order. */
  earlier: Float64Array;
  /** How far each recent run lies from that median, oldest first. */
  recent: number[];
}

/** A kind of run needs this many earlier runs to have a known level. */
const FEWEST_OF_KIND = 3;
/** A trait that took this many new values in the later half of the runs is an identifier, like a commit or a pod. */
const IDENTIFIER_VALUES = 3;
/** In log size: how far beyond the earlier sizes the recent ones may lie. */
const SIZE_MARGIN = 0.1;
/** A probe that moved by this share of the change in run time points to the machine. */
const PROBE_SHARE = 0.4;
/** So does a change in pressure of this much, such as tasks that stall for a fifth of the time. */
const PRESSURE_CHANGE = 0.2;

/** Undefined where the earlier runs cannot tell what the recent ones should take: a new size, host or label value. */
export function compare(earlier: Mark[], recent: Mark[]): LikeForLike | undefined {
  const logOf = sizeFreeLog(earlier, recent);
  if (!logOf) return undefined;
  const identifiers = identifiersIn(earlier);
  // A sum of hashes does not depend on the order of the traits.
  const kindOf = ({ traits }: Mark): number =>
    traits.reduce(
      (total, [name, value]) => total + (identifiers.has(name!) ? 0 : Math.imul(name! | 1, value! + 1)),
      0,
    );
  const kinds = new Map<number, number[]>();
  for (const mark of earlier) {
    const kind = kindOf(mark);
    if (!kinds.get(kind)?.push(logOf(mark))) kinds.set(kind, [logOf(mark)]);
  }
  const levels = new Map<number, number>();
  const residuals: number[] = [];
  for (const [kind, logs] of kinds) {
    if (logs.length < FEWEST_OF_KIND) continue;
    const level = median(logs);
    levels.set(kind, level);
    for (const log of logs) residuals.push(log - level);
  }
  const expected = recent.map((mark) => levels.get(kindOf(mark)));
  if (expected.includes(undefined)) return undefined;
  return {
    level: expected.at(-1)!,
    earlier: Float64Array.from(residuals).sort(),
    recent: recent.map((mark, index) => logOf(mark) - expected[index]!),
  };
}

function identifiersIn(marks: Mark[]): Set<number> {
  const seen = new Map<number, { values: Set<number>; late: number }>();
  marks.forEach(({ traits }, index) => {
    for (const [name, value] of traits as [number, number][]) {
      const trait = seen.get(name) ?? { values: new Set(), late: 0 };
      seen.set(name, trait);
      if (2 * index + 1 >= marks.length && !trait.values.has(value)) trait.late++;
      trait.values.add(value);
    }
  });
  return new Set([...seen].flatMap(([name, { late }]) => (late >= IDENTIFIER_VALUES ? name : [])));
}

/** Log time at the latest size. Undefined if the earlier runs cannot tell what that size should take. */
function sizeFreeLog(earlier: Mark[], recent: Mark[]): ((mark: Mark) => number) | undefined {
  const logSizes = (marks: Mark[]): number[] => marks.flatMap(({ size }) => (size ? [Math.log(size)] : []));
  const latest = logSizes(recent);
  const old = latest.length === 0 ? [] : logSizes(earlier);
  if (old.length === 0) return ({ log }) => log;
  const now = median(latest);
  if (now > Math.max(...old) + SIZE_MARGIN || now < Math.min(...old) - SIZE_MARGIN) return undefined;
  // The median of slopes between runs half the sizes apart, after Theil.
  const bySize = earlier.filter(({ size }) => size).sort((a, b) => a.size! - b.size!);
  const slopes = bySize.slice(Math.ceil(bySize.length / 2)).flatMap((large, index) => {
    const step = Math.log(large.size!) - Math.log(bySize[index]!.size!);
    return step > 0.01 ? [(large.log - bySize[index]!.log) / step] : [];
  });
  const exponent = slopes.length > 0 ? clamp(median(slopes), LEAST_EXPONENT, MOST_EXPONENT) : 0;
  return ({ log, size }) => (size ? log - exponent * (Math.log(size) - now) : log);
}

/** Whether a reading moved the same way by enough that the machine, not the job, is the likely cause. */
export function machineChanged(earlier: Mark[], recent: Mark[], change: number): boolean {
  const moved = (readingOf: (mark: Mark) => number | null | undefined, least: number): boolean => {
    const [old, latest] = [earlier, recent].map((marks) =>
      marks.flatMap((mark) => readingOf(mark) ?? []),
    ) as [number[], number[]];
    return old.length > 0 && latest.length > 0 && Math.sign(change) * (median(latest) - median(old)) > least;
  };
  const method = recent.findLast(({ probes }) => probes.some((log) => log !== null))?.method;
  return (
    moved(({ pressure }) => pressure, PRESSURE_CHANGE) ||
    PROBE_KINDS.some((_, kind) =>
      moved((mark) => (mark.method === method ? mark.probes[kind] : null), PROBE_SHARE * Math.abs(change)),
    )
  );
}

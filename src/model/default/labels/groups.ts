// One step of backfitting: the effects of one way to group runs, such as by the value of a label.
import { clamp, median } from '../../../core/statistics.js';

/** Runs divided by a key. */
export interface Grouping {
  /** Each run's group, counted from 0. */
  groupOf: number[];
  keys: number[];
  counts: number[];
}

export interface GroupFit {
  /** The log likelihood that the groups gain, with each run left out of its own group's estimate. */
  evidence: number;
  /** What a group with no runs gets. */
  centre: number;
  effects: number[];
  /** How far from the centre each group's runs lay, before shrinking. */
  distances: number[];
}

/** A group's mean is shrunk towards the centre as if this many more runs lay there. The best of them is taken. */
const PRIOR_RUNS = [0.01, 0.5, 4];
/** A single run may be an outlier, so it is never believed in full. */
const MOST_TRUST_IN_ONE_RUN = 0.75;
/** In mean absolute deviations: where runs are clipped in a group's mean, and where the loss turns linear. */
const CLIP = 2.5;
const HUBER = 2;
/** Timers jitter, so differences in log time below this are no evidence. */
export const LEAST_NOISE = 0.005;

export function groupBy<T>(runs: readonly T[], keyOf: (run: T) => number): Grouping {
  const groups = new Map<number, number>();
  const counts: number[] = [];
  const groupOf = runs.map((run) => {
    const key = keyOf(run);
    let group = groups.get(key);
    if (group === undefined) groups.set(key, (group = counts.push(0) - 1));
    counts[group]!++;
    return group;
  });
  return { groupOf, keys: [...groups.keys()], counts };
}

/** Whether the groups can be compared: there are two, and one has two runs. */
export function isTestable({ groupOf, keys }: Grouping): boolean {
  return keys.length > 1 && keys.length < groupOf.length;
}

function groupMedians({ groupOf, counts }: Grouping, values: readonly number[], order: number[]): number[] {
  const medians = counts.map(() => 0);
  const seen = counts.map(() => 0);
  for (const run of order) {
    const group = groupOf[run]!;
    const place = seen[group]!++;
    if (place === (counts[group]! - 1) >> 1) medians[group]! += values[run]! / 2;
    if (place === counts[group]! >> 1) medians[group]! += values[run]! / 2;
  }
  return medians;
}

function trust(runs: number, priorRuns: number): number {
  return Math.min(runs / (runs + priorRuns), runs === 1 ? MOST_TRUST_IN_ONE_RUN : 1);
}

/** Two steps from `start` towards the level with the least Huber loss. */
function huberLocation(values: readonly number[], start: number, knee: number): number {
  let level = start;
  for (let step = 0; step < 2; step++) {
    let pull = 0;
    for (const value of values) pull += clamp(value - level, -knee, knee);
    level += pull / values.length;
  }
  return level;
}

/** Shrunk, winsorized group means of `values`, whose `order` is given. O(n). */
export function fitGroups(grouping: Grouping, values: readonly number[], order: number[]): GroupFit {
  const { groupOf, counts } = grouping;
  const { length } = values;
  const medians = groupMedians(grouping, values, order);
  const centre = median(medians);
  const overall = (values[order[(length - 1) >> 1]!]! + values[order[length >> 1]!]!) / 2;
  let [within, spread] = [0, 0];
  for (let run = 0; run < length; run++) {
    within += Math.abs(values[run]! - medians[groupOf[run]!]!);
    spread += Math.abs(values[run]! - overall);
  }
  const clip = (CLIP * within) / Math.max(1, length - counts.length);
  const sums = counts.map(() => 0);
  const clipped = values.map((value, run) => {
    const group = groupOf[run]!;
    const middle = medians[group]!;
    const kept = counts[group]! < 3 ? value : Math.min(Math.max(value, middle - clip), middle + clip);
    sums[group]! += kept - centre;
    return kept - centre;
  });

  const knee = (HUBER * spread) / length + LEAST_NOISE;
  const huber = (error: number): number => {
    const size = Math.abs(error);
    return LEAST_NOISE ** 2 + (size < knee ? size * size : knee * (2 * size - knee));
  };
  // Against the median, any grouping of skewed times would seem to gain, merely by moving the centre.
  const level = huberLocation(values, overall, knee);
  let ungrouped = 0;
  for (const value of values) ungrouped += huber(value - level);
  let best = { loss: Infinity, priorRuns: 0 };
  for (const priorRuns of PRIOR_RUNS) {
    const shares = counts.map((count) => (count < 2 ? 0 : trust(count - 1, priorRuns) / (count - 1)));
    let loss = 0;
    for (let run = 0; run < length; run++) {
      const group = groupOf[run]!;
      loss += huber(values[run]! - centre - shares[group]! * (sums[group]! - clipped[run]!));
    }
    if (loss < best.loss) best = { loss, priorRuns };
  }
  const distances = sums.map((total, group) => total / counts[group]!);
  return {
    evidence: (length / 2) * Math.log(ungrouped / best.loss),
    centre,
    effects: distances.map((away, group) => centre + trust(counts[group]!, best.priorRuns) * away),
    distances,
  };
}

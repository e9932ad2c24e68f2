// Which labels matter to a quantity, such as a run's time or memory, and what each of their values adds to it.
import { groupBy, mean, median } from '../core/statistics.js';

/** A label's value, or a hash of it. Undefined where a run lacks the label. */
type Value = string | number | undefined;

/** One measurement. */
export interface LabelledValue {
  /** The natural logarithm of the quantity, less what its size accounts for. */
  value: number;
  labels?: Readonly<Record<string, string>> | undefined;
}

/** What each value of one label, or each combination of the values of two, adds. */
export interface LabelEffect {
  /** The places of its labels among the columns given. */
  columns: number[];
  /** For each run, what its value adds against the mean of all runs. Exactly 0 for a value that was seen once. */
  effects: number[];
}

/** The runs that agree in some labels. */
interface Grouping {
  columns: number[];
  groups: number[][];
}

/** An identifier brings at least this many new values in the later half of the runs. */
const IDENTIFIER_NEW_VALUES = 3;
/** At most this share of those runs have a value from the earlier half that had been left. */
const IDENTIFIER_RETURNS = 0.15;
/** Differences in log value below this are measurement noise, however regular they are. */
const LEAST_NOISE = 0.01;
const MOST_EFFECTS = 8;
/** Pairs are tried among this many labels. */
const MOST_PAIRED = 5;
const BACKFIT_ROUNDS = 3;

/**
 * Whether a label names single runs or short spells of them, as a commit, a build number or a pod does: new values keep
 * coming, and old ones seldom return. `values` has one entry for each run, oldest first. O(n).
 */
export function isIdentifier(values: readonly Value[]): boolean {
  const half = values.length >> 1;
  const earlier = new Set(values.slice(0, half));
  const later = values.slice(half).filter((value) => value !== values[half - 1]);
  const fresh = later.filter((value) => !earlier.has(value));
  return (
    new Set(fresh).size >= IDENTIFIER_NEW_VALUES &&
    later.length - fresh.length <= IDENTIFIER_RETURNS * (values.length - half)
  );
}

/** Each label's value in each run, by the label's name. */
export function labelColumns(
  runs: readonly Pick<LabelledValue, 'labels'>[],
): Map<string, (string | undefined)[]> {
  const columns = new Map<string, (string | undefined)[]>();
  runs.forEach(({ labels = {} }, run) => {
    for (const [name, value] of Object.entries(labels)) {
      if (!columns.has(name)) columns.set(name, Array<undefined>(runs.length).fill(undefined));
      columns.get(name)![run] = value;
    }
  });
  return columns;
}

/** The names of the labels that bear on the values, the strongest first. One with a new value on every run never does. */
export function relevantLabels(runs: readonly LabelledValue[]): string[] {
  const columns = labelColumns(runs);
  const names = [...columns.keys()];
  const values = runs.map(({ value }) => value);
  const effects = fitLabelEffects(values, [...columns.values()]);
  return [...new Set(effects.flatMap((effect) => effect.columns))].map((column) => names[column]!);
}

/**
 * An additive model of `values` with only the labels, and pairs of labels, that they bear out: forward selection by the
 * F test, and backfitting of shrunk group medians. Each column has one label's value in each run. The cost is linear in
 * runs and labels.
 */
export function fitLabelEffects(
  values: readonly number[],
  columns: readonly (readonly Value[])[],
): LabelEffect[] {
  if (values.length === 0) return [];
  const singles = columns
    .map((column, place) => ({ columns: [place], groups: groupsOf(column) }))
    .filter(({ groups }) => groups.length > 1);
  const residuals = [...values];
  const chosen = new Map<Grouping, number[]>();
  const pairs = new Map<string, Grouping>();
  const pairOf = (one: number, other: number): Grouping => {
    const places = one < other ? [one, other] : [other, one];
    const key = places.join();
    if (!pairs.has(key)) {
      const both = values.map((_, run) => `${columns[one]![run]}\0${columns[other]![run]}`);
      pairs.set(key, { columns: places, groups: groupsOf(both) });
    }
    return pairs.get(key)!;
  };
  const strongest = (candidates: Grouping[]): Grouping | undefined => {
    const evidence = candidates.map((each) => (chosen.has(each) ? 0 : evidenceFor(each, residuals)));
    const most = Math.max(...evidence);
    return most > 1 ? candidates[evidence.indexOf(most)] : undefined;
  };
  const strongestPair = (): Grouping | undefined => {
    const rank = (single: Grouping): number => (chosen.has(single) ? 0 : single.groups.length);
    const paired = singles.toSorted((one, other) => rank(one) - rank(other)).slice(0, MOST_PAIRED);
    const places = paired.flatMap((single) => single.columns);
    return strongest(
      places.flatMap((one, index) => places.slice(index + 1).map((other) => pairOf(one, other))),
    );
  };
  const backfit = (centreOf: typeof mean): void => {
    for (const [grouping, effects] of chosen)
      chosen.set(grouping, refit(grouping, residuals, centreOf, effects));
  };

  while (chosen.size < MOST_EFFECTS) {
    const next = strongest(singles) ?? strongestPair();
    if (!next) break;
    chosen.set(next, refit(next, residuals, mean));
    for (let round = 0; round < BACKFIT_ROUNDS && chosen.size > 1; round++) backfit(mean);
  }
  // Medians withstand outliers, but can come to rest at a poor fit if they start far from a good one.
  backfit(median);
  return [...chosen].map(([grouping, effects]) => ({ columns: grouping.columns, effects }));
}

/** A value that was seen once may have met an outlier, so it forms no group and gets no effect. */
function groupsOf(column: readonly Value[]): number[][] {
  return [...groupBy(column.keys(), (run) => column[run]).values()].filter(({ length }) => length > 1);
}

/** The mean squares between and within the groups, as in a one-way analysis of variance. */
function meanSquares(
  { groups }: Grouping,
  values: readonly number[],
): { between: number; within: number; count: number } {
  const grouped = groups.flat();
  const centre = mean(grouped.map((run) => values[run]!));
  let between = 0;
  let within = 0;
  for (const group of groups) {
    let total = 0;
    for (const run of group) total += values[run]!;
    const level = total / group.length;
    between += group.length * (level - centre) ** 2;
    for (const run of group) within += (values[run]! - level) ** 2;
  }
  return {
    between: between / (groups.length - 1),
    within: within / (grouped.length - groups.length) + LEAST_NOISE ** 2,
    count: grouped.length,
  };
}

/** The F statistic, as a multiple of about its 99.5 % point. */
function evidenceFor(grouping: Grouping, residuals: readonly number[]): number {
  if (grouping.groups.length < 2) return 0;
  const { between, within, count } = meanSquares(grouping, residuals);
  const freedom = count - grouping.groups.length;
  const critical = (1 + 7 / Math.sqrt(grouping.groups.length - 1)) * (1 + 16 / freedom ** 1.5);
  return between / within / critical;
}

/** Puts a grouping's `earlier` effects back into the residuals, fits them anew and takes them out. */
function refit(grouping: Grouping, residuals: number[], centreOf: typeof mean, earlier?: number[]): number[] {
  earlier?.forEach((effect, run) => (residuals[run]! += effect));
  const { between, within, count } = meanSquares(grouping, residuals);
  const { groups } = grouping;
  // A group of few runs is shrunk by how noisy runs are beside how much groups differ (a random-effects estimate).
  const ofGroups = (Math.max(between - within, 0) * groups.length) / count;
  const centre = mean(groups.flat().map((run) => residuals[run]!));
  const effects = Array<number>(residuals.length).fill(0);
  for (const group of groups) {
    const trust = ofGroups / (ofGroups + within / group.length);
    const effect = trust * (centreOf(group.map((run) => residuals[run]!)) - centre);
    for (const run of group) effects[run] = effect;
  }
  effects.forEach((effect, run) => (residuals[run]! -= effect));
  return effects;
}

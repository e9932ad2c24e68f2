import type { Conditions } from '../../core/run.js';

/** One measured quantity of one run, with what may explain it. */
export interface Observation {
  /** The natural logarithm of the quantity. */
  value: number;
  /** Absent for a run that has no size, or a size of 0. */
  logSize?: number;
  labels?: Record<string, string>;
}

/** The runs that are like the one asked about. */
export interface SimilarRuns<T> {
  runs: T[];
  /** The labels that they share with it. */
  shared: string[];
  /** A label that matters and whose value none of them has. */
  unseen?: string;
}

/** Sums of squares and products round each group's own means. */
export interface Scatter {
  sizes: number;
  products: number;
  values: number;
}

/** Differences in log value below this are measurement noise, however regular they are. */
const LEAST_NOISE = 0.01;
const MOST_RELEVANT_LABELS = 4;

/** Four decimals keep snapshots short and are exact to 0.01 %. */
export function roundedLog(value: number): number {
  return Math.round(Math.log(value) * 1e4) / 1e4 + 0;
}

export function explainedBy({ size, labels }: Conditions): Omit<Observation, 'value'> {
  return { logSize: size ? roundedLog(size) : undefined, labels };
}

/** The same text for runs that agree on each of the named labels. */
export function groupKey({ labels }: Pick<Observation, 'labels'>, names: readonly string[]): string {
  let key = '';
  for (const name of names) key += labels && Object.hasOwn(labels, name) ? `=${labels[name]}\0` : '\0';
  return key;
}

export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export function labelNames(observations: readonly Observation[]): string[] {
  const names = new Set<string>();
  for (const { labels } of observations) for (const name in labels) names.add(name);
  return [...names];
}

export function scatterWithin(groups: Iterable<readonly Observation[]>): Scatter {
  const scatter = { sizes: 0, products: 0, values: 0 };
  for (const group of groups) {
    let [values, sizes, sized] = [0, 0, 0];
    for (const { value, logSize } of group) {
      values += value;
      sizes += logSize ?? 0;
      if (logSize !== undefined) sized++;
    }
    for (const { value, logSize } of group) {
      const size = logSize === undefined ? 0 : logSize - sizes / sized;
      const deviation = value - values / group.length;
      scatter.sizes += size * size;
      scatter.products += size * deviation;
      scatter.values += deviation * deviation;
    }
  }
  return scatter;
}

/** The sum of squares that a common slope on log size leaves. */
export function unexplained({ sizes, products, values }: Scatter): number {
  return Math.max(0, values - (sizes > 1e-9 ? (products * products) / sizes : 0));
}

/**
 * The labels that explain the values beyond what size does, the strongest first: forward selection by the F
 * statistic of an analysis of covariance. A label with a new value on every run is never chosen.
 */
export function relevantLabels(observations: readonly Observation[]): string[] {
  const fit = (names: string[]): { names: string[]; groups: number; squares: number } => {
    const groups = groupBy(observations, (observation) => groupKey(observation, names));
    return { names, groups: groups.size, squares: unexplained(scatterWithin(groups.values())) };
  };
  const candidates = labelNames(observations);
  if (candidates.length === 0) return [];
  let chosen = fit([]);
  while (chosen.names.length < MOST_RELEVANT_LABELS) {
    let [best, bestEvidence] = [chosen, 1];
    for (const name of candidates) {
      const trial = fit([...chosen.names, name]);
      const [added, freedom] = [trial.groups - chosen.groups, observations.length - trial.groups - 1];
      if (added === 0 || freedom < 1) continue;
      const noise = trial.squares / freedom + LEAST_NOISE ** 2;
      // Close to the F distribution's 99.5 % point.
      const critical = (1 + 7 / Math.sqrt(added)) * (1 + 8 / freedom ** 1.5);
      const evidence = (chosen.squares - trial.squares) / added / noise / critical;
      if (evidence > bestEvidence) [best, bestEvidence] = [trial, evidence];
    }
    if (best === chosen) break;
    chosen = best;
  }
  return chosen.names;
}

/** The runs that agree with `conditions` on as many of the labels that matter as any run does. */
export function similarRuns<T extends Observation>(
  all: T[],
  conditions: Conditions,
  names = relevantLabels(all),
): SimilarRuns<T> {
  const similar: SimilarRuns<T> = { runs: all, shared: [] };
  for (const name of names) {
    const key = groupKey(conditions, [name]);
    const runs = similar.runs.filter((run) => groupKey(run, [name]) === key);
    const given = conditions.labels !== undefined && Object.hasOwn(conditions.labels, name);
    if (runs.length > 0) similar.runs = runs;
    if (given && runs.length > 0) similar.shared.push(name);
    else if (given) similar.unseen ??= name;
  }
  return similar;
}

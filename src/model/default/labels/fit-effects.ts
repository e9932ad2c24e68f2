// Fits the labels' effects by forward selection and backfitting. Size, host, load and the passing of time are fitted
// beside them and then thrown away, so that labels get neither the credit for those nor their noise.
import { mean } from '../../../core/statistics.js';
import { columnsOf, type Effects, keyOf, type Term } from './effects.js';
import { rounded } from './examples.js';
import { fitGroups, groupBy, type GroupFit, type Grouping, isTestable, LEAST_NOISE } from './groups.js';
import type { Remembered } from './memory.js';
import { orderOf } from './order.js';
import { sizeSlopeOf } from './size-slope.js';

/** A way to group the runs: by labels, or with no `columns` by something else. */
interface Factor {
  columns: number[];
  grouping: Grouping;
  fit?: GroupFit;
}

/** The log likelihood that a factor must gain. By chance, about one useless label in a thousand does. */
const LEAST_EVIDENCE = 5;
/** A few runs cannot gain that much however clear the effect, so they need only this much each. */
const EVIDENCE_PER_RUN = 0.3;
/** Where a label and something else explain the same runs, as when a new branch runs for a week, the label wins. */
const OTHER_CAUSE_DISCOUNT = 0.6;
const MOST_FACTORS = 12;
/** Pairs are tried among this many labels. */
const MOST_PAIRED = 6;
/** The widths of the bins of log size and log probe time. */
const SIZE_BIN = 0.7;
const LOAD_BIN = 0.15;
const DEVIATION_PER_MEAN_ERROR = 1.25;
/** A label's values count as a succession if there are this many, and it changes little more than once for each. */
const FEWEST_SUCCESSIVE = 8;
const MOST_CHANGES_PER_VALUE = 1.5;

/** Also gives each period's level in log time. The cost is linear in runs, labels and terms. */
export function fitEffects(
  runs: readonly Remembered[],
  columnCount: number,
): { effects: Effects; levels: Map<number, number> } {
  const fit = new Backfit(runs);
  const byLabels = (columns: number[]): Factor => ({
    columns,
    grouping: groupBy(runs, (run) => keyOf(run, columns)),
  });
  const testable = (factors: Factor[]): Factor[] => factors.filter(({ grouping }) => isTestable(grouping));
  const singles = testable(Array.from({ length: columnCount }, (_, column) => byLabels([column])));
  const by = (key: (run: Remembered) => number): Factor => ({ columns: [], grouping: groupBy(runs, key) });
  const period = by((run) => run.period);

  if (singles.length > 0) {
    const others = testable([
      period,
      by(({ host }) => host),
      by(({ logSize }) => (logSize === null ? 0.5 : Math.round(logSize / SIZE_BIN))),
      by(({ load }) => (load === null ? 0.5 : Math.round(load / LOAD_BIN))),
    ]);
    const combinations = new Map<string, Factor>();
    const combined = (columns: number[]): Factor => {
      const name = columns.sort((a, b) => a - b).join();
      return combinations.get(name) ?? combinations.set(name, byLabels(columns)).get(name)!;
    };
    while (fit.factors.length < MOST_FACTORS) {
      let next = fit.best([...singles, ...others]);
      if (!next) {
        const rank = ({ fit, grouping }: Factor): number => (fit ? 0 : grouping.keys.length);
        const paired = singles.toSorted((a, b) => rank(a) - rank(b)).slice(0, MOST_PAIRED);
        const pairs = paired.flatMap((a, index) =>
          paired.slice(index + 1).map((b) => combined([...a.columns, ...b.columns])),
        );
        const all = columnsOf(fit.factors);
        next = fit.best(testable(all.length > 2 ? [...pairs, combined(all)] : pairs));
      }
      if (!next) break;
      // A combination brings its labels along, so that one never seen still gets their effects.
      const { columns } = next;
      fit.add([...new Set([...singles.filter((single) => columns.includes(single.columns[0]!)), next])]);
    }
  }
  const levels = new Map(period.fit?.effects.map((level, group) => [period.grouping.keys[group]!, level]));
  return { effects: fit.effects(), levels };
}

class Backfit {
  readonly factors: Factor[] = [];
  readonly #runs: readonly Remembered[];
  readonly #logSizes: number[];
  readonly #residuals: number[];
  #sizeSlope: number;
  #order?: number[];

  constructor(runs: readonly Remembered[]) {
    const known = runs.flatMap(({ logSize }) => logSize ?? []);
    const usual = known.length > 0 ? mean(known) : 0;
    this.#runs = runs;
    this.#logSizes = runs.map(({ logSize }) => (logSize ?? usual) - usual);
    this.#sizeSlope = sizeSlopeOf(runs, []);
    this.#residuals = runs.map((run, index) => run.logSeconds - this.#sizeSlope * this.#logSizes[index]!);
  }

  /** The unused candidate that explains most of what is left, if any explains enough. */
  best(candidates: readonly Factor[]): Factor | undefined {
    let best: Factor | undefined;
    let most = Math.min(LEAST_EVIDENCE, EVIDENCE_PER_RUN * this.#runs.length);
    for (const candidate of candidates) {
      if (candidate.fit) continue;
      this.#order ??= orderOf(this.#residuals);
      const { evidence } = fitGroups(candidate.grouping, this.#residuals, this.#order);
      const weighed = candidate.columns.length > 0 ? evidence : OTHER_CAUSE_DISCOUNT * evidence;
      if (weighed > most) [best, most] = [candidate, weighed];
    }
    return best;
  }

  add(factors: readonly Factor[]): void {
    const earlier = [...this.factors];
    const added = factors.filter(({ fit }) => !fit);
    this.factors.push(...added);
    const slope = sizeSlopeOf(this.#runs, columnsOf(this.factors), this.#sizeSlope);
    this.#logSizes.forEach((log, run) => (this.#residuals[run]! -= (slope - this.#sizeSlope) * log));
    this.#sizeSlope = slope;
    for (const factor of earlier.length > 0 ? [...added, ...this.factors] : added) this.#refit(factor);
    this.#order = undefined;
  }

  effects(): Effects {
    const fitted = this.factors.length > 0;
    const centre = fitted ? 0 : mean(this.#residuals);
    const noise = rounded(mean(this.#residuals.map((error) => Math.abs(error - centre))) + LEAST_NOISE);
    const terms = this.factors.filter(({ columns }) => columns.length > 0).map((each) => termOf(each, noise));
    return { terms, noise, sizeSlope: rounded(this.#sizeSlope) };
  }

  #refit(factor: Factor): void {
    const { groupOf } = factor.grouping;
    const residuals = this.#residuals;
    const apply = (effects: number[], sign: number): void =>
      groupOf.forEach((group, run) => (residuals[run]! += sign * effects[group]!));
    if (factor.fit) apply(factor.fit.effects, 1);
    factor.fit = fitGroups(factor.grouping, residuals, orderOf(residuals));
    apply(factor.fit.effects, -1);
  }
}

function termOf({ columns, grouping: { keys, counts, groupOf }, fit }: Factor, noise: number): Term {
  const { centre, effects, distances } = fit!;
  const spread = Math.sqrt(mean(effects.map((effect) => (effect - centre) ** 2)));
  // What shrinking took away may yet be real, and a mean of few runs has their noise.
  const errors = effects.map((effect, group) => {
    const ofNoise = Math.min(spread, (DEVIATION_PER_MEAN_ERROR * noise) / counts[group]!);
    return rounded(Math.hypot(centre + distances[group]! - effect, ofNoise));
  });
  const steps = stepsOfSuccession(groupOf, effects);
  return {
    columns,
    keys,
    effects: effects.map(rounded),
    errors,
    unseen: rounded(steps ? effects[groupOf.at(-1)!]! : centre),
    unseenError: rounded(
      steps
        ? DEVIATION_PER_MEAN_ERROR * mean(steps)
        : spread * Math.sqrt((keys.length + 1) / (keys.length - 1)),
    ),
    latestKey: steps ? keys[groupOf.at(-1)!]! : null,
    usual: rounded(mean(groupOf.map((group) => effects[group]!))),
  };
}

/**
 * How far the effect moves from each value to the next, for a label whose values follow each other and seldom
 * return, as commits do. A new value of such a label is more like the latest one than like the average.
 */
function stepsOfSuccession(groupOf: readonly number[], effects: readonly number[]): number[] | undefined {
  const steps = groupOf.flatMap((group, run) => {
    const before = groupOf[run - 1] ?? group;
    return before === group ? [] : Math.abs(effects[group]! - effects[before]!);
  });
  const succeed =
    effects.length >= FEWEST_SUCCESSIVE && steps.length <= MOST_CHANGES_PER_VALUE * effects.length;
  return succeed ? steps : undefined;
}

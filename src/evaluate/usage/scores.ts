import { Confusion } from '../../horizon/confusion.js';
import type { Level } from '../../horizon/forecast.js';
import type { Resource } from '../../sample.js';
import { mean, sum } from '../../statistics.js';

/** How well one method forecast. What does not apply, or cannot be computed, is absent. */
export interface UsageScore {
  /** An algorithm, `always rises`, `trend` or `running median`. */
  method: string;
  /** How many of the scored forecasts were followed by a rise or a tie. */
  rises: number;
  falls: number;
  /** F1 of "rises": the published score, which rewards the majority. */
  f1?: number;
  macroF1: number;
  /** Mean squared error of the probability. */
  brier: number;
  /** Mean absolute error of the median, over that of "stays as it is". */
  levelError?: number;
  /** Share of outcomes from low to high; 0.8 is right. */
  coverage?: number;
}

/** A method's score for one resource and horizon. */
export interface UsageCaseScore extends UsageScore {
  resource: Resource;
  horizon: number;
}

/** What a method said. The trivial rules give no range. */
export interface Answer {
  probability: number;
  level?: Pick<Level, 'median'> & Partial<Level>;
}

export class Tally {
  count = 0;
  private readonly confusion = new Confusion();
  private squaredError = 0;
  private levelError = 0;
  private unchangedError = 0;
  private ranges = 0;
  private covered = 0;

  add({ probability, level }: Answer, now: number, later: number): void {
    this.count++;
    this.confusion.add(probability >= 0.5, later >= now);
    this.squaredError += (probability - +(later >= now)) ** 2;
    if (!level) return;
    this.levelError += Math.abs(later - level.median);
    this.unchangedError += Math.abs(later - now);
    if (level.low === undefined || level.high === undefined) return;
    this.ranges++;
    if (later >= level.low && later <= level.high) this.covered++;
  }

  /** Needs one count. */
  score(method: string): UsageScore {
    const { f1, macroF1, trueRises, falseFalls } = this.confusion;
    return {
      method,
      rises: trueRises + falseFalls,
      falls: this.count - trueRises - falseFalls,
      ...(f1 !== undefined && { f1 }),
      macroF1,
      brier: this.squaredError / this.count,
      ...(this.unchangedError > 0 && { levelError: this.levelError / this.unchangedError }),
      ...(this.ranges > 0 && { coverage: this.covered / this.ranges }),
    };
  }
}

/** One score for each method, over its cases. Level errors are ratios, so their mean is geometric. */
export function summarise(cases: readonly UsageScore[]): UsageScore[] {
  return [...new Set(cases.map(({ method }) => method))].map((method) => {
    const known = (field: Exclude<keyof UsageScore, 'method'>): number[] =>
      cases.flatMap((each) => (each.method === method ? (each[field] ?? []) : []));
    const [f1, levelError, coverage] = [known('f1'), known('levelError'), known('coverage')];
    return {
      method,
      rises: sum(known('rises')),
      falls: sum(known('falls')),
      ...(f1.length > 0 && { f1: mean(f1) }),
      macroF1: mean(known('macroF1')),
      brier: mean(known('brier')),
      ...(levelError.length > 0 && { levelError: Math.exp(mean(levelError.map(Math.log))) }),
      ...(coverage.length > 0 && { coverage: mean(coverage) }),
    };
  });
}

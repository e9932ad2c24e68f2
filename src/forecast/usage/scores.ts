import { setImmediate } from 'node:timers/promises';
import { type Resource, RESOURCES, type Sample } from '../../core/sample.js';
import { mean, sum } from '../../core/statistics.js';
import type { Forecast, Level } from './forecast.js';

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
export interface Answer extends Pick<Forecast, 'resource' | 'horizon' | 'probability'> {
  level?: Pick<Level, 'median'> & Partial<Level>;
}

/** Other work gets a turn of the event loop after this many forecasts. */
const ROWS_PER_TURN = 128;

class ScoreTally {
  private count = 0;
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

/** A way to forecast: given the start of a run, it answers each further sample. */
export type Method = (start: Sample[]) => { push(sample: Sample): Answer[] };

/** Scores a method on what follows `starts` in each of the `runs`. A case with nothing to score is left out. */
export async function scoreMethod(
  name: string,
  method: Method,
  runs: Sample[][],
  starts: Sample[][],
  signal?: AbortSignal,
): Promise<UsageCaseScore[]> {
  const tallies: Record<Resource, Map<number, ScoreTally>> = {
    cpu: new Map(),
    io: new Map(),
    memory: new Map(),
  };
  for (const [index, run] of runs.entries()) {
    const start = starts[index]!;
    if (start.length === run.length) continue;
    const tracker = method(start);
    for (let row = start.length; row < run.length; row++) {
      for (const answer of tracker.push(run[row]!)) {
        const { resource, horizon } = answer;
        const later = run[row + horizon]?.[resource];
        if (later === undefined) continue;
        if (!tallies[resource].has(horizon)) tallies[resource].set(horizon, new ScoreTally());
        tallies[resource].get(horizon)!.add(answer, run[row]![resource]!, later);
      }
      if (row % ROWS_PER_TURN === 0) await setImmediate();
      signal?.throwIfAborted();
    }
  }
  return RESOURCES.flatMap((resource) =>
    [...tallies[resource]].map(([horizon, tally]) => ({ resource, horizon, ...tally.score(name) })),
  );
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

/** Counts of forecast directions against what happened. */
export class Confusion {
  trueRises = 0;
  falseRises = 0;
  trueFalls = 0;
  falseFalls = 0;

  add(forecastRise: boolean, rose: boolean): void {
    if (forecastRise) this[rose ? 'trueRises' : 'falseRises']++;
    else this[rose ? 'falseFalls' : 'trueFalls']++;
  }

  /** F1 of "rises", the published score; undefined when a rise neither happened nor was forecast. */
  get f1(): number | undefined {
    return this.f1Of(this.trueRises);
  }

  /** The mean F1 of the classes that happened or were forecast, as in scikit-learn. Needs one count. */
  get macroF1(): number {
    const [rises, falls] = [this.f1, this.f1Of(this.trueFalls)];
    return ((rises ?? falls!) + (falls ?? rises!)) / 2;
  }

  private f1Of(hits: number): number | undefined {
    const total = 2 * hits + this.falseRises + this.falseFalls;
    return total === 0 ? undefined : (2 * hits) / total;
  }
}

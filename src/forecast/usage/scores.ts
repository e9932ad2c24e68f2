import { setImmediate } from 'node:timers/promises';
import type { Resource, Sample } from '../../core/sample.js';
import { groupBy, mean, sum } from '../../core/statistics.js';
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

/** Adds up how forecasts fared. */
export class Tally {
  /** By what happened: 0 for a fall, and 1 for a rise. */
  private readonly happened: [number, number] = [0, 0];
  private readonly foreseen: [number, number] = [0, 0];
  private squaredError = 0;
  private levelError = 0;
  private unchangedError = 0;
  private ranges = 0;
  private covered = 0;

  add({ probability, level }: Pick<Answer, 'probability' | 'level'>, now: number, later: number): void {
    const rose = later >= now ? 1 : 0;
    this.happened[rose]++;
    if (+(probability >= 0.5) === rose) this.foreseen[rose]++;
    this.squaredError += (probability - rose) ** 2;
    if (!level) return;
    this.levelError += Math.abs(later - level.median);
    this.unchangedError += Math.abs(later - now);
    if (level.low === undefined || level.high === undefined) return;
    this.ranges++;
    if (later >= level.low && later <= level.high) this.covered++;
  }

  /** Needs one count. As in scikit-learn, a class that neither happened nor was forecast has no F1. */
  score(): Omit<UsageScore, 'method'> {
    const [falls, rises] = this.happened;
    const mistakes = falls + rises - sum(this.foreseen);
    const f1s = this.foreseen.map((hits) => (2 * hits) / (2 * hits + mistakes));
    return {
      rises,
      falls,
      ...(f1s[1]! >= 0 && { f1: f1s[1] }),
      macroF1: mean(f1s.filter((f1) => f1 >= 0)),
      brier: this.squaredError / (falls + rises),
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
  const cases = new Map<string, { resource: Resource; horizon: number; tally: Tally }>();
  for (const [index, run] of runs.entries()) {
    const start = starts[index]!;
    if (start.length === run.length) continue;
    const tracker = method(start);
    for (let row = start.length; row < run.length; row++) {
      for (const answer of tracker.push(run[row]!)) {
        const { resource, horizon } = answer;
        const later = run[row + horizon]?.[resource];
        if (later === undefined) continue;
        const key = `${resource} ${horizon}`;
        if (!cases.has(key)) cases.set(key, { resource, horizon, tally: new Tally() });
        cases.get(key)!.tally.add(answer, run[row]![resource]!, later);
      }
      if (row % ROWS_PER_TURN === 0) await setImmediate();
      signal?.throwIfAborted();
    }
  }
  return [...cases.values()].map(({ tally, ...which }) => ({ ...which, method: name, ...tally.score() }));
}

/** One score for each method, over its cases. Level errors are ratios, so their mean is geometric. */
export function summarise(cases: readonly UsageScore[]): UsageScore[] {
  return [...groupBy(cases, ({ method }) => method)].map(([method, own]) => {
    const known = (field: Exclude<keyof UsageScore, 'method'>): number[] =>
      own.flatMap((each) => each[field] ?? []);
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

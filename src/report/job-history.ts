import { type ReplayScore, score, trivialAnswers } from '../evaluate/runtime/scores.js';
import { PROBE_KINDS, type ProbeKind, succeeded } from '../core/run.js';
import type { Explanation } from '../model/default/explain.js';
import { OWN_SIGNALS } from '../model/default/readings.js';
import { RuntimeModel } from '../model/default/runtime-model.js';
import { type Accuracy, Scorecard } from '../model/scorecard.js';
import type { Shift } from '../model/shift.js';
import { mean, quantile } from '../core/statistics.js';
import type { StoredRun } from '../store/types.js';
import { pace } from './pace.js';

/** `stored` was predicted before the run started. `replayed` was predicted now, from the runs before it alone. */
export type Origin = 'stored' | 'replayed';
export type Cause = Exclude<keyof Explanation, 'seconds' | 'base' | 'labels' | 'limit'>;

export interface PredictedRun {
  run: StoredRun;
  predicted?: { origin: Origin; seconds: number; low: number; high: number };
}

/** A model and the trivial rules on the same runs. */
export interface Comparison {
  model: ReplayScore;
  rules: ReplayScore[];
}

/** By which share of its quiet time a cause moves the estimate: on average, and on the 5 % of runs it moves most. */
export interface Effect {
  usual: number;
  worst: number;
}

export interface JobHistory {
  runs: PredictedRun[];
  scores: Partial<Record<Origin | 'latest', Comparison>>;
  /** A cause that was not measured is absent. */
  effects: Partial<Record<Cause, Effect>>;
  /** The latest runs, each with the explanation of its estimate. */
  explained: { run: StoredRun; parts: Explanation }[];
  /** Each with the index of the first run that showed it. */
  shifts: (Shift & { index: number })[];
  /** Over the latest runs, as `forerun jobs` has them. */
  unfinished?: Pick<Accuracy, 'failed' | 'timedOut'>;
  /** Over the latest runs, with those that timed out as outside their range. */
  coverage?: number;
  probeGain?: number;
}

export const CAUSES: readonly Cause[] = [...PROBE_KINDS, 'size', 'signals'];
/** As in `forerun jobs`: the headline figures tell whether to trust the next prediction. */
const LATEST_RUNS = 100;
const EXPLAINED_RUNS = 200;
/** With fewer runs behind it, the model's weights are mostly its priors. */
export const LEAST_LEARNT_RUNS = 10;
/** The model's memory is shorter than this, so earlier runs need not be learnt just to explain the latest. */
const WARMUP_RUNS = 2000;

/** `runs` are one job's, oldest first. Each is predicted before it is learnt. */
export async function jobHistory(runs: StoredRun[], signal?: AbortSignal): Promise<JobHistory> {
  const all = runs.map((run): PredictedRun => ({
    run,
    predicted: run.predicted && { origin: 'stored', ...run.predicted },
  }));
  const good = all.filter(({ run }) => succeeded(run));
  // A timeout is no duration, but the model learns from it that the job takes longer.
  const learnt = all.filter(({ run }) => succeeded(run) || run.outcome === 'timeout');
  const explainFrom = Math.max(LEAST_LEARNT_RUNS, learnt.length - EXPLAINED_RUNS);
  const firstGap = learnt.findIndex(({ predicted }, index) => index > 0 && !predicted);
  const from = Math.max(0, Math.min(explainFrom, firstGap < 0 ? Infinity : firstGap) - WARMUP_RUNS);
  const model = new RuntimeModel();
  const explained: JobHistory['explained'] = [];
  for (let index = from; index < learnt.length; index++) {
    await pace(index, signal);
    const entry = learnt[index]!;
    const replayed = entry.predicted ? undefined : model.predict(entry.run);
    if (replayed) {
      const { seconds, low, high } = replayed;
      entry.predicted = { origin: 'replayed', seconds, low, high };
    }
    const parts = index >= explainFrom && model.explain(entry.run);
    if (parts) explained.push({ run: entry.run, parts });
    await model.learn(entry.run);
  }
  const scorecard = new Scorecard();
  const shifts: JobHistory['shifts'] = [];
  for (const [index, { run, predicted }] of all.entries()) {
    await pace(index, signal);
    const shift = scorecard.add(run, predicted);
    if (shift) shifts.push({ ...shift, index: Math.max(0, index + 1 - shift.runs) });
  }
  const effects: JobHistory['effects'] = {};
  for (const cause of CAUSES) {
    const shares = explained
      .filter(({ run }) => measures(run, cause))
      .map(({ parts }) => shareOf(parts, cause));
    if (shares.length > 0) effects[cause] = { usual: mean(shares), worst: quantile(shares, 0.95) };
  }
  return {
    runs: all,
    scores: scoresOf(good),
    effects,
    explained,
    shifts,
    unfinished: scorecard.unfinished(),
    coverage: scorecard.accuracy()?.coverage,
    probeGain: model.probeGain,
  };
}

/** Contention only ever adds time, whereas a size or a signal counts in either direction. */
function shareOf(parts: Explanation, cause: Cause): number {
  const share = parts[cause] / parts.base;
  return cause === 'size' || cause === 'signals' ? Math.abs(share) : Math.max(0, share);
}

function measures({ probe, signals = {}, size }: StoredRun, cause: Cause): boolean {
  if (cause === 'size') return size !== undefined;
  if (cause !== 'signals' && probe?.[cause] !== undefined) return true;
  return Object.keys(signals).some((name) => (OWN_SIGNALS.get(name)?.resource ?? 'signals') === cause);
}

function scoresOf(good: PredictedRun[]): JobHistory['scores'] {
  const measured = Float64Array.from(good, ({ run }) => run.seconds);
  const rules = trivialAnswers(measured);
  const column = (key: 'seconds' | 'low' | 'high'): Float64Array =>
    Float64Array.from(good, ({ predicted }) => predicted?.[key] ?? NaN);
  const answers = {
    name: 'forerun',
    seconds: column('seconds'),
    range: { low: column('low'), high: column('high') },
  };
  const scores: JobHistory['scores'] = {};
  for (const origin of ['latest', 'stored', 'replayed'] as const) {
    const counts = good.map(
      ({ predicted }, index) =>
        predicted !== undefined &&
        (origin === 'latest' ? index >= good.length - LATEST_RUNS : predicted.origin === origin),
    );
    const [model, ...others] = [answers, ...rules].map((each) =>
      score(
        { ...each, seconds: each.seconds.map((value, index) => (counts[index] ? value : NaN)) },
        measured,
        1,
      ),
    );
    if (model!.scored > 0) scores[origin] = { model: model!, rules: others };
  }
  return scores;
}

/** Each reading as a multiple of a quiet one of the same host and method, since only those are comparable. */
export function slowdowns(runs: StoredRun[], kind: ProbeKind): (number | undefined)[] {
  const groupOf = ({ host, probe }: StoredRun): string => `${host}\0${probe?.method}`;
  const readings = new Map<string, number[]>();
  for (const run of runs) {
    const seconds = run.probe?.[kind];
    if (seconds !== undefined && readings.get(groupOf(run))?.push(seconds) === undefined)
      readings.set(groupOf(run), [seconds]);
  }
  const quiet = new Map([...readings].map(([group, values]) => [group, quantile(values, 0.1)]));
  return runs.map((run) => run.probe?.[kind] && run.probe[kind] / quiet.get(groupOf(run))!);
}

import { play, predictingState } from '../evaluate/runtime/play.js';
import { columnsOf, type ReplayScore, score, trivialAnswers } from '../evaluate/runtime/scores.js';
import { PROBE_KINDS, type ProbeKind, succeeded } from '../core/run.js';
import type { Explanation } from '../model/default/explain.js';
import { OWN_SIGNALS } from '../model/default/readings.js';
import { chooseLearner } from '../jobs/history/learner-choice.js';
import type { Shift } from '../model/shift.js';
import { mean, quantile } from '../core/statistics.js';
import type { StoredRun } from '../store/types.js';

/** `stored` was predicted before the run started. `replayed` was predicted now, from the runs before it alone. */
export type Origin = 'stored' | 'replayed';
export type Cause = Exclude<
  keyof Explanation,
  'seconds' | 'base' | 'labels' | 'limit' | 'shift' | 'otherJobs'
>;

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
  scores: Partial<Record<Origin, Comparison>>;
  /** A cause that was not measured is absent. */
  effects: Partial<Record<Cause, Effect>>;
  /** The latest runs, each with the explanation of its estimate. */
  explained: { run: StoredRun; parts: Explanation }[];
  /** Each with the index of the first run that showed it. */
  shifts: (Shift & { index: number })[];
  probeGain?: number;
}

export const CAUSES: readonly Cause[] = [...PROBE_KINDS, 'size', 'signals'];
const EXPLAINED_RUNS = 200;
/** With fewer runs behind it, the model's weights are mostly its priors. */
export const LEAST_LEARNT_RUNS = 10;
/** The model's memory is shorter than this, so earlier runs need not be learnt just to explain the latest. */
const WARMUP_RUNS = 2000;

/** `runs` are one job's, oldest first. Each is predicted before it is learnt. */
export async function jobHistory(
  runs: StoredRun[],
  storedModel?: string,
  signal?: AbortSignal,
): Promise<JobHistory> {
  const all = runs.map((run): PredictedRun => ({
    run,
    predicted: run.predicted && { origin: 'stored', ...run.predicted },
  }));
  // A timeout is no duration, but the model learns from it that the job takes longer.
  const learnt = runs.flatMap((run, index) => (succeeded(run) || run.outcome === 'timeout' ? index : []));
  const explainFrom = learnt[Math.max(LEAST_LEARNT_RUNS, learnt.length - EXPLAINED_RUNS)] ?? runs.length;
  const firstGap = learnt.slice(1).find((index) => !runs[index]!.predicted) ?? Infinity;
  const from = Math.max(0, Math.min(explainFrom, firstGap) - WARMUP_RUNS);
  const state = predictingState(await chooseLearner(undefined, '', storedModel));
  const model = state.model;
  const explained: JobHistory['explained'] = [];
  const shifts: JobHistory['shifts'] = [];
  await play(state, runs.slice(from), {
    signal,
    onRun(played, replayed) {
      const entry = all[from + played]!;
      if (replayed) {
        const { seconds, low, high } = replayed;
        entry.predicted = { origin: 'replayed', seconds, low, high };
      }
      const parts = from + played >= explainFrom && succeeded(entry.run) && model.explain(entry.run);
      if (parts) explained.push({ run: entry.run, parts });
    },
    onShift: (played, shift) => shifts.push({ ...shift, index: Math.max(0, from + played + 1 - shift.runs) }),
  });
  const effects: JobHistory['effects'] = {};
  for (const cause of CAUSES) {
    const shares = explained
      .filter(({ run }) => measures(run, cause))
      .map(({ parts }) => shareOf(parts, cause));
    if (shares.length > 0) effects[cause] = { usual: mean(shares), worst: quantile(shares, 0.95) };
  }
  const scores = scoresOf(all.filter(({ run }) => succeeded(run)));
  return { runs: all, scores, effects, explained, shifts, probeGain: model.probeGain };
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
  const answers = { name: 'forerun', ...columnsOf(good.map(({ predicted }) => predicted)) };
  const scores: JobHistory['scores'] = {};
  for (const origin of ['stored', 'replayed'] as const) {
    const counts = good.map(({ predicted }) => predicted?.origin === origin);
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

import { type ReplayScore, score, trivialAnswers } from '../evaluate/runtime/scores.js';
import { type ProbeKind, succeeded } from '../core/run.js';
import type { DurationRange } from '../core/distribution.js';
import type { Explanation } from '../model/default/explain.js';
import { chooseLearner } from '../jobs/history/learner-choice.js';
import { play } from '../jobs/history/play.js';
import { RuntimeModel } from '../model/default/runtime-model.js';
import { isScored } from '../model/scorecard.js';
import type { Shift } from '../model/shift.js';
import { groupBy, quantile } from '../core/statistics.js';
import type { StoredRun } from '../store/types.js';

/** `stored` was predicted before the run started. `replayed` was predicted now, from the runs that had ended by then. */
export type Origin = 'stored' | 'replayed';

export interface JobHistory {
  runs: { run: StoredRun; predicted?: DurationRange & { origin: Origin } }[];
  /** The latest runs, each with the explanation of its estimate. */
  explained: { run: StoredRun; parts: Explanation }[];
  /** Each with the index of the first run that showed it. */
  shifts: (Shift & { index: number })[];
  probeGain?: number;
}

const EXPLAINED_RUNS = 200;
/** With fewer runs behind it, the model's weights are mostly its priors. */
export const LEAST_LEARNT_RUNS = 10;
/** The model's memory is shorter than this, so earlier runs need not be learnt just to explain the latest. */
const WARMUP_RUNS = 2000;

/** `runs` are one job's, oldest first. Each is predicted at its start and learnt at its end. */
export async function jobHistory(
  runs: StoredRun[],
  storedModel?: string,
  signal?: AbortSignal,
): Promise<JobHistory> {
  const all = runs.map((run): JobHistory['runs'][0] => ({
    run,
    predicted: run.predicted && { origin: 'stored', ...run.predicted },
  }));
  const learnt = runs.flatMap((run, index) => (isScored(run) ? index : []));
  const explainFrom = learnt[Math.max(LEAST_LEARNT_RUNS, learnt.length - EXPLAINED_RUNS)] ?? runs.length;
  const firstGap = learnt.slice(1).find((index) => !runs[index]!.predicted) ?? Infinity;
  const from = Math.max(0, Math.min(explainFrom, firstGap) - WARMUP_RUNS);
  const model = new RuntimeModel();
  const chosen = await chooseLearner(undefined, '', storedModel);
  const explained: JobHistory['explained'] = [];
  const shifts: JobHistory['shifts'] = [];
  const ended: number[] = [];
  await play({ model, chosen }, runs.slice(from), {
    signal,
    onStart(played, replayed) {
      const entry = all[from + played]!;
      if (replayed) {
        const { seconds, low, high } = replayed;
        entry.predicted = { origin: 'replayed', seconds, low, high };
      }
      const parts = from + played >= explainFrom && succeeded(entry.run) && model.explain(entry.run);
      if (parts) explained.push({ run: entry.run, parts });
    },
    onEnd(played, shift) {
      ended.push(from + played);
      if (shift) shifts.push({ ...shift, index: Math.min(...ended.slice(-shift.runs)) });
    },
  });
  return { runs: all, explained, shifts, probeGain: model.probeGain };
}

/** The scores of the model and then of the trivial rules, on the successful runs whose predictions have this origin. */
export function scoresOf({ runs }: JobHistory, origin: Origin): ReplayScore[] {
  const good = runs.filter(({ run }) => succeeded(run));
  const measured = good.map(({ run }) => run.seconds);
  const own = good.map(({ predicted }) => predicted);
  return [['forerun', own] as const, ...trivialAnswers(good.map(({ run }) => run))].map(([name, answers]) => {
    const alike = answers.map((answer, at) => (own[at]?.origin === origin ? answer : undefined));
    return score(name, alike, measured, 1);
  });
}

/** Each reading as a multiple of a quiet one of the same host and method, since only those are comparable. */
export function slowdowns(runs: StoredRun[], kind: ProbeKind): (number | undefined)[] {
  const groupOf = ({ host, probe }: StoredRun): string => `${host}\0${probe?.method}`;
  const quiet = new Map<string, number>();
  for (const [group, alike] of groupBy(runs, groupOf)) {
    const readings = alike.flatMap(({ probe }) => probe?.[kind] ?? []);
    if (readings.length > 0) quiet.set(group, quantile(readings, 0.1));
  }
  return runs.map((run) => run.probe?.[kind] && run.probe[kind] / quiet.get(groupOf(run))!);
}

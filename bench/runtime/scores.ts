import { mean } from '../../src/core/statistics.js';
import { type Answer, score, trivialAnswers } from '../../src/evaluate/runtime/scores.js';
import type { ModelName, ReplayScore, Tuple } from '../../src/index.js';
import { createLearner } from '../../src/model/catalog.js';

export interface MeanScore {
  error: number;
  logError: number;
  coverage?: number;
}

export const percent = (fraction: number | undefined): string | undefined =>
  fraction === undefined ? undefined : (100 * fraction).toFixed(1);

export const bothErrors = (found: MeanScore | undefined): string | undefined =>
  found && (found.error > 10 ? 'over 1,000' : `${percent(found.error)} / ${percent(found.logError)}`);

/** A rule that leans low on purpose, as the percentage error rewards. */
function secondShortest(runs: Tuple[], warmup: number): ReplayScore {
  const measured = runs.map(({ seconds }) => seconds);
  const answers = measured.map((_, run) => {
    const seconds = Float64Array.from(measured.slice(Math.max(0, run - 9), run)).sort()[1];
    return seconds === undefined ? undefined : { seconds };
  });
  return score('second shortest of last 9', answers, measured, warmup);
}

/** As the peers are scored: each run is learnt before the next is predicted, even if the two overlapped. */
async function answersOf(name: ModelName, runs: Tuple[]): Promise<Answer[]> {
  const learner = await createLearner(name);
  const answers: Answer[] = [];
  for (const run of runs) {
    answers.push(learner.predict(run));
    await learner.learn(run);
  }
  return answers;
}

/** Each learner's and each rule's mean over the traces. One that did not predict every scored run is left out. */
export async function meanScores(
  traces: Tuple[][],
  warmup: number,
  learners: ModelName[],
): Promise<Map<string, MeanScore>> {
  const all: ReplayScore[] = [];
  for (const runs of traces) {
    const measured = runs.map(({ seconds }) => seconds);
    const answers = trivialAnswers(measured.map((seconds) => ({ seconds })));
    for (const name of learners.toReversed()) answers.unshift([name, await answersOf(name, runs)]);
    const scores = [...answers.map((each) => score(...each, measured, warmup)), secondShortest(runs, warmup)];
    all.push(...scores.filter(({ scored }) => scored === runs.length - warmup));
  }
  return new Map(
    [...new Set(all.map(({ name }) => name))].map((name) => {
      const own = all.filter((each) => each.name === name);
      const meanOf = (field: keyof MeanScore): number => mean(own.map((each) => each[field] ?? NaN));
      return [name, { error: meanOf('error'), logError: meanOf('logError'), coverage: meanOf('coverage') }];
    }),
  );
}

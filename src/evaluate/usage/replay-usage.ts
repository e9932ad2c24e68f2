import { setImmediate } from 'node:timers/promises';
import { checkObject, invalid } from '../../check.js';
import { ForerunError } from '../../errors.js';
import { HorizonClassifier } from '../../horizon/classifier.js';
import { unbrokenRuns, type UsageHistory } from '../../horizon/history.js';
import type { Algorithm, FitOptions, HorizonOptions } from '../../horizon/options.js';
import { LEAST_ROWS, settingsOf } from '../../horizon/settings.js';
import type { Resource, Sample } from '../../sample.js';
import { type Answer, summarise, Tally, type UsageCaseScore, type UsageScore } from './scores.js';
import { TRIVIAL_RULES, TrivialRules } from './trivial-rules.js';

/** Options of {@link replayUsage}. Progress is that of each algorithm's training in turn. */
export interface UsageReplayOptions extends Omit<HorizonOptions, 'algorithm'>, FitOptions {
  /** Each is trained and scored. Default `boosted` alone; the trivial rules are always scored. */
  algorithms?: readonly Algorithm[];
  /** The share of the samples, from the start, that trains. Default 0.7. */
  trainShare?: number;
}

/** What {@link replayUsage} found. */
export interface UsageReplay {
  trainingSamples: number;
  scoredSamples: number;
  /** For each method, the mean over resources and horizons. */
  summary: UsageScore[];
  cases: UsageCaseScore[];
}

interface Case {
  resource: Resource;
  horizon: number;
  /** By method. */
  tallies: Tally[];
}

/**
 * Trains on the start of a trace and scores forecasts on the rest, beside three trivial rules: "always rises",
 * "the last trend goes on", and "rises if at or below the median of the last 100 samples".
 */
export async function replayUsage(
  samples: UsageHistory,
  options: UsageReplayOptions = {},
): Promise<UsageReplay> {
  const { algorithms = ['boosted'], trainShare = 0.7, signal, onProgress } = checkObject('options', options);
  if (!(trainShare > 0 && trainShare < 1))
    throw invalid('trainShare', 'a number between 0 and 1', trainShare);
  const given: unknown = algorithms;
  if (!Array.isArray(given)) throw invalid('algorithms', 'a list of algorithms', given);
  const { horizons, maxGapSeconds } = settingsOf({ ...options, algorithm: algorithms });
  const runs = unbrokenRuns(samples, maxGapSeconds);
  const total = runs.reduce((count, run) => count + run.length, 0);
  const trainingSamples = Math.floor(trainShare * total);
  const longest = horizons.at(-1)!;
  const needed =
    Math.ceil(Math.max((longest + LEAST_ROWS) / trainShare, (longest + 1) / (1 - trainShare))) + 1;
  if (total < needed)
    throw new ForerunError(
      'NOT_ENOUGH_DATA',
      `scoring horizon ${longest} needs at least ${needed} samples, and there are ${total}: give more, or choose shorter horizons`,
    );

  let left = trainingSamples;
  const training = runs.map((run) => {
    const start = run.slice(0, left);
    left -= start.length;
    return start;
  });
  const learnt = algorithms.filter((algorithm) => algorithm !== 'trend');
  const classifiers = (learnt.length > 0 ? learnt : algorithms).map(
    (algorithm) => new HorizonClassifier({ ...options, algorithm }),
  );
  for (const classifier of classifiers) await classifier.fit(training, { signal, onProgress });

  const methods = [...learnt, ...TRIVIAL_RULES];
  const cases = classifiers[0]!.models.map(({ resource, horizon }) => ({
    resource,
    horizon,
    tallies: methods.map(() => new Tally()),
  }));
  for (const [index, run] of runs.entries())
    await scoreRun(run, training[index]!.length, classifiers.slice(0, learnt.length), cases, signal);
  const scores = cases.flatMap(({ resource, horizon, tallies }) => {
    if (tallies[0]!.count > 0)
      return tallies.map((tally, method) => ({ resource, horizon, ...tally.score(methods[method]!) }));
    throw new ForerunError(
      'NOT_ENOUGH_DATA',
      `no two ${resource} samples after the training part are ${horizon} apart in one unbroken run: give more, or choose shorter horizons`,
    );
  });
  return {
    trainingSamples,
    scoredSamples: total - trainingSamples,
    summary: summarise(scores),
    cases: scores,
  };
}

async function scoreRun(
  run: Sample[],
  start: number,
  classifiers: HorizonClassifier[],
  cases: Case[],
  signal: AbortSignal | undefined,
): Promise<void> {
  if (start === run.length) return;
  const trackers = classifiers.map((classifier) => classifier.track(run.slice(0, start)));
  const rules = new Map(cases.map(({ resource }) => [resource, new TrivialRules()]));
  for (const [row, sample] of run.entries()) {
    const trivial: Partial<Record<Resource, Answer[]>> = {};
    for (const [resource, rule] of rules)
      if (sample[resource] !== undefined) trivial[resource] = rule.push(sample[resource]);
    if (row < start) continue;
    const forecasts = trackers.map((tracker) => tracker.push(sample));
    // Trackers leave out the same cases, those of resources that the sample lacks.
    for (const [index, { resource, horizon, tallies }] of cases
      .filter((each) => trivial[each.resource])
      .entries()) {
      const later = run[row + horizon]?.[resource];
      if (later === undefined) continue;
      const answers = [...forecasts.map((each) => each[index]!), ...trivial[resource]!];
      for (const [method, answer] of answers.entries())
        tallies[method]!.add(answer, sample[resource]!, later);
    }
    if (row % 128 === 0) await setImmediate();
    signal?.throwIfAborted();
  }
}

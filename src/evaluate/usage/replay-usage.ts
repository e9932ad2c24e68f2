import { checkProbability, invalid } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { orDefault, readOptions } from '../../core/options.js';
import type { Resource, Sample } from '../../core/sample.js';
import { median } from '../../core/statistics.js';
import { HorizonClassifier } from '../../forecast/usage/classifier.js';
import {
  countSamples,
  firstSamples,
  trainingData,
  unbrokenRuns,
  type UsageHistory,
} from '../../forecast/usage/history.js';
import type { Algorithm, FitOptions, HorizonOptions } from '../../forecast/usage/options.js';
import {
  type Answer,
  type Method,
  scoreMethod,
  summarise,
  type UsageCaseScore,
  type UsageScore,
} from '../../forecast/usage/scores.js';
import { checkAlgorithms, FIT_OPTIONS, HORIZON_OPTIONS, LEAST_ROWS } from '../../forecast/usage/settings.js';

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

/**
 * Trains on the start of a trace and scores forecasts on the rest, beside three trivial rules: "always rises",
 * "the last trend goes on", and "rises if at or below the median of the last 100 samples".
 */
export async function replayUsage(
  samples: UsageHistory,
  options: UsageReplayOptions = {},
): Promise<UsageReplay> {
  const { algorithms, trainShare, signal, onProgress, ...settings } = readOptions('replayUsage', options, {
    ...HORIZON_OPTIONS,
    ...FIT_OPTIONS,
    algorithms: orDefault(checkAlgorithms, ['boosted']),
    trainShare: orDefault(checkProbability, 0.7),
  });
  const { algorithm: misnamed } = options as HorizonOptions;
  if (misnamed !== undefined) throw invalid('algorithm', 'given as a list in algorithms', misnamed);
  const { horizons, maxGapSeconds } = settings;
  const runs = unbrokenRuns(samples, maxGapSeconds);
  const total = countSamples(runs);
  const trainingSamples = Math.floor(trainShare * total);
  const longest = horizons.at(-1)!;
  const needed =
    Math.ceil(Math.max((longest + LEAST_ROWS) / trainShare, (longest + 1) / (1 - trainShare))) + 1;
  if (total < needed)
    throw new ForerunError(
      'NOT_ENOUGH_DATA',
      `scoring horizon ${longest} needs at least ${needed} samples, and there are ${total}: give more, or choose shorter horizons`,
    );

  const starts = firstSamples(runs, trainingSamples);
  // The trivial rules are scored on the resources that the classifiers will choose.
  const { resources } = trainingData(starts, settings);
  const scores: UsageCaseScore[] = [];
  for (const algorithm of algorithms.filter((each) => each !== 'trend')) {
    const classifier = new HorizonClassifier({ ...settings, algorithm });
    await classifier.fit(starts, { signal, onProgress });
    scores.push(...(await scoreMethod(algorithm, (start) => classifier.track(start), runs, starts, signal)));
  }
  for (const [name, rule] of Object.entries(RULES))
    scores.push(...(await scoreMethod(name, methodOf(rule, resources, horizons), runs, starts, signal)));
  const cases = resources.flatMap((resource) =>
    horizons.flatMap((horizon) => {
      const ofCase = scores.filter((score) => score.resource === resource && score.horizon === horizon);
      if (ofCase.length > 0) return ofCase;
      throw new ForerunError(
        'NOT_ENOUGH_DATA',
        `no two ${resource} samples after the training part are ${horizon} apart in one unbroken run: give more, or choose shorter horizons`,
      );
    }),
  );
  return { trainingSamples, scoredSamples: total - trainingSamples, summary: summarise(cases), cases };
}

const MEDIAN_SAMPLES = 100;

/** One answer for every horizon, from a resource's current value and its latest ones, which end with that. */
type Rule = (value: number, recent: number[]) => Pick<Answer, 'probability' | 'level'>;

/** What can be said with no training. */
const RULES: Record<string, Rule> = {
  'always rises': () => ({ probability: 1 }),
  trend: (value, recent) => ({ probability: +(value > (recent.at(-2) ?? Infinity)) }),
  'running median'(value, recent) {
    const level = { median: median(recent) };
    return { probability: +(value <= level.median), level };
  },
};

function methodOf(rule: Rule, resources: Resource[], horizons: number[]): Method {
  return (start) => {
    const series = resources.map((resource) => ({ resource, recent: [] as number[] }));
    const push = (sample: Sample): Answer[] =>
      series.flatMap(({ resource, recent }) => {
        const value = sample[resource];
        if (value === undefined) return [];
        recent.push(value);
        if (recent.length > MEDIAN_SAMPLES) recent.shift();
        const answer = rule(value, recent);
        return horizons.map((horizon) => ({ resource, horizon, ...answer }));
      });
    start.slice(-MEDIAN_SAMPLES).forEach(push);
    return { push };
  };
}

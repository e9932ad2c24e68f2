import { invalid } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import type { Resource, Sample } from '../../core/sample.js';
import { HorizonClassifier } from '../../forecast/usage/classifier.js';
import { Recent, SortedWindow } from '../../forecast/usage/features/windows.js';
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
import { checkAlgorithms, HORIZON_OPTIONS, LEAST_ROWS, settingsOf } from '../../forecast/usage/settings.js';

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
  const {
    algorithms = ['boosted'],
    trainShare = 0.7,
    signal,
    onProgress,
  } = checkOptions('replayUsage', options, [
    ...HORIZON_OPTIONS,
    'algorithms',
    'trainShare',
    'signal',
    'onProgress',
  ]);
  if (!(typeof trainShare === 'number' && trainShare > 0 && trainShare < 1))
    throw invalid('trainShare', 'a number between 0 and 1', trainShare);
  checkAlgorithms('algorithms', algorithms);
  const { algorithm: misnamed } = options as HorizonOptions;
  if (misnamed !== undefined) throw invalid('algorithm', 'given as a list in algorithms', misnamed);
  const settings = settingsOf(options);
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
  const methods = new Map<string, Method>();
  for (const algorithm of algorithms.filter((each) => each !== 'trend')) {
    const classifier = new HorizonClassifier({
      ...settings,
      algorithm,
      pool: options.pool,
      onWarning: options.onWarning,
    });
    await classifier.fit(starts, { signal, onProgress });
    methods.set(algorithm, (start) => classifier.track(start));
  }
  const scores: UsageCaseScore[] = [];
  for (const [name, method] of [...methods, ...trivialMethods(resources, horizons)])
    scores.push(...(await scoreMethod(name, method, runs, starts, signal)));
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

/** Follows one resource, and gives one answer for every horizon. */
type Rule = (value: number) => Pick<Answer, 'probability' | 'level'>;

const RULES: Record<string, () => Rule> = {
  'always rises': () => () => ({ probability: 1 }),
  trend() {
    let last = Infinity;
    return (value) => {
      const rose = value > last;
      last = value;
      return { probability: +rose };
    };
  },
  'running median'() {
    const recent = new Recent(MEDIAN_SAMPLES + 1);
    const window = new SortedWindow(MEDIAN_SAMPLES);
    return (value) => {
      recent.add(value);
      window.slide(value, recent.ago(MEDIAN_SAMPLES));
      const median = window.median();
      return { probability: +(value <= median), level: { median } };
    };
  },
};

/** What can be said with no training. */
function trivialMethods(resources: Resource[], horizons: number[]): [name: string, method: Method][] {
  return Object.entries(RULES).map(([name, newRule]) => [
    name,
    (start) => {
      const rules = resources.map(newRule);
      const push = (sample: Sample): Answer[] =>
        resources.flatMap((resource, index) => {
          const answer = sample[resource] === undefined ? undefined : rules[index]!(sample[resource]);
          return answer ? horizons.map((horizon) => ({ resource, horizon, ...answer })) : [];
        });
      start.slice(-MEDIAN_SAMPLES).forEach(push);
      return { push };
    },
  ]);
}

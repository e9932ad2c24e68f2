import {
  HorizonClassifier,
  Monitor,
  MovingAverageAnalyzer,
  type Outlook,
  type Sample,
  type SchedulerOptions,
  VoteAnalyzer,
} from 'forerun';
import { type LiveScenario, MOVE_DELAY_SECONDS, type Start, startsOf, TRAINING_SEEDS } from './jobs.js';

export interface LivePolicy {
  options: Omit<SchedulerOptions, 'now'>;
  monitor: (job: string) => Monitor;
  /** As published: decide on a workload when its profile changes. */
  onNotice?: boolean;
}

export type Classifiers = Map<string, HorizonClassifier>;

/** Several runs of each job's demand. */
export type Recordings = Record<string, Sample[][]>;

/** Watches the training runs, in which nothing is moved. */
export async function record(
  scenario: LiveScenario,
  run: (starts: Start[], policy: LivePolicy, onOutlook: (job: string, outlook: Outlook) => void) => unknown,
): Promise<Recordings> {
  const recordings: Recordings = Object.fromEntries(Object.keys(scenario.jobs).map((job) => [job, []]));
  for (const seed of TRAINING_SEEDS) {
    for (const runs of Object.values(recordings)) runs.push([]);
    await run(
      startsOf(scenario, seed),
      { options: { maxMovesInFlight: 0 }, monitor: () => new Monitor() },
      (job, { time, demand }) => recordings[job]!.at(-1)!.push({ time, cpu: demand.cpu }),
    );
  }
  return recordings;
}

export async function train(recordings: Recordings): Promise<Classifiers> {
  const classifiers: Classifiers = new Map();
  for (const [job, runs] of Object.entries(recordings)) {
    const classifier = new HorizonClassifier({
      horizons: [1, 4, 8, 14],
      resources: ['cpu'],
      pool: (task) => task.runHere(),
    });
    await classifier.fit(runs);
    classifiers.set(job, classifier);
  }
  return classifiers;
}

const timing = (cooldownSeconds: number) => ({
  moveSeconds: MOVE_DELAY_SECONDS,
  staleSeconds: 1,
  cooldownSeconds,
  noReturnSeconds: 0,
});

export function reactive({ alpha = 1, threshold = 0.6, cooldownSeconds = 0 }): LivePolicy {
  return {
    options: { policy: 'published', threshold, ...timing(cooldownSeconds) },
    monitor: () => new Monitor({ analyzer: new MovingAverageAnalyzer({ alpha }) }),
  };
}

export function published(classifiers: Classifiers): LivePolicy {
  return {
    options: { policy: 'published', ...timing(0) },
    monitor: (job) => new Monitor({ predictor: classifiers.get(job)!.track(), analyzer: new VoteAnalyzer() }),
    onNotice: true,
  };
}

export function byDefault(
  classifiers: Classifiers,
  { lookaheadSeconds = 1, moveCostSeconds = 0.1, cooldownSeconds = 0 },
): LivePolicy {
  return {
    options: { lookaheadSeconds, moveCostSeconds, ...timing(cooldownSeconds) },
    monitor: (job) => new Monitor({ predictor: classifiers.get(job)!.track() }),
  };
}

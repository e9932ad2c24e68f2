import { setImmediate } from 'node:timers/promises';
import { checkFunction, checkInteger, checkObject, checkSignal, invalid } from '../../core/checks.js';
import { ForerunError, messageOf } from '../../core/errors.js';
import { checkConditions, checkTuple, succeeded, type Tuple } from '../../core/run.js';
import { createLearner, type ModelName } from '../../model/catalog.js';
import type { Learner } from '../../model/learner.js';
import { Prediction } from '../../model/prediction.js';
import { type Answers, type ReplayScore, score, trivialAnswers } from './scores.js';

/** Options of {@link replay}. */
export interface ReplayOptions {
  /** Model names, or learners by any name. A learner goes on from what it knows, and keeps what it learns. Default `['default']`. */
  learners?: readonly ModelName[] | Readonly<Record<string, ModelName | Learner>>;
  /**
   * How many runs are learnt but not scored. By default that is 50, or a fifth of a history under 250 runs, or as
   * many as the slowest learner took to start predicting, so that all are scored on the same runs.
   */
  warmup?: number;
  signal?: AbortSignal;
  /** Called now and then with the share of the work that is done. */
  onProgress?: (done: number) => void;
}

/** What {@link replay} found. */
export interface Replay {
  /** The successful runs that were replayed. */
  runs: number;
  /** How many of them, from the start, were not scored. */
  warmup: number;
  /** In the order given. */
  learners: ReplayScore[];
  /** The trivial rules: the last run, the mean of the last 2 and the median of the last 9. */
  baselines: ReplayScore[];
}

const SLICE_MS = 20;

/** Puts one job's runs, oldest first, through learners, predicting each before it is learnt. Failed runs are skipped. */
export async function replay(
  runs: Iterable<Tuple> | AsyncIterable<Tuple>,
  options: ReplayOptions = {},
): Promise<Replay> {
  const { learners = ['default'], warmup, onProgress } = checkObject('options', options);
  const signal = checkSignal(options.signal);
  if (warmup !== undefined) checkInteger('warmup', warmup, 0);
  if (onProgress !== undefined) checkFunction('onProgress', onProgress);
  const entrants = await entrantsOf(learners);
  const history = await successfulRuns(runs, signal);
  const needed = Math.max(warmup ?? 1, 1) + 1;
  if (history.length < needed) {
    const message = `a replay needs at least ${needed} successful runs, and there are ${history.length}`;
    throw new ForerunError('NOT_ENOUGH_DATA', message);
  }

  const answers: Answers[] = [];
  for (const [name, learner] of entrants) {
    const report = (share: number): void => onProgress?.((answers.length + share) / entrants.length);
    answers.push({ name, ...(await play(learner, history, report, signal)) });
  }
  const measured = Float64Array.from(history, (run) => run.seconds);
  const starts = answers.map(({ seconds }) => seconds.findIndex((value) => !Number.isNaN(value)));
  const from = warmup ?? Math.max(1, Math.min(50, Math.floor(history.length / 5)), ...starts);
  return {
    runs: history.length,
    warmup: from,
    learners: answers.map((each) => score(each, measured, from)),
    baselines: trivialAnswers(measured).map((each) => score(each, measured, from)),
  };
}

async function entrantsOf(learners: NonNullable<ReplayOptions['learners']>): Promise<[string, Learner][]> {
  const named: [string, ModelName | Learner][] = Array.isArray(learners)
    ? [...new Set<ModelName>(learners)].map((name) => [name, name])
    : Object.entries(checkObject('learners', learners));
  const entrants: [string, Learner][] = [];
  for (const [name, given] of named) {
    if (typeof name !== 'string')
      throw invalid('learners', 'a list of model names, or an object of learners', learners);
    const learner = typeof given === 'string' ? await createLearner(given) : given;
    if (typeof learner?.predict !== 'function' || typeof learner.learn !== 'function')
      throw invalid(`learners.${name}`, 'a model name or a Learner', given);
    if (entrants.some(([, other]) => other === learner))
      throw invalid(`learners.${name}`, 'a learner of its own, not one that is already listed', given);
    entrants.push([name, learner]);
  }
  return entrants;
}

/** Every run is checked before any is learnt, so a bad one leaves the learners as they were. */
async function successfulRuns(
  runs: Iterable<Tuple> | AsyncIterable<Tuple>,
  signal?: AbortSignal,
): Promise<Tuple[]> {
  if (typeof runs !== 'object' || runs === null || !(Symbol.iterator in runs || Symbol.asyncIterator in runs))
    throw invalid('runs', 'a list or an iterable of runs', runs);
  const history: Tuple[] = [];
  let position = 0;
  for await (const run of runs) {
    signal?.throwIfAborted();
    try {
      checkTuple(run);
    } catch (cause) {
      throw new ForerunError('INVALID_ARGUMENT', `runs[${position}]: ${messageOf(cause)}`, { cause });
    }
    if (succeeded(run)) history.push(run);
    position++;
  }
  return history;
}

async function play(
  learner: Learner,
  history: Tuple[],
  report: (share: number) => void,
  signal: AbortSignal | undefined,
): Promise<Omit<Answers, 'name'>> {
  const unknown = (): Float64Array => new Float64Array(history.length).fill(NaN);
  const [seconds, medians, low, high] = [unknown(), unknown(), unknown(), unknown()];
  // A learner is shown only what was known at the start, so it cannot peek at the answer.
  const conditions = history.map(checkConditions);
  let busyMs = 0;
  for (let index = 0; index < history.length;) {
    signal?.throwIfAborted();
    const began = performance.now();
    do {
      const run = history[index]!;
      const predicted = learner.predict(conditions[index]!);
      if (predicted) {
        [seconds[index], low[index], high[index]] = [predicted.seconds, predicted.low, predicted.high];
        // A user's learner may return a plain object with these three fields.
        medians[index] = predicted instanceof Prediction ? predicted.quantile(0.5) : seconds[index]!;
      }
      await learner.learn(run);
    } while (++index < history.length && performance.now() - began < SLICE_MS);
    busyMs += performance.now() - began;
    report(index / history.length);
    await setImmediate();
  }
  return { seconds, medians, range: { low, high }, secondsPerRun: busyMs / 1000 / history.length };
}

import { checkFunction, checkInteger, checkObject, checkSignal, invalid } from '../../core/checks.js';
import { ForerunError, messageOf } from '../../core/errors.js';
import { checkOptions } from '../../core/options.js';
import { checkTuple, succeeded, type Tuple } from '../../core/run.js';
import { createLearner, type ModelName } from '../../model/catalog.js';
import type { Learner } from '../../model/learner.js';
import type { Prediction } from '../../model/prediction.js';
import type { StoredRun } from '../../store/types.js';
import { play, type PlayOptions, predictingState } from './play.js';
import { type Answers, columnsOf, type ReplayScore, score, trivialAnswers } from './scores.js';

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

/**
 * Puts one job's runs, oldest first, through learners, predicting each before it is learnt. Successful runs are scored,
 * and the default model learns from timeouts too.
 */
export async function replay(
  runs: Iterable<Tuple> | AsyncIterable<Tuple>,
  options: ReplayOptions = {},
): Promise<Replay> {
  const {
    learners = ['default'],
    warmup,
    onProgress,
  } = checkOptions('replay', options, ['learners', 'warmup', 'signal', 'onProgress']);
  const signal = checkSignal(options.signal);
  if (warmup !== undefined) checkInteger('warmup', warmup, 0);
  if (onProgress !== undefined) checkFunction('onProgress', onProgress);
  const entrants = await entrantsOf(learners);
  const all = await checkedRuns(runs, signal);
  const history = all.filter(succeeded);
  const needed = Math.max(warmup ?? 1, 1) + 1;
  if (history.length < needed) {
    const message = `a replay needs at least ${needed} successful runs, and there are ${history.length}`;
    throw new ForerunError('NOT_ENOUGH_DATA', message);
  }

  const answers: Answers[] = [];
  for (const [name, learner] of entrants) {
    const report = (share: number): void => onProgress?.((answers.length + share) / entrants.length);
    answers.push({ name, ...(await answersOf(learner, all, { signal, onProgress: report })) });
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

async function entrantsOf(
  learners: NonNullable<ReplayOptions['learners']>,
): Promise<[string, Learner | undefined][]> {
  const named: [string, ModelName | Learner][] = Array.isArray(learners)
    ? [...new Set<ModelName>(learners)].map((name) => [name, name])
    : Object.entries(checkObject('learners', learners));
  const entrants: [string, Learner | undefined][] = [];
  for (const [name, given] of named) {
    if (typeof name !== 'string')
      throw invalid('learners', 'a list of model names, or an object of learners', learners);
    const learner = typeof given === 'string' ? await createLearner(given) : given;
    if (typeof learner?.predict !== 'function' || typeof learner.learn !== 'function')
      throw invalid(`learners.${name}`, 'a model name or a Learner', given);
    if (entrants.some(([, other]) => other === learner))
      throw invalid(`learners.${name}`, 'a learner of its own, not one that is already listed', given);
    entrants.push([name, given === 'default' ? undefined : learner]);
  }
  return entrants;
}

/** Every run is checked before any is learnt, so a bad one leaves the learners as they were. */
async function checkedRuns(
  runs: Iterable<Tuple> | AsyncIterable<Tuple>,
  signal?: AbortSignal,
): Promise<StoredRun[]> {
  if (typeof runs !== 'object' || runs === null || !(Symbol.iterator in runs || Symbol.asyncIterator in runs))
    throw invalid('runs', 'a list or an iterable of runs', runs);
  const history: StoredRun[] = [];
  for await (const run of runs) {
    signal?.throwIfAborted();
    try {
      history.push({
        ...checkTuple(run),
        id: run.id ?? String(history.length),
        outcome: run.outcome ?? 'ok',
      });
    } catch (cause) {
      throw new ForerunError('INVALID_ARGUMENT', `runs[${history.length}]: ${messageOf(cause)}`, { cause });
    }
  }
  return history;
}

/** What a learner predicts for each successful run. */
async function answersOf(
  learner: Learner | undefined,
  history: StoredRun[],
  options: Pick<PlayOptions, 'signal' | 'onProgress'>,
): Promise<Omit<Answers, 'name'>> {
  const predictions: (Prediction | undefined)[] = [];
  const state = predictingState(learner, { alone: true });
  const onRun: PlayOptions['onRun'] = (index, predicted) => {
    if (succeeded(history[index]!)) predictions.push(predicted);
  };
  const busySeconds = await play(state, history, { ...options, onRun });
  return {
    ...columnsOf(predictions),
    // A user's learner may return a plain object with the three fields of a range.
    medians: Float64Array.from(predictions, (each) => each?.quantile?.(0.5) ?? each?.seconds ?? NaN),
    latestError: state.scorecard.accuracy()?.error,
    secondsPerRun: busySeconds / history.length,
  };
}

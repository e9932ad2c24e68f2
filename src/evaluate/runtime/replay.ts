import { checkFunction, checkObject, checkOneOf, checkSignal, invalid } from '../../core/checks.js';
import { ForerunError, messageOf } from '../../core/errors.js';
import { readOptions } from '../../core/options.js';
import { succeeded, type Tuple } from '../../core/run.js';
import { integer, optional } from '../../core/shapes.js';
import { isLearner } from '../../jobs/history/learner-choice.js';
import {
  endOf,
  isBefore,
  type Learners,
  play,
  scoreLatest,
  WHOLLY_REPLAYED,
} from '../../jobs/history/play.js';
import { createLearner, MODEL_NAMES, type ModelName } from '../../model/catalog.js';
import { RuntimeModel } from '../../model/default/runtime-model.js';
import { checkTaught, type Learner } from '../../model/learner.js';
import type { StoredRun } from '../../store/types.js';
import { type Answer, type ReplayScore, score, trivialAnswers } from './scores.js';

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
 * Puts one job's runs, oldest first, through learners, predicting each from those that had ended when it started.
 * Successful runs are scored, and the default model learns from timeouts too.
 */
export async function replay(
  runs: Iterable<Tuple> | AsyncIterable<Tuple>,
  options: ReplayOptions = {},
): Promise<Replay> {
  const { learners, warmup, signal, onProgress } = readOptions('replay', options, {
    learners: (_, given: ReplayOptions['learners']) => given ?? (['default'] as const),
    warmup: optional(integer(0)),
    signal: (_, given) => checkSignal(given),
    onProgress: optional(checkFunction),
  });
  const entrants = entrantsOf(learners);
  const all = await checkedRuns(runs, signal);
  const measured = all.filter(succeeded).map(({ seconds }) => seconds);
  const needed = Math.max(warmup ?? 1, 1) + 1;
  if (measured.length < needed) {
    const message = `a replay needs at least ${needed} successful runs, and there are ${measured.length}`;
    throw new ForerunError('NOT_ENOUGH_DATA', message);
  }

  const overlaps = all.some((run, index) => index > 0 && !isBefore(endOf(all[index - 1]!), run));
  const newest = (limit: number): StoredRun[] => all.slice(-limit);
  const played: { name: string; answers: Answer[]; latestError?: number; secondsPerRun: number }[] = [];
  for (const [name, given] of entrants) {
    const answers: Answer[] = [];
    const { scorecard, busySeconds } = await play(await learnersOf(given), all, {
      signal,
      onStart: (index, predicted) => {
        if (succeeded(all[index]!)) answers.push(predicted);
      },
      onProgress: (share) => onProgress?.((played.length + share) / entrants.length),
    });
    // The figure of `forerun jobs`, which replays only the end of a long history whose runs overlap.
    const latest =
      overlaps && all.length > WHOLLY_REPLAYED && typeof given === 'string'
        ? await scoreLatest(newest, () => learnersOf(given), signal)
        : scorecard;
    const accuracy = latest.accuracy();
    played.push({
      name,
      answers,
      ...(accuracy && { latestError: accuracy.error }),
      secondsPerRun: busySeconds / all.length,
    });
  }
  const starts = played.map(({ answers }) => answers.findIndex(Boolean));
  const from = warmup ?? Math.max(1, Math.min(50, Math.floor(measured.length / 5)), ...starts);
  return {
    runs: measured.length,
    warmup: from,
    learners: played.map(({ name, answers, ...more }) => ({
      ...score(name, answers, measured, from),
      ...more,
    })),
    baselines: trivialAnswers(all).map(([name, answers]) => score(name, answers, measured, from)),
  };
}

function entrantsOf(learners: NonNullable<ReplayOptions['learners']>): [string, ModelName | Learner][] {
  const named: [string, ModelName | Learner][] = Array.isArray(learners)
    ? [...new Set<ModelName>(learners)].map((name) => [name, name])
    : Object.entries(checkObject('learners', learners));
  named.forEach(([name, given], index) => {
    if (typeof name !== 'string')
      throw invalid('learners', 'a list of model names, or an object of learners', learners);
    if (typeof given === 'string') checkOneOf('model', given, MODEL_NAMES);
    else if (!isLearner(given)) throw invalid(`learners.${name}`, 'a model name or a Learner', given);
    else if (named.findIndex(([, other]) => other === given) < index)
      throw invalid(`learners.${name}`, 'a learner of its own, not one that is already listed', given);
  });
  return named;
}

async function learnersOf(given: ModelName | Learner): Promise<Learners> {
  if (given === 'default') return { model: new RuntimeModel() };
  return { chosen: typeof given === 'string' ? await createLearner(given) : given };
}

/** In the order of their starts. Every run is checked before any is learnt, so a bad one leaves the learners as they were. */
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
        ...checkTaught(run),
        id: run.id ?? String(history.length),
        outcome: run.outcome ?? 'ok',
      });
    } catch (cause) {
      throw new ForerunError('INVALID_ARGUMENT', `runs[${history.length}]: ${messageOf(cause)}`, { cause });
    }
  }
  return history.every(({ time }) => time !== undefined)
    ? history.sort((one, other) => one.time! - other.time!)
    : history;
}

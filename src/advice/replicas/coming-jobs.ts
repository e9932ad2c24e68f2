import { checkFunction, checkNonNegative, checkObject, checkPositive, invalid } from '../../core/checks.js';
import { fields, list } from '../../core/shapes.js';
import { clamp, mean } from '../../core/statistics.js';
import { checkPrediction, type Prediction } from '../../model/prediction.js';
import type { ArrivalModel } from '../../forecast/arrivals/arrival-model.js';

/** The jobs that have not arrived yet. */
export interface ComingJobs {
  /** Forecasts how many arrive, by the advisor's clock: an {@link ArrivalModel}, or your own. */
  arrivals: Pick<ArrivalModel, 'predict' | 'stepSeconds' | 'observedSeconds'>;
  /** How long one takes, or for a mix of jobs the predictions of a sample, such as the latest to arrive. */
  prediction: Prediction | readonly Prediction[] | undefined;
  /** Each must be done this long after it arrives. Where kinds differ, a list with one for each prediction. */
  withinSeconds: number | readonly number[];
}

const checkArrivals = fields({
  stepSeconds: checkPositive,
  observedSeconds: checkNonNegative,
  predict: checkFunction,
});

export function checkComing(name: string, value: unknown): ComingJobs {
  const { arrivals, prediction = [], withinSeconds } = checkObject(name, value as ComingJobs);
  checkArrivals(`${name}.arrivals`, arrivals);
  const predictions = list(checkPrediction)(`${name}.prediction`, [prediction].flat());
  const deadlines = list(checkPositive)(`${name}.withinSeconds`, [withinSeconds].flat());
  if (Array.isArray(withinSeconds) && deadlines.length !== predictions.length)
    throw invalid(`${name}.withinSeconds`, 'a number, or one for each prediction', withinSeconds);
  return value as ComingJobs;
}

/** What coming jobs are like. */
export interface UsualJob {
  /** The shortest of the deadlines. */
  withinSeconds: number;
  /** The mean run time, with no job counting for more than its deadline, or than advice looks ahead. */
  meanSeconds: number;
  /** How long a job may wait, and still be in time with the confidence asked for. */
  slackSeconds: number;
  /** The same over far more turns, so that a spell of long jobs does not change the way of planning. */
  usualSlackSeconds: number;
}

const AVERAGED_TURNS = { recent: 20, usual: 500 };
/** A sample whose mean is off by more than this factor shows a change, and pulls the average along. */
const CHANGE = 1.5;

/** Moving averages over the turns, since one sample of a few dozen jobs is too erratic to plan by. */
export class UsualJobs {
  #turns = 0;
  readonly #averages = { meanSeconds: 0, slackSeconds: 0, usualSlackSeconds: 0 };

  /** Undefined while nothing is known of the run time. */
  next(coming: ComingJobs, leadSeconds: number, confidence: number): UsualJob | undefined {
    const deadlines = [coming.withinSeconds].flat();
    const sample = [coming.prediction ?? []]
      .flat()
      .map((prediction, index) => ({ prediction, within: deadlines[index] ?? deadlines[0]! }));
    if (sample.length === 0) return undefined;
    const withinSeconds = deadlines.reduce((least, one) => Math.min(least, one));
    const own = mean(
      sample.map((job) => Math.min(job.prediction.mean, job.within, leadSeconds + withinSeconds)),
    );
    const slack = slackOf(sample, confidence);
    const averages = this.#averages;
    this.#turns++;
    const moved = (average: number, value: number, memory = AVERAGED_TURNS.recent): number =>
      average + (value - average) / Math.min(this.#turns, memory);
    averages.meanSeconds = clamp(moved(averages.meanSeconds, own), own / CHANGE, own * CHANGE);
    averages.slackSeconds = moved(averages.slackSeconds, slack);
    averages.usualSlackSeconds = moved(averages.usualSlackSeconds, slack, AVERAGED_TURNS.usual);
    return { withinSeconds, ...averages };
  }
}

const BISECTIONS = 10;

/**
 * Jobs that are longer than their deadline have no say, and if all are, they may wait for half of it. Nor have those
 * that may well be late however soon they start, unless they are most of the rest.
 */
function slackOf(sample: { prediction: Prediction; within: number }[], confidence: number): number {
  const own = sample.map(({ prediction, within }) => within - prediction.quantile(confidence));
  const jobs = sample.filter((_, index) => own[index]! > 0);
  const possible = sample.filter(({ prediction, within }) => prediction.seconds < within);
  if (possible.length === 0) return sample[0]!.within / 2;
  if (2 * jobs.length < possible.length) return 0;
  const slacks = Float64Array.from(own.filter((slack) => slack > 0)).sort();
  let low = slacks[0]!;
  let high = slacks.at(-1)!;
  for (let step = 0; step < BISECTIONS && low < high; step++) {
    const wait = (low + high) / 2;
    if (mean(jobs.map((job) => job.prediction.probabilityWithin(job.within - wait))) < confidence)
      high = wait;
    else low = wait;
  }
  return low;
}

/** Steps that divide a minute, so that a cron job falls at the same point of a step each time. */
const TURN_SECONDS = [1, 2, 5, 10];
export const TURNS_PER_DEADLINE = 10;

/** The step in which to count arrivals and ask for advice, where jobs have this deadline. */
export function turnSecondsFor(withinSeconds: number): number {
  return TURN_SECONDS.findLast((seconds) => seconds <= withinSeconds / TURNS_PER_DEADLINE) ?? 1;
}

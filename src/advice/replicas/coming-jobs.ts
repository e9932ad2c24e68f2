import { checkFunction, checkNonNegative, checkObject, checkPositive, invalid } from '../../core/checks.js';
import { clamp, mean } from '../../core/statistics.js';
import { checkPrediction, type Prediction } from '../../model/prediction.js';
import type { ArrivalForecast, ArrivalModel } from '../../forecast/arrivals/arrival-model.js';

/** The jobs that have not arrived yet. */
export interface ComingJobs {
  /** Forecasts how many arrive, by the advisor's clock: an {@link ArrivalModel}, or your own. */
  arrivals: Pick<ArrivalModel, 'predict' | 'stepSeconds' | 'observedSeconds'>;
  /** How long one takes, or for a mix of jobs the predictions of a sample, such as the latest to arrive. */
  prediction: Prediction | readonly Prediction[] | undefined;
  /** Each must be done this long after it arrives. Where kinds differ, a list with one for each prediction. */
  withinSeconds: number | readonly number[];
}

/** Checked coming jobs, in seconds from now. */
export interface Inflow {
  stepSeconds: number;
  /** The shortest of the deadlines. */
  withinSeconds: number;
  /** The mean run time, with no job counting for more than its deadline, or than advice looks ahead. */
  meanSeconds: number;
  /** How long a job may wait, and still be in time with the confidence asked for. */
  slackSeconds: number;
  /** Undefined while too little is known of the arrivals. */
  between?: (from: number, to: number) => ArrivalForecast;
}

/** A history of fewer lead times than this cannot tell a burst from a steady flow. */
const FEWEST_LEADS = 3;

/** Undefined while nothing is known of the run time. */
export function inflowOf(
  coming: ComingJobs,
  time: number,
  leadSeconds: number,
  confidence: number,
): Inflow | undefined {
  const { arrivals, prediction = [] } = checkObject('coming', coming);
  const deadlines = [coming.withinSeconds].flat().map((one) => checkPositive('coming.withinSeconds', one));
  const stepSeconds = checkPositive(
    'coming.arrivals.stepSeconds',
    checkObject('coming.arrivals', arrivals).stepSeconds,
  );
  checkFunction('coming.arrivals.predict', (arrivals as { predict: unknown }).predict);
  const observed = checkNonNegative('coming.arrivals.observedSeconds', arrivals.observedSeconds);
  const sample = [prediction].flat().map((one, index) => ({
    prediction: checkPrediction('coming.prediction', one),
    within: deadlines[index] ?? deadlines[0]!,
  }));
  if (Array.isArray(coming.withinSeconds) && deadlines.length !== sample.length)
    throw invalid('coming.withinSeconds', 'a number, or one for each prediction', coming.withinSeconds);
  if (sample.length === 0) return undefined;

  const withinSeconds = deadlines.reduce((least, one) => Math.min(least, one));
  const isKnown = observed >= FEWEST_LEADS * leadSeconds && arrivals.predict({ from: time, seconds: 0 });
  return {
    stepSeconds,
    withinSeconds,
    meanSeconds: mean(
      sample.map((job) => Math.min(job.prediction.mean, job.within, leadSeconds + withinSeconds)),
    ),
    slackSeconds: slackOf(sample, confidence),
    between: isKnown
      ? (from, to) => arrivals.predict({ from: time + 1000 * from, seconds: to - from })!
      : undefined,
  };
}

/** Run time and slack are averaged over this many turns, and for choosing the way of planning over more. */
const RECENT_TURNS = 20;
const USUAL_TURNS = 500;
/** A sample whose mean is off by more than this factor shows a change, and pulls the average along. */
const CHANGE = 1.5;

/** Moving averages over the turns, since one sample of a few dozen jobs is too erratic to plan by. */
export class UsualJobs {
  #turns = 0;
  readonly #averages = { meanSeconds: 0, slackSeconds: 0, usualSlackSeconds: 0 };

  steadied(inflow: Inflow): Inflow & { usualSlackSeconds: number } {
    const { meanSeconds, slackSeconds } = inflow;
    const [averages, turns] = [this.#averages, ++this.#turns];
    const moved = (average: number, value: number, memory: number): number =>
      average + (value - average) / Math.min(turns, memory);
    averages.meanSeconds = clamp(
      moved(averages.meanSeconds, meanSeconds, RECENT_TURNS),
      meanSeconds / CHANGE,
      meanSeconds * CHANGE,
    );
    averages.slackSeconds = moved(averages.slackSeconds, slackSeconds, RECENT_TURNS);
    averages.usualSlackSeconds = moved(averages.usualSlackSeconds, slackSeconds, USUAL_TURNS);
    return { ...inflow, ...averages };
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
  let [low, high] = [slacks[0]!, slacks.at(-1)!];
  for (let step = 0; step < BISECTIONS && low < high; step++) {
    const wait = (low + high) / 2;
    if (mean(jobs.map((job) => job.prediction.probabilityWithin(job.within - wait))) < confidence)
      high = wait;
    else low = wait;
  }
  return low;
}

/** The tail is summed in slices, each with this share of the probability that is left. */
const SLICE = 0.3;
const SLICES = 18;

/**
 * The least count that leaves out no more than `allowed` jobs on average: a bound on the expected shortfall. Jobs
 * beyond `most` cannot be served in any case, and do not count.
 */
export function countCovering(forecast: ArrivalForecast, allowed: number, most: number): number {
  let shortfall = 0;
  let beyond = (1 - SLICE) ** SLICES;
  let higher = Math.min(most, forecast.quantile(1 - beyond));
  for (let slice = SLICES - 1; slice > 0; slice--) {
    const wider = beyond / (1 - SLICE);
    const lower = Math.min(most, forecast.quantile(1 - wider));
    const chance = (beyond + wider) / 2;
    if (shortfall + (higher - lower) * chance > allowed) return higher - (allowed - shortfall) / chance;
    shortfall += (higher - lower) * chance;
    [beyond, higher] = [wider, lower];
  }
  return 0;
}

import { checkFunction, checkNonNegative, checkObject, checkPositive } from '../../core/checks.js';
import { mean } from '../../core/statistics.js';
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
  withinSeconds: number;
  meanSeconds: number;
  /** How long a job may wait, and still be in time with the confidence asked for. */
  slackSeconds: number;
  between(from: number, to: number): ArrivalForecast;
}

/** A history of fewer lead times than this cannot tell a burst from a steady flow. */
const FEWEST_LEADS = 3;

/** Undefined while too little is known of the arrivals or of the run time. */
export function inflowOf(
  coming: ComingJobs,
  time: number,
  leadSeconds: number,
  confidence: number,
): Inflow | undefined {
  const { arrivals, prediction = [] } = checkObject('coming', coming);
  const withinSeconds = Math.min(
    ...[coming.withinSeconds].flat().map((one) => checkPositive('coming.withinSeconds', one)),
  );
  const stepSeconds = checkPositive(
    'coming.arrivals.stepSeconds',
    checkObject('coming.arrivals', arrivals).stepSeconds,
  );
  checkFunction('coming.arrivals.predict', (arrivals as { predict: unknown }).predict);
  const sample = [prediction].flat().map((one) => checkPrediction('coming.prediction', one));
  const observed = checkNonNegative('coming.arrivals.observedSeconds', arrivals.observedSeconds);
  if (sample.length === 0 || observed < FEWEST_LEADS * leadSeconds) return undefined;
  if (!arrivals.predict({ from: time, seconds: 0 })) return undefined;
  return {
    stepSeconds,
    withinSeconds,
    meanSeconds: mean(sample.map((one) => one.mean)),
    slackSeconds: Math.max(0, withinSeconds - quantileOfMix(sample, confidence)),
    between: (from, to) => arrivals.predict({ from: time + 1000 * from, seconds: to - from })!,
  };
}

const BISECTIONS = 12;

function quantileOfMix(sample: Prediction[], q: number): number {
  const quantiles = Float64Array.from(sample, (one) => one.quantile(q)).sort();
  let [low, high] = [quantiles[0]!, quantiles.at(-1)!];
  for (let step = 0; step < BISECTIONS && low < high; step++) {
    const middle = Math.sqrt(low * high);
    if (mean(sample.map((one) => one.probabilityWithin(middle))) < q) low = middle;
    else high = middle;
  }
  return high;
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

import { setImmediate } from 'node:timers/promises';
import { HorizonClassifier } from '../forecast/usage/classifier.js';
import type { Forecast, Level } from '../forecast/usage/forecast.js';
import { LEAST_ROWS } from '../forecast/usage/settings.js';
import { codeOf } from '../core/errors.js';
import type { Resource, Sample } from '../core/sample.js';

/** Forecasts of one resource by a model that saw only the earlier part of the history. */
export interface TestedForecasts {
  /** By sample: what was forecast for it `horizon` samples earlier. */
  tested: (Level | undefined)[];
  horizon: number;
  /** The mean absolute error of those, as a multiple of that of "stays as it is". Absent if use never changed. */
  relativeError?: number;
  /** From the latest sample, by horizon. */
  ahead: Forecast[];
}

const HORIZONS = [1, 20, 100];
const TESTED_HORIZON = 20;
const TESTED_SHARE = 0.3;
/** These bound the work for one workload. */
const MOST_TESTED = 1500;
const MOST_TRAINED = 3000;
const TRAINED_ROWS = 500;

/** Undefined when there are too few samples to train on. */
export async function usageOutlook(
  samples: Sample[],
  resource: Resource,
  signal?: AbortSignal,
): Promise<TestedForecasts | undefined> {
  const split = samples.length - Math.min(MOST_TESTED, Math.floor(TESTED_SHARE * samples.length));
  const training = samples.slice(Math.max(0, split - MOST_TRAINED), split);
  const known = training.filter((sample) => sample[resource] !== undefined).length;
  const horizons = HORIZONS.filter((each) => known >= 3 * each + LEAST_ROWS);
  if (horizons.length === 0) return undefined;
  const classifier = new HorizonClassifier({
    horizons,
    resources: [resource],
    // On a few thousand samples the linear part alone forecasts about as well, and trains eight times as fast.
    parameters: { boosted: { trees: 0 } },
    maxRows: TRAINED_ROWS,
    pool: (task) => task.runHere(),
  });
  try {
    await classifier.fit(training, { signal });
  } catch (error) {
    if (codeOf(error) === 'NOT_ENOUGH_DATA') return undefined;
    throw error;
  }
  await setImmediate(undefined, { signal });
  const horizon = horizons.includes(TESTED_HORIZON) ? TESTED_HORIZON : 1;
  const tracker = classifier.track(training);
  const tested = new Array<Level | undefined>(samples.length).fill(undefined);
  let ahead: Forecast[] = [];
  let [error, trivialError] = [0, 0];
  for (let index = split; index < samples.length; index++) {
    ahead = tracker.push(samples[index]!);
    const level = ahead.find((forecast) => forecast.horizon === horizon)?.level;
    const later = samples[index + horizon]?.[resource];
    if (!level || later === undefined) continue;
    tested[index + horizon] = level;
    error += Math.abs(later - level.median);
    trivialError += Math.abs(later - samples[index]![resource]!);
  }
  return { tested, horizon, relativeError: trivialError > 0 ? error / trivialError : undefined, ahead };
}

import { invalid } from '../../core/checks.js';
import { ForerunError, messageOf } from '../../core/errors.js';
import { checkSample, RESOURCES, type Resource, type Sample } from '../../core/sample.js';
import { median } from '../../core/statistics.js';
import { LEAST_ROWS, type Settings } from './settings.js';

/** The samples of one run, or of several runs of one application. */
export type UsageHistory = readonly Sample[] | readonly (readonly Sample[])[];

/** Unbroken use: one column for each resource, NaN where it was not measured. */
export type Stretch = Float64Array[];

/** What a training learns from. */
export interface TrainingData {
  resources: Resource[];
  stretches: Stretch[];
  /** Of samples. */
  count: number;
  stepSeconds: number;
}

/** Trees keep thresholds in single precision, and no real use comes near this. */
const LARGEST_USE = 1e30;

export function useOf(sample: Sample, resource: Resource): number {
  return Math.min(sample[resource] ?? NaN, LARGEST_USE);
}

/** How a sample follows the one before it. Throws if it is older. */
export function succession(
  previousTime: number | undefined,
  time: number,
  maxGapSeconds = Infinity,
): 'starts' | 'continues' | 'repeats' {
  if (previousTime === undefined) return 'starts';
  if (time === previousTime) return 'repeats';
  if (time > previousTime) return time - previousTime > maxGapSeconds * 1000 ? 'starts' : 'continues';
  throw new ForerunError(
    'INVALID_ARGUMENT',
    `time ${time} is before the previous sample's ${previousTime}: sort the samples by time, and keep separate runs apart`,
  );
}

/** Checks every sample, drops repeated times, and cuts at the ends of runs and at long gaps. */
export function unbrokenRuns(history: UsageHistory, maxGapSeconds?: number): Sample[][] {
  const given: unknown = history;
  if (!Array.isArray(given)) throw invalid('samples', 'an array of samples, or of runs of samples', given);
  const nested = given.length > 0 && given.every((each) => Array.isArray(each));
  const unbroken: Sample[][] = [];
  for (const [runIndex, run] of ((nested ? given : [given]) as Sample[][]).entries()) {
    let previousTime: number | undefined;
    let index = 0;
    try {
      for (; index < run.length; index++) {
        const sample = run[index]!;
        checkSample(sample);
        const step = succession(previousTime, sample.time, maxGapSeconds);
        if (step === 'starts') unbroken.push([sample]);
        else if (step === 'continues') unbroken.at(-1)!.push(sample);
        previousTime = sample.time;
      }
    } catch (error) {
      const place = `samples${nested ? `[${runIndex}]` : ''}[${index}]`;
      throw new ForerunError('INVALID_ARGUMENT', `${place}: ${messageOf(error)}`);
    }
  }
  return unbroken;
}

/** For the resources asked for, or else those of CPU and disk that were measured often enough. */
export function trainingData(history: UsageHistory, settings: Omit<Settings, 'algorithm'>): TrainingData {
  const runs = unbrokenRuns(history, settings.maxGapSeconds);
  const wanted = settings.resources ?? ['cpu', 'io'];
  const isUsable = (resource: Resource): boolean => !shortageOf(runs, resource, settings.horizons);
  const resources = wanted.filter(isUsable);
  if (resources.length < (settings.resources?.length ?? 1)) {
    const lacking = wanted.filter((each) => !resources.includes(each));
    const measured = lacking.find((each) =>
      runs.some((run) => run.some((sample) => sample[each] !== undefined)),
    );
    const problem =
      measured || runs.length === 0
        ? shortageOf(runs, measured ?? lacking[0]!, settings.horizons)!
        : `no sample has ${lacking.join(' or ')}: measure it`;
    const usable = RESOURCES.filter(isUsable);
    const advice = usable.length > 0 ? `, or set resources to ${JSON.stringify(usable)}` : '';
    throw new ForerunError('NOT_ENOUGH_DATA', problem + advice);
  }
  const stretches = runs.map((run) =>
    resources.map((resource) => new Float64Array(run.map((sample) => useOf(sample, resource)))),
  );
  const steps = runs.flatMap((run) => run.slice(1).map(({ time }, before) => time - run[before]!.time));
  return { resources, stretches, count: countSamples(runs), stepSeconds: median(steps) / 1000 };
}

/** What a resource lacks to be trained on, if anything. */
function shortageOf(runs: Sample[][], resource: Resource, horizons: number[]): string | undefined {
  for (const horizon of horizons.toReversed()) {
    let pairs = 0;
    for (const run of runs)
      for (let row = horizon; row < run.length && pairs < LEAST_ROWS; row++)
        if (run[row]![resource] !== undefined && run[row - horizon]![resource] !== undefined) pairs++;
    if (pairs >= LEAST_ROWS) continue;
    return (
      `horizon ${horizon} needs ${LEAST_ROWS} pairs of ${resource} samples that far apart, and there are ${pairs}: ` +
      `give at least ${horizon + LEAST_ROWS} samples in one unbroken run, or choose shorter horizons`
    );
  }
  return undefined;
}

export function countSamples(runs: readonly Sample[][]): number {
  return runs.reduce((count, run) => count + run.length, 0);
}

/** The start of each run, some perhaps empty, that together hold the first `count` samples. */
export function firstSamples(runs: readonly Sample[][], count: number): Sample[][] {
  let left = count;
  return runs.map((run) => {
    const start = run.slice(0, left);
    left -= start.length;
    return start;
  });
}

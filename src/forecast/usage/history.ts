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

/** The resources asked for, or else those of CPU and disk that were measured. */
function resourcesIn(runs: Sample[][], asked: Resource[] | undefined): Resource[] {
  const measured = RESOURCES.filter((each) =>
    runs.some((run) => run.some((sample) => sample[each] !== undefined)),
  );
  const usual = measured.filter((each) => each !== 'memory');
  const resources = asked ?? (usual.length > 0 ? usual : ['cpu', 'io']);
  const missing = resources.filter((each) => !measured.includes(each));
  if (missing.length === 0 || runs.length === 0) return resources;
  const advice = measured.length > 0 ? `, or set resources to ${JSON.stringify(measured)}` : '';
  throw new ForerunError('NOT_ENOUGH_DATA', `no sample has ${missing.join(' or ')}: measure it${advice}`);
}

export function trainingData(history: UsageHistory, settings: Settings): TrainingData {
  const runs = unbrokenRuns(history, settings.maxGapSeconds);
  const wanted = resourcesIn(runs, settings.resources).map((resource) => {
    const columns = runs.map((run) => columnOf(run, resource));
    return { resource, columns, shortage: shortageOf(resource, columns, settings.horizons) };
  });
  // Unless it was asked for, a resource that was hardly ever measured is left out like one that never was.
  const usable = wanted.filter(({ shortage }) => shortage === undefined);
  const resources = usable.map(({ resource }) => resource);
  if (usable.length < (settings.resources?.length ?? 1)) {
    const advice = usable.length > 0 ? `, or set resources to ${JSON.stringify(resources)}` : '';
    throw new ForerunError('NOT_ENOUGH_DATA', wanted.find(({ shortage }) => shortage)!.shortage! + advice);
  }
  const stretches = runs.map((_, run) => usable.map(({ columns }) => columns[run]!));
  const steps: number[] = [];
  for (const run of runs)
    for (let row = 1; row < run.length; row++) steps.push(run[row]!.time - run[row - 1]!.time);
  return { resources, stretches, stepSeconds: median(steps) / 1000 };
}

/** What a resource lacks to be trained on, if anything. */
function shortageOf(resource: Resource, columns: Float64Array[], horizons: number[]): string | undefined {
  for (const horizon of horizons.toReversed()) {
    const pairs = columns.reduce((total, column) => total + countPairs(column, horizon), 0);
    if (pairs >= LEAST_ROWS) continue;
    return (
      `horizon ${horizon} needs ${LEAST_ROWS} pairs of ${resource} samples that far apart, and there are ${pairs}: ` +
      `give at least ${horizon + LEAST_ROWS} samples in one unbroken run, or choose shorter horizons`
    );
  }
  return undefined;
}

function columnOf(run: Sample[], resource: Resource): Float64Array {
  const column = new Float64Array(run.length);
  for (let row = 0; row < run.length; row++) column[row] = useOf(run[row]!, resource);
  return column;
}

function countPairs(column: Float64Array, horizon: number): number {
  let pairs = 0;
  for (let row = horizon; row < column.length; row++)
    if (!Number.isNaN(column[row]! + column[row - horizon]!)) pairs++;
  return pairs;
}

export function countRows({ stretches }: TrainingData): number {
  return stretches.reduce((total, stretch) => total + stretch[0]!.length, 0);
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

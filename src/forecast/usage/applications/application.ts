import type { HorizonClassifier } from '../classifier.js';
import type { Sample } from '../../../core/sample.js';
import { sum } from '../../../core/statistics.js';
import { countSamples, firstSamples } from '../history.js';
import type { HorizonOptions } from '../options.js';
import { type Method, scoreMethod, type UsageScore } from '../scores.js';

/** What forecasts an application: its own model, its class's, or a moving average. */
export type ForecastSource = 'own' | 'class' | 'moving-average';

/** Settings of {@link ApplicationModels}, with those of the classifiers that it trains. */
export interface ApplicationModelsOptions extends HorizonOptions {
  /** How many of an application's latest samples are kept to train on. Default 20,000, or more if the horizons need it. */
  maxSamples?: number;
  /** The step that `aheadSeconds` assumes until a run has two samples. Default 3. */
  stepSeconds?: number;
  /** Ends training for good. Forecasts go on with the models there are. */
  signal?: AbortSignal;
}

/** What is known of an application. */
export interface ApplicationOptions {
  /** Any name shared by applications that behave alike, such as `cpu-bound`. It is remembered. */
  class?: string;
}

/** Something that is trained again as its history grows. */
export interface Trainee {
  model?: HorizonClassifier;
  /** Samples that came since its last training began. */
  fresh: number;
  /** The next training starts at this many fresh samples. */
  due: number;
}

/** One application's bounded history, and its own model once that has proved better. */
export class Application implements Trainee {
  className: string | undefined;
  model: HorizonClassifier | undefined;
  fresh = 0;
  /** The run that was extended longest ago comes first. A tracker appends to its own run. */
  readonly runs = new Set<Sample[]>();
  kept = 0;

  constructor(
    public due: number,
    private readonly maxSamples: number,
  ) {}

  /** Appends a copy of a sample to `run`, which becomes the latest of the history. */
  add(run: Sample[], { time, cpu, io, memory }: Sample): void {
    this.runs.delete(run);
    this.runs.add(run);
    run.push({ time, cpu, io, memory });
    this.fresh++;
    this.kept++;
    if (this.kept <= this.maxSamples) return;
    // A twentieth at a time, since dropping from the front moves the rest.
    const target = this.kept - Math.ceil(this.maxSamples / 20);
    for (const oldest of this.runs) {
      this.kept -= oldest.splice(0, this.kept - target).length;
      if (oldest.length > 0) break;
      this.runs.delete(oldest);
    }
  }

  addRuns(runs: Sample[][]): void {
    for (const run of runs) {
      const copy: Sample[] = [];
      for (const sample of run) this.add(copy, sample);
    }
  }
}

/** Scored forecasts at the longest horizon that the first trial can count on. */
const LEAST_SCORED = 50;
/** A challenger's loss must be below this share of the incumbent's, so that chance alone seldom promotes it. */
const MARGIN = 0.97;

/** How many samples the first trial needs. */
export function samplesForTrial(longestHorizon: number): number {
  return 3 * (longestHorizon + LEAST_SCORED);
}

/**
 * Trains `challenger` on the first two thirds of the runs, and says whether it then forecasts the last third
 * better than the incumbent: by level error where both give levels, and by macro-F1 where not.
 */
export async function provesBetter(
  challenger: HorizonClassifier,
  incumbent: Method,
  runs: Sample[][],
  signal: AbortSignal | undefined,
): Promise<boolean> {
  const starts = firstSamples(runs, Math.floor((2 * countSamples(runs)) / 3));
  await challenger.fit(starts, { signal });
  const ours = await scoreMethod('challenger', (start) => challenger.track(start), runs, starts, signal);
  const theirs = await scoreMethod('incumbent', incumbent, runs, starts, signal);
  const shares = ours.map((our) => {
    const their =
      theirs.find(({ resource, horizon }) => resource === our.resource && horizon === our.horizon) ?? our;
    const byLevel = our.levelError !== undefined && their.levelError !== undefined;
    const lossOf = ({ levelError, macroF1 }: UsageScore): number => (byLevel ? levelError! : 1 - macroF1);
    return lossOf(our) === lossOf(their) ? 0.5 : lossOf(our) / (lossOf(our) + lossOf(their));
  });
  // The shares of two losses in their sum are bounded, so that no one case decides.
  return sum(shares) < MARGIN * (shares.length - sum(shares));
}

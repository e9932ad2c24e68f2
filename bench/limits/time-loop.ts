// A job whose time limit is enforced, and that learns only what the limit lets it see.
import { Random } from '../../src/core/random.js';
import { mean } from '../../src/core/statistics.js';
import type { Forerun, Tuple } from '../../src/index.js';

/** Something that sets time limits. */
export interface Adviser {
  /** `after` is the attempt that just timed out, for a launcher that passes it on. */
  limit(time: number, after?: Tuple): Promise<number | undefined> | number | undefined;
  learn(run: Tuple): unknown;
}

interface Scenario {
  /** The usual time of a scored run, as a multiple of the time before them. */
  factor: (run: number) => number;
  hangs?: (run: number) => boolean;
}

export const SCENARIOS = {
  steady: { factor: () => 1 },
  'step 1.3×': { factor: (run) => (run < 100 ? 1 : 1.3) },
  'step 8×': { factor: (run) => (run < 100 ? 1 : 8) },
  'growth 1 %': { factor: (run) => 1.01 ** run },
  'hangs 1 in 50': { factor: () => 1, hangs: (run) => run % 50 === 25 },
} satisfies Record<string, Scenario>;

const FIRST_SECONDS = 100;
const RUNS_WITHOUT_LIMIT = 20;
const LIMIT_BY_HAND = 3600;
const SCORED_RUNS = 400;
const HOUR_MS = 3_600_000;

/** The recipe from before `recommend`: a quantile of the prediction, as it is. */
export function quantileAdviserOf(forerun: Forerun, job: string, confidence: number): Adviser {
  return {
    limit: async (time) => (await forerun.predict(job, { time }))?.quantile(confidence),
    learn: (run) => forerun.record(job, run),
  };
}

export function adviserOf(forerun: Forerun, job: string, confidence: number): Adviser {
  return {
    limit: async (time, after) => (await forerun.recommend(job, { time, confidence, after })).seconds,
    learn: (run) => forerun.record(job, run),
  };
}

export interface LoopResult {
  /** The share of runs that timed out, hangs included. */
  timeouts: number;
  /** Of the limit as a multiple of the usual time. */
  meanLimit: number;
}

export interface LoopOptions {
  seed: number;
  /** The standard deviation of the log of a run's time. */
  noise: number;
  /** Whether the run after a timeout is asked for as its retry. */
  passAfter?: boolean;
  /** Whether each run is stored with its limit, as one from a batch system is. */
  storeLimit?: boolean;
}

export async function enforce(
  adviser: Adviser,
  { factor, hangs }: Scenario,
  { seed, noise, passAfter, storeLimit }: LoopOptions,
): Promise<LoopResult> {
  const random = new Random(seed);
  const limits: number[] = [];
  let [time, timeouts] = [Date.UTC(2026, 0, 1), 0];
  let after: Tuple | undefined;
  for (let index = -RUNS_WITHOUT_LIMIT; index < SCORED_RUNS; index++) {
    const scored = index >= 0;
    const usual = FIRST_SECONDS * (scored ? factor(index) : 1);
    const drawn = usual * Math.exp(noise * random.normal());
    const needed = scored && hangs?.(index) ? Infinity : drawn;
    const limit = scored ? (await adviser.limit(time, passAfter ? after : undefined))! : Infinity;
    const outcome = needed > limit ? 'timeout' : 'ok';
    const run: Tuple = { time, seconds: Math.min(needed, limit), outcome, host: 'here' };
    if (storeLimit) run.limitSeconds = scored ? limit : LIMIT_BY_HAND;
    await adviser.learn(run);
    after = outcome === 'timeout' ? run : undefined;
    if (after) timeouts++;
    if (scored) limits.push(limit / usual);
    time += Math.round(1000 * run.seconds) + HOUR_MS;
  }
  return {
    timeouts: timeouts / SCORED_RUNS,
    meanLimit: mean(limits),
  };
}

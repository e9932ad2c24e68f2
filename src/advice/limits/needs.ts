// What a job's runs say of the time, memory and cores that the next one needs.
import type { Conditions } from '../../core/run.js';
import { mean } from '../../core/statistics.js';
import { busyCores, hangTest } from '../../model/cpu-use.js';
import { secondsOn, usableCores } from './cores.js';
import { type Estimate, type Kind, LikeRuns } from './like-runs.js';
import type { LoggedRun, RunLog } from './run-log.js';
import { type Need, NEAR_LIMIT, type Variation } from './upper-bound.js';

/** Without a confidence, a limit covers the largest like run, and has the margin for noise that these would give. */
const SAFE = { seconds: 0.996, memory: 0.999 };

const TIME: Variation = { noise: 0.15, jitter: 0.057 };
const MEMORY: Variation = { noise: 0.05, jitter: 0.025 };
const CORES: Variation = { noise: 0.1, jitter: 0 };
/** A run that succeeded with this share of its memory limit may have filled it with file cache. */
const FULL = 0.95;
const FULL_RUNS = 30;
/** Where a run waits, its log of busy cores is taken to be that of this many. */
const IDLE_CORES = 0.01;

/** Each resource is fitted when it is first asked for. Make a new one when the log has grown. */
export class Needs {
  readonly #runs: LoggedRun[];
  readonly #fitted = new Map<string, LikeRuns>();
  #hangTest?: ReturnType<typeof hangTest>;

  constructor({ runs }: Pick<RunLog, 'runs'>) {
    this.#runs = [...runs];
  }

  /** Seconds. With `cores`, runs that had more of them count as long as they would have taken with so many. */
  seconds(conditions: Conditions, confidence = SAFE.seconds, cores?: number): Estimate | undefined {
    const like = this.#fit(`seconds ${cores}`, TIME, (run) => {
      if (run.seconds === 0 || this.hasHung(run)) return undefined;
      const ending = endingOf(run, run.outcome === 'timeout', run.seconds, run.limitSeconds);
      // A run that was cut short had the cores that were advised, or its CPU time is no guide.
      return { value: Math.log(cores && !ending ? secondsOn(cores, run) : run.seconds), ending, run };
    });
    return like.estimate(conditions, confidence);
  }

  /** Bytes on one node, with no headroom. */
  memory(conditions: Conditions, confidence = SAFE.memory): (Estimate & { full?: true }) | undefined {
    const like = this.#fit('memory', MEMORY, (run) => {
      const { peakMemory = 0, memoryLimit, outOfMemory = false } = run;
      // A batch system samples memory, and may report little or none for a run that it killed.
      const reached = outOfMemory ? Math.max(peakMemory, memoryLimit ?? 1) : peakMemory;
      if (reached === 0) return undefined;
      const ending = endingOf(run, outOfMemory, reached, memoryLimit);
      return { value: Math.log(reached), ending, isSampled: outOfMemory && !memoryLimit, run };
    });
    const estimate = like.estimate(conditions, confidence);
    // A kill with neither a peak nor a limit gives no amount to raise.
    if (!estimate || estimate.cut) return estimate && estimate.amount >= 2 ** 20 ? estimate : undefined;
    if (estimate.larger) return estimate;
    // File cache fills any request, so a margin on top of it would raise the next one for ever.
    const largest = estimate.runs
      .slice(-FULL_RUNS)
      .reduce((one, other) => (other.value < one.value ? one : other));
    const { outcome, peakMemory = 0, memoryLimit = Infinity } = largest.run;
    if (outcome || peakMemory < FULL * memoryLimit) return estimate;
    const amount = Math.max(memoryLimit, ...estimate.runs.map(({ run }) => run.peakMemory ?? 0));
    return amount < estimate.amount ? { ...estimate, amount, full: true } : estimate;
  }

  /** The cores that one task could keep busy. */
  cores(conditions: Conditions): (Kind & { amount: number }) | undefined {
    const kind = this.#coresKind(conditions);
    const amount = usableCores(kind.runs.map(({ run }) => run));
    return amount === undefined ? undefined : { ...kind, amount };
  }

  /** The mean number of cores that like runs kept busy, over all their tasks. */
  busyCores(conditions: Conditions): number | undefined {
    const runs = this.#coresKind(conditions).runs.slice(-FULL_RUNS);
    return runs.length > 0 ? mean(runs.map(({ run }) => busyCores(run)! * (run.tasks ?? 1))) : undefined;
  }

  hasHung(run: LoggedRun): boolean {
    if (!run.outcome) return false;
    this.#hangTest ??= hangTest(this.#runs.filter(({ outcome }) => !outcome));
    return this.#hangTest(run);
  }

  #coresKind(conditions: Conditions): Kind {
    const anyFinished = this.#runs.some((run) => !run.outcome && run.couldUse !== undefined);
    const like = this.#fit('cores', CORES, (run) =>
      run.couldUse === undefined || (run.outcome && (anyFinished || !run.outOfMemory))
        ? undefined
        : { value: Math.log(Math.max(run.couldUse, IDLE_CORES)), run: { ...run, size: undefined } },
    );
    return like.kindOf(conditions);
  }

  #fit(name: string, variation: Variation, needOf: (run: LoggedRun) => Need | undefined): LikeRuns {
    if (!this.#fitted.has(name)) {
      const needs = this.#runs.flatMap((run) => needOf(run) ?? []);
      this.#fitted.set(name, new LikeRuns(needs, variation));
    }
    return this.#fitted.get(name)!;
  }
}

/** Many programs catch the warning before a limit, or a refused allocation, and fail with an error of their own. */
function endingOf(run: LoggedRun, ranOut: boolean, used: number, limit: number | undefined): Need['ending'] {
  if (ranOut) return 'cut';
  if (!run.outcome) return undefined;
  if (run.outcome === 'timeout' || run.outOfMemory) return 'failed';
  if (limit === undefined) return 'unclear';
  return Math.log(used / limit) >= NEAR_LIMIT ? 'cut' : 'failed';
}

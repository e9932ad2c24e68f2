import { RecentMap } from '../../core/recent-map.js';
import { type Conditions, succeeded, type Tuple } from '../../core/run.js';
import { RuntimeModel } from '../../model/default/runtime-model.js';
import type { Prediction } from '../../model/prediction.js';
import { Needs } from '../limits/needs.js';
import { addToLog, newRunLog, type RunLog } from '../limits/run-log.js';

/** What was known of a job before the dispatcher met it. Nothing in it is changed. */
export interface StoredJob {
  model: RuntimeModel;
  usage: RunLog;
  /** With what other jobs lend. */
  predict(conditions: Conditions): Prediction | undefined;
  /** By the learner that the user chose, if any. */
  predictByChosen(conditions: Conditions): Prediction | undefined;
}

/** What a task is expected to need. What is not known is absent. */
export interface Estimate {
  /** Under the conditions of the job's recent runs. */
  prediction?: Prediction;
  /** Bytes that are likely to be enough. */
  memory?: number;
  cores?: number;
}

type Question = Pick<Conditions, 'size' | 'labels'>;

/** Tasks seldom exceed their shares all at once, so each needs less of a margin than it would alone. */
const MEMORY_CONFIDENCE = 0.8;
/** Sizes within 5 % of each other share an estimate. */
const SIZES_PER_LOG = 20;
/** Estimates are fitted anew when the runs have grown by a share or a number, or one has taken far more memory. */
const [REFIT, SURPRISE] = [{ share: 0.2, runs: 100 }, 1.2];
/** A fit takes about as long as this many estimates. */
const FIT_EFFORT = 10;
/**
 * A job is trivial while it has this many runs and all were this small. Telling its tasks apart would then cost more
 * than it could gain, so their labels are ignored and only one run in `runs` is learnt.
 */
const TRIVIAL = { runs: 20, seconds: 1, memory: 2 ** 27 };
const MOST_ESTIMATES = 2000;
const MOST_UNLEARNT = 200;

/**
 * A job as the dispatcher knows it. It goes on from copies of what was stored, so that no decision waits for the
 * store, and it learns run times as work: what is left of them when the host's speed is taken out.
 */
export class JobEstimates {
  /** Runs that have ended here. */
  successes = 0;
  failures = 0;
  /** Rises when estimates change. */
  version = 0;
  /** How many estimates have been worked out, which is what takes time. */
  effort = 0;
  #stored?: StoredJob;
  #model?: RuntimeModel;
  #usage = newRunLog();
  #needs?: Needs;
  #unfitted = 0;
  /** Negative for good once a run was not small. */
  #smallRuns = 0;
  /** Runs are learnt only when an estimate is asked for. */
  #unlearnt: Tuple[] = [];
  readonly #known = new RecentMap<string, Estimate>(MOST_ESTIMATES);

  adopt(stored: StoredJob): void {
    this.#stored = stored;
    this.#usage = structuredClone(stored.usage);
    for (const { seconds, peakMemory } of this.#usage.runs) this.#noteRun(seconds, peakMemory);
  }

  /** `setAside` is the memory that the run was given. */
  learn(run: Tuple, slowdown = 0, setAside = 0): void {
    const { peakMemory = 0, outOfMemory } = run.usage ?? {};
    if (succeeded(run)) this.successes++;
    this.#noteRun(outOfMemory ? Infinity : run.seconds, peakMemory);
    if (this.successes > TRIVIAL.runs && this.#smallRuns > 0 && this.#smallRuns % TRIVIAL.runs > 0) return;
    // A run that was killed within its own share was the victim of another.
    if (!outOfMemory || peakMemory * SURPRISE >= setAside) addToLog(this.#usage, run);
    if (succeeded(run) || run.outcome === 'timeout') {
      if (this.#stored?.model.learntRuns) this.#model ??= RuntimeModel.fromJSON(this.#stored.model.toJSON());
      this.#addWork(run, slowdown);
    }
    const isSurprise = outOfMemory === true || (setAside > 0 && peakMemory > SURPRISE * setAside);
    if (++this.#unfitted < Math.min(REFIT.share * this.successes, REFIT.runs) && !isSurprise) return;
    this.#needs = undefined;
    this.#unfitted = 0;
    this.#known.clear();
    this.version++;
  }

  /** Starts the model of work from these runs, in place of the stored model of wall time. */
  relearn(runs: Tuple[], slowdownOf: (run: Tuple) => number): void {
    this.#model = new RuntimeModel();
    for (const run of runs) this.#addWork(run, slowdownOf(run));
  }

  estimate({ size, labels: given }: Question, time: number): Estimate {
    const labels = this.#smallRuns >= TRIVIAL.runs ? undefined : given;
    const key = `${size && Math.round(SIZES_PER_LOG * Math.log(size))} ${labels && JSON.stringify(labels)}`;
    return this.#known.get(key) ?? this.#known.touch(key, () => this.#estimate({ size, labels, time }));
  }

  /** Bytes that a task is all but sure to need. It rests on a peak that was measured, never on a size's trend alone. */
  leastMemory({ size, labels }: Question): number {
    const low = this.#fitted().memory({ size, labels }, 0.05);
    const peaks = low?.runs.map(({ run }) => run.peakMemory ?? 0) ?? [];
    return Math.min(low?.amount ?? 0, Math.max(0, ...peaks)) / SURPRISE;
  }

  #noteRun(seconds: number, peakMemory = 0): void {
    this.#smallRuns += seconds < TRIVIAL.seconds && peakMemory < TRIVIAL.memory ? 1 : -Infinity;
  }

  #fitted(): Needs {
    if (!this.#needs) this.effort += FIT_EFFORT;
    return (this.#needs ??= new Needs(this.#usage));
  }

  #addWork({ size, labels, time, outcome, seconds }: Tuple, slowdown: number): void {
    const work = { size, labels, time, outcome, seconds: seconds / Math.exp(slowdown) };
    if (this.#unlearnt.push(work) > MOST_UNLEARNT) this.#unlearnt.shift();
  }

  #estimate(conditions: Conditions): Estimate {
    this.effort++;
    for (const run of this.#unlearnt.splice(0)) void (this.#model ??= new RuntimeModel()).learn(run);
    const stored = this.#stored;
    const needs = this.#fitted();
    return {
      prediction:
        stored?.predictByChosen(conditions) ??
        this.#model?.predict(conditions) ??
        stored?.predict(conditions),
      memory: needs.memory(conditions, MEMORY_CONFIDENCE)?.amount,
      cores: needs.busyCores(conditions),
    };
  }
}

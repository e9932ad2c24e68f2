import { type Conditions, PROBE_KINDS } from '../core/run.js';
import type { Prediction } from '../model/prediction.js';
import { type TimeLeft, timeLeft } from '../model/time-left.js';

type Load = Pick<Conditions, 'probe' | 'signals'>;

/** Shorter jobs are not probed while they run. */
const LONG_JOB_SECONDS = 60;
/** By then a job has got going, and its own load shows. */
const FIRST_PROBE_SECONDS = 2;
/** With the quick probe, under 1 % of the job's time. */
const PROBE_EVERY_SECONDS = 30;
/** Weight of the newest reading in the running mean of the change. */
const SMOOTHING = 0.5;

export interface ProgressSources {
  elapsedSeconds: () => number;
  predict: (conditions: Conditions) => Prediction | undefined;
  measure: () => Promise<Load | undefined>;
}

/**
 * The time left of a running job. A probe beside a job also measures that job, so its readings are not taken at
 * face value: their change since the first of them is applied to the conditions at the start.
 */
export class Progress {
  readonly #start: Conditions;
  readonly #predicted: Prediction | undefined;
  readonly #sources: ProgressSources;
  #nextProbe = FIRST_PROBE_SECONDS;
  #reference?: Load;
  #now: Conditions;
  #fresh?: Prediction;

  constructor(start: Conditions, predicted: Prediction | undefined, sources: ProgressSources) {
    this.#start = this.#now = start;
    this.#predicted = predicted;
    this.#sources = sources;
  }

  timeLeft(): TimeLeft | undefined {
    if (!this.#predicted) return undefined;
    const elapsed = this.#sources.elapsedSeconds();
    if (this.#start.probe && this.#predicted.seconds >= LONG_JOB_SECONDS && elapsed >= this.#nextProbe) {
      this.#nextProbe = elapsed + PROBE_EVERY_SECONDS;
      // Without the reading the estimate stands as it is.
      this.#refresh().catch(() => undefined);
    }
    return timeLeft(this.#predicted, elapsed, this.#fresh);
  }

  async #refresh(): Promise<void> {
    const reading = await this.#sources.measure();
    if (!reading) return;
    const reference = (this.#reference ??= reading);
    if (reference === reading) return;
    const probe = { ...this.#now.probe };
    for (const kind of PROBE_KINDS) {
      const [start, before, now] = [this.#start, reference, reading].map((load) => load.probe?.[kind]);
      if (start && before && now)
        probe[kind] = probe[kind]! ** (1 - SMOOTHING) * ((start * now) / before) ** SMOOTHING;
    }
    const signals = { ...this.#now.signals };
    for (const name of Object.keys(signals)) {
      const [start, before, now] = [this.#start, reference, reading].map((load) => load.signals?.[name]);
      if (start !== undefined && before !== undefined && now !== undefined)
        signals[name]! += SMOOTHING * (Math.max(0, start + now - before) - signals[name]!);
    }
    this.#now = { ...this.#start, probe, signals };
    this.#fresh = this.#sources.predict(this.#now);
  }
}

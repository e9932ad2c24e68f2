import type { ComingJobs } from '../../advice/replicas/coming-jobs.js';
import { checkPositive } from '../../core/checks.js';
import { checkedBy, fields, list, optional, restore } from '../../core/shapes.js';
import type { ArrivalModel } from '../../forecast/arrivals/arrival-model.js';
import { readArrivals, writeArrivals } from '../history/arrivals.js';
import type { Predict, QueueReader } from './queue-reader.js';
import { checkDescribed, type Described, type SourceJob } from './source.js';

/** How many of the latest jobs stand for those to come, and how many of them may be from one turn. */
const [SAMPLE_SIZE, SAMPLED_PER_TURN] = [24, 4];
/** After a longer gap, the earlier steps count as not observed. */
const MOST_STEPS_PER_TURN = 10;
/** A short history is saved at every step, and one of several weeks about once a minute. */
const SAVED_CHARACTERS_PER_MS = 4;

type Sampled = Described & { withinSeconds: number | undefined };

const checkSampled = checkedBy((job: Sampled) => ({
  ...checkDescribed(job),
  withinSeconds: optional(checkPositive)('withinSeconds', job.withinSeconds),
}));
const SAMPLE = { format: 'forerun-job-sample', version: 1 };

/** Learns how many jobs arrive in each step and of what kinds, and keeps that in the store. */
export class ArrivalLog<Job extends SourceJob> {
  /** Undefined until the store has been read, so that a store which is down is never overwritten with less. */
  #model: ArrivalModel | undefined;
  #sample: Sampled[] = [];
  #nextStep: number | undefined;
  #sampledAt = -Infinity;
  #saveAt = 0;

  constructor(
    private readonly reader: QueueReader<Job>,
    private readonly stepSeconds: number,
  ) {}

  async load(signal: AbortSignal): Promise<void> {
    if (this.#model) return;
    const { forerun, source } = this.reader;
    const options = { stepSeconds: this.stepSeconds, signal };
    const { model, extra } = await readArrivals(await forerun.openStore(), source.name, options);
    if (extra !== undefined)
      this.#sample = restore(extra, SAMPLE.format, SAMPLE.version, fields({ jobs: list(checkSampled) })).jobs;
    this.#model = model;
  }

  /** Learns the steps that have ended since the last call. */
  async advance(leadSeconds: number, signal: AbortSignal): Promise<void> {
    const stepMs = 1000 * this.stepSeconds;
    const present = Math.floor(Date.now() / stepMs);
    let step = Math.max(this.#nextStep ?? present, present - MOST_STEPS_PER_TURN);
    for (this.#nextStep = present; step < present; step++) {
      const [from, to] = [new Date(step * stepMs), new Date((step + 1) * stepMs)];
      const count = await this.reader.source.arrived?.({ from, to, leadSeconds, signal });
      signal.throwIfAborted();
      if (count !== undefined) this.#model?.learn({ time: +from, count });
    }
  }

  /** Adds a few of the jobs that arrived or ended since the last call, evenly picked, to the sample. */
  remember(jobs: readonly Job[]): void {
    const fresh = jobs.filter((job) => +(job.finishedAt ?? job.readyAt) > this.#sampledAt);
    this.#sampledAt = Date.now();
    const picks = Math.min(fresh.length, SAMPLED_PER_TURN);
    for (let pick = 0; pick < picks; pick++) {
      const picked = fresh[Math.floor(((pick + 0.5) * fresh.length) / picks)]!;
      const job = this.reader.describe(picked);
      if (job) this.#sample.push({ ...job, withinSeconds: this.reader.withinOf(picked) });
    }
    this.#sample = this.#sample.slice(-SAMPLE_SIZE);
  }

  /** The forecast, and what kinds of job it is of. Undefined until both are known. */
  async coming(predict: Predict): Promise<ComingJobs | undefined> {
    const predictions = await Promise.all(this.#sample.map((job) => predict(job)));
    const known = this.#sample.filter((_, index) => predictions[index]);
    if (!this.#model || known.length === 0) return undefined;
    return {
      arrivals: this.#model,
      prediction: predictions.filter((one) => one !== undefined),
      withinSeconds: known.map(({ withinSeconds }) => this.reader.withinOr(withinSeconds)),
    };
  }

  /** Saves if it is time to. Pass `Infinity` to save now. */
  async save(time: number, signal: AbortSignal): Promise<void> {
    if (!this.#model || time < this.#saveAt) return;
    const { forerun, source } = this.reader;
    const arrivals = { model: this.#model, extra: { ...SAMPLE, jobs: this.#sample } };
    const written = await writeArrivals(await forerun.openStore(), source.name, arrivals, { signal });
    this.#saveAt = time + written / SAVED_CHARACTERS_PER_MS;
  }
}

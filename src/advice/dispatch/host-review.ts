import { succeeded, type Tuple } from '../../core/run.js';
import { sum } from '../../core/statistics.js';
import type { Prediction } from '../../model/prediction.js';
import { HostSpeeds } from '../../model/speed/host-speeds.js';
import { Backoff } from './backoff.js';
import type { Host } from './host.js';
import { hopedPace } from './placement.js';

/** What speaks for or against a host beside a job's prediction there. */
export interface HostStanding {
  /** How long other runs there would hold the job up. Absent if none would. */
  waitSeconds?: number;
  /** It is backed off, since it has lately failed runs that succeed elsewhere. */
  failing?: boolean;
  /** What the job may take on a host that it has left, which may have recovered. Absent unless it is below the mean. */
  hopedSeconds?: number;
}

/** A run that has not ended. */
export interface RunUnderWay {
  job: string;
  host: string;
  startedAt: number;
  timeLeft?: { mean: number };
}

/** A dispatcher starts from so many of a job's latest runs, and so does a review. */
export const RECALLED_RUNS = 150;
/** The job has left a host that had no more than `there` of its last `runs`, and its prediction there may be out of date. */
const LEFT = { runs: 20, there: 3 };

/** Sees the hosts as a dispatcher would that had placed a job's latest runs, for a caller that has none. */
export class HostReview {
  readonly #speeds = new HostSpeeds();
  readonly #backoffs = new Map<string | undefined, Backoff>();
  readonly #job: string;
  readonly #runs: readonly Tuple[];
  readonly #running: readonly RunUnderWay[];
  readonly #now: number;

  /** `runs` are the job's latest, of every outcome and oldest first. `running` are those of all jobs. */
  constructor(job: string, runs: readonly Tuple[], running: readonly RunUnderWay[], now: number) {
    this.#job = job;
    this.#runs = runs;
    this.#running = running;
    this.#now = now;
    const outcomes = { successes: 0, failures: 0 };
    for (const run of runs) {
      const { host, time = 0, seconds, usage } = run;
      const backoff = this.#backoffs.get(host) ?? new Backoff();
      this.#backoffs.set(host, backoff);
      this.#speeds.learn(job, run);
      backoff.noteStart(job, time);
      if (succeeded(run)) {
        outcomes.successes++;
        backoff.noteSuccess(job);
      } else if (!usage?.outOfMemory) backoff.noteFailure(job, outcomes, time + 1000 * seconds);
    }
    // While a run is there to show whether a host works again, no other follows it.
    for (const run of running) if (run.job === job) this.#backoffs.get(run.host)?.noteStart(job, now);
  }

  /**
   * @param reading - The one that the host's prediction rests on. It has seen the runs that started before it.
   * @param usual - The job's prediction with no host named.
   */
  standingOf(
    host: string,
    { mean }: Prediction,
    reading?: Host['reading'],
    usual?: Prediction,
  ): HostStanding {
    const standing: HostStanding = {};
    const running = this.#running.filter((run) => run.host === host);
    // The runs share the host's cores with this one, for as long as they overlap.
    const unseen = running.filter(({ startedAt }) => !reading || startedAt >= reading.time);
    const overlap = sum(unseen.map(({ timeLeft }) => Math.min(mean, timeLeft?.mean ?? mean)));
    const shared = (mean + overlap) / Math.max(1, reading?.signals?.cores ?? 1);
    if (shared > mean) standing.waitSeconds = shared - mean;
    if (this.#backoffs.get(host)?.holds(this.#job, this.#now)) standing.failing = true;
    if (!usual || !this.#wasLeft(host) || running.some(({ job }) => job === this.#job)) return standing;
    const slowdown = this.#speeds.slowdown(this.#job, { host, time: this.#now, probe: reading?.probe });
    const hopedSeconds = usual.mean * hopedPace(slowdown);
    return hopedSeconds < mean ? { ...standing, hopedSeconds } : standing;
  }

  #wasLeft(host: string): boolean {
    const mayHaveRun = this.#backoffs.has(host) || this.#runs.length === RECALLED_RUNS;
    const lately = this.#runs.slice(-LEFT.runs).filter((run) => run.host === host);
    return mayHaveRun && this.#runs.length > LEFT.runs && lately.length <= LEFT.there;
  }
}

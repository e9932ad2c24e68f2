// Sees the hosts as a dispatcher would that had placed a job's latest runs, for a caller that has none.
import { succeeded, type Tuple } from '../../core/run.js';
import { sum } from '../../core/statistics.js';
import type { Prediction } from '../../model/prediction.js';
import { HostSpeeds, withLabelsAsSize } from '../../model/speed/host-speeds.js';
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

/** What is known of a job that is about to be placed. */
interface Evidence {
  job: string;
  now: number;
  /** Its latest, of every outcome and oldest first. */
  runs: readonly Tuple[];
  /** Of all jobs. */
  running: readonly { job: string; host: string; startedAt: number; timeLeft?: { mean: number } }[];
  /** Its prediction with no host named: for the run that is to be placed, or for an earlier one. */
  usual: (earlier?: Tuple) => Prediction | undefined;
}

interface Learnt {
  speeds: HostSpeeds;
  usualSeconds: number;
}

/** A dispatcher starts from so many of a job's latest runs, and so does a review. */
export const RECALLED_RUNS = 150;
/** The job has left a host that had no more than `there` of its last `runs`, and its prediction there may be out of date. */
const LEFT = { runs: 20, there: 3 };

export class HostReview {
  readonly #evidence: Evidence;
  readonly #backoffs = new Map<string | undefined, Backoff>();
  /** Worked out when first needed, which is only for a host that the job has left. */
  #learnt?: Learnt;

  constructor(evidence: Evidence) {
    const { job, now, runs, running } = (this.#evidence = evidence);
    const outcomes = { successes: 0, failures: 0 };
    for (const run of runs) {
      const { host, time = 0, seconds, usage } = run;
      const backoff = this.#backoffs.get(host) ?? new Backoff();
      this.#backoffs.set(host, backoff);
      backoff.noteStart(job, time);
      if (succeeded(run)) {
        outcomes.successes++;
        backoff.noteSuccess(job);
      } else if (!usage?.outOfMemory) backoff.noteFailure(job, outcomes, time + 1000 * seconds);
    }
    // While a run is there to show whether a host works again, no other follows it.
    for (const run of running) if (run.job === job) this.#backoffs.get(run.host)?.noteStart(job, now);
  }

  /** `reading` is the one that the host's prediction rests on. It has seen the runs that started before it. */
  standingOf(host: string, { mean }: Prediction, reading?: Host['reading']): HostStanding {
    const { job, now } = this.#evidence;
    const standing: HostStanding = {};
    const running = this.#evidence.running.filter((run) => run.host === host);
    // The runs share the host's cores with this one, for as long as they overlap.
    const unseen = running.filter(({ startedAt }) => !reading || startedAt >= reading.time);
    const overlap = sum(unseen.map(({ timeLeft }) => Math.min(mean, timeLeft?.mean ?? mean)));
    const shared = (mean + overlap) / Math.max(1, reading?.signals?.cores ?? 1);
    if (shared > mean) standing.waitSeconds = shared - mean;
    if (this.#backoffs.get(host)?.holds(job, now)) standing.failing = true;
    if (!this.#wasLeft(host) || running.some((run) => run.job === job)) return standing;
    const { speeds, usualSeconds } = (this.#learnt ??= this.#learn());
    const slowdown = speeds.slowdown(job, { host, time: now, probe: reading?.probe });
    const hopedSeconds = usualSeconds * hopedPace(slowdown);
    return hopedSeconds < mean ? { ...standing, hopedSeconds } : standing;
  }

  #learn(): Learnt {
    const { job, runs, usual } = this.#evidence;
    const speeds = new HostSpeeds();
    for (const run of runs) speeds.learn(job, withLabelsAsSize(run, run.labels && usual(run)));
    return { speeds, usualSeconds: usual()?.mean ?? Infinity };
  }

  #wasLeft(host: string): boolean {
    const { runs } = this.#evidence;
    const mayHaveRun = this.#backoffs.has(host) || runs.length === RECALLED_RUNS;
    const lately = runs.slice(-LEFT.runs).filter((run) => run.host === host);
    return mayHaveRun && runs.length > LEFT.runs && lately.length <= LEFT.there;
  }
}

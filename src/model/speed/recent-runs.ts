import type { Conditions, Tuple } from '../../core/run.js';
import { median, quantile } from '../../core/statistics.js';
import type { Prediction } from '../prediction.js';
import {
  likeProfiles,
  logPace,
  type Profile,
  profileOfRun,
  workConditions,
  type WorkHistory,
} from '../progress.js';
import { HostSpeeds } from './host-speeds.js';

/** What is known of a run that is asked about, from its job's own runs. */
export interface OwnView {
  job: string;
  conditions: Conditions;
  predicted: Prediction;
  work: WorkHistory;
  /** Whether the job has run on this host. */
  knowsHost: boolean;
}

interface Row {
  job: string;
  run: Tuple;
  /** Made when first needed. Null for a run without a usable trace. */
  profile?: Profile | null;
}

/** A run's last part, from this share of its work on, shows the host as it is now. */
const LAST_PART = 0.7;
/** A job's pace on a quiet host is this quantile of its paces. */
const QUIET = 0.03;
const [FEWEST_RUNS, MOST_RUNS] = [3, 16];
/** Half of a run's excess CPU time is put down to the host, as when it shares a core's caches, and half to the run. */
const HOST_SHARE_OF_WORK = 0.5;
/** Just after a run, its pace counts as much as all else that is known. The weight falls over about this long. */
const [PACE_WEIGHT, PACE_SECONDS] = [0.5, 120];

/** The newest runs of all jobs. What they got on a host is a probe of it for free. */
export class RecentRuns {
  readonly #rows: Row[] = [];
  readonly #speeds = new HostSpeeds();
  readonly #jobs = new Set<string>();
  #learnt = 0;

  /** In the store's order. */
  add(job: string, run: Tuple): void {
    this.#rows.push({ job, run });
    this.#jobs.add(job);
  }

  /** How much longer the run should take than its job's own runs say, in log time. */
  logSlowdown(own: OwnView): number {
    const { host, time } = own.conditions;
    if (host === undefined || time === undefined) return 0;
    const [weight, byPace] = this.#byLastPace(own, host, time) ?? [0, 0];
    return weight * byPace + (1 - weight / PACE_WEIGHT) * this.#byWallTimes(own, host, time);
  }

  #byWallTimes(
    { job, conditions: { probe }, predicted, knowsHost }: OwnView,
    host: string,
    time: number,
  ): number {
    if (this.#jobs.size === Number(this.#jobs.has(job))) return 0;
    for (const row of this.#rows.slice(this.#learnt)) this.#speeds.learn(row.job, row.run);
    this.#learnt = this.#rows.length;
    if (knowsHost) return this.#speeds.news(job, host, time, predicted.seconds);
    if (!this.#rows.some(({ run }) => run.host === host)) return 0;
    const slowdown = this.#speeds.slowdown(job, { host, time });
    // The job's own model has allowed for a probe that it was given.
    return slowdown.host + (probe ? 0 : slowdown.probe);
  }

  /** Time asleep, plus work at the pace that the host's last run had at its end; and the weight of that estimate. */
  #byLastPace(
    { conditions, predicted, work }: OwnView,
    host: string,
    time: number,
  ): [number, number] | undefined {
    const last = work.profiles.length >= FEWEST_RUNS && this.#rows.findLast(({ run }) => run.host === host);
    if (!last || last.run.time === undefined || !profileOf(last)) return undefined;
    const kind = JSON.stringify(last.run.labels);
    const like = this.#rows
      .filter((row) => row.job === last.job && JSON.stringify(row.run.labels) === kind && profileOf(row))
      .slice(-MOST_RUNS);
    if (like.length < FEWEST_RUNS) return undefined;
    const endPace = (row: Row): number => logPace(row.profile!, LAST_PART, 1);
    const unitWork = (row: Row): number => Math.log(row.profile!.cpuSeconds / (row.run.size || 1));
    const workExcess = unitWork(last) - median(like.map(unitWork));
    const slowdown =
      Math.max(0, endPace(last) - quantile(like.map(endPace), QUIET)) +
      // A run that did much more or less than usual had other work to do.
      (Math.abs(workExcess) < 0.4 ? HOST_SHARE_OF_WORK * workExcess : 0);

    const cpuSeconds = work.work.predict(workConditions(conditions))!.quantile(0.5);
    const profiles = likeProfiles(work, cpuSeconds);
    const quietPace = quantile(
      profiles.map((profile) => logPace(profile, 0, 1)),
      QUIET,
    );
    const asleep = median(profiles.map((profile) => profile.asleep.at(-1)!));
    const busy = cpuSeconds * Math.exp(quietPace);
    // A job that is slow with no contention waits for something else, which a busy CPU does not hold up.
    const contended = asleep + busy + Math.min(busy, cpuSeconds) * Math.expm1(slowdown);
    // The quickest pace may be that of another kind of run, with more threads.
    const seconds = Math.max(contended, predicted.low);
    const age = Math.abs((time - last.run.time) / 1000 - last.run.seconds);
    const weight = (PACE_WEIGHT * Math.exp(-age / PACE_SECONDS)) / (1 + predicted.seconds / PACE_SECONDS);
    // Sleep that varies with the size or the labels is better known to the prediction.
    return asleep < 3 * busy ? [weight, Math.log(seconds / predicted.quantile(0.5))] : undefined;
  }
}

function profileOf(row: Row): Profile | null {
  return (row.profile ??= (row.run.usage?.cpuTrace && profileOfRun(row.run)) ?? null);
}

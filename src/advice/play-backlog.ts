import { scoreOf } from '../core/distribution.js';
import { Random } from '../core/random.js';
import { clamp, mean, sum } from '../core/statistics.js';
import {
  curveOfPrediction,
  curveOfTimeLeft,
  type DurationCurve,
  meanAround,
  secondsAt,
} from '../model/duration-curve.js';
import type { Prediction } from '../model/prediction.js';
import { timeLeft } from '../model/time-left.js';
import { LONG_BACKLOG, type Work, type WorkerOptions } from './backlog.js';
import { Simulator } from './simulator.js';

export interface Fleet extends Required<WorkerOptions> {
  replicas: number;
  /** The seconds until a replica takes jobs. It never falls from one replica to the next. */
  readyIn(replica: number): number;
}

/** Gets the time at which all is done, at which each entry of the queue is done, and at which the last job starts. */
export type PlayListener = (end: number, entryEnds: Float64Array, lastStart: number) => void;

/** The part of the correlation that holds across hosts too, since all their jobs rest on the same predictions. */
const ACROSS_HOSTS = 0.4;
/** A long backlog averages its jobs out, and needs fewer plays. */
const BATCHES_PER_CALL = 20_000;
const FEWEST_PLAYS = 50;
const MOST_PLAYS = 400;
/** A long backlog is played on a sample of this many slots, so that its cost does not grow with the fleet. */
const SAMPLED_SLOTS = 12;
/** So many of the real slots that a played one stands for say when it is ready. */
const READY_SAMPLES = 16;
/** The distance from the 5 % to the 95 % quantile of a standard normal. */
const RANGE_SCORES = 3.29;
const NORMAL_COUNT = 1024;
let normals: number[] | undefined;

/** The normal quantile of a share from 0 to 1, from a table. */
function scoreAt(share: number): number {
  normals ??= Array.from({ length: NORMAL_COUNT }, (_, index) => scoreOf((index + 0.5) / NORMAL_COUNT));
  return normals[Math.min(NORMAL_COUNT - 1, Math.floor(share * NORMAL_COUNT))]!;
}

const later = (one: number, other: number): number => Math.max(one, other);

/** Jobs that one slot takes in one go, so that the cost of playing grows with the logarithm of a count. */
interface Batch {
  curve: DurationCurve;
  count: number;
  /** The index of its entry in the queue. */
  entry: number;
  /** Jobs that others wait for add up, so they are held to their means. The last ones keep their quantiles. */
  scale: number;
  /** See `driftOf`. */
  doubt: number;
  /** How many jobs that run side by side each of its jobs stands for. */
  copies: number;
  /** The share of its time for which it holds its slot: 1, unless only a sample of the slots is played. */
  holds: number;
  /** The earliest that a rate limit lets its last job start. */
  notBefore: number;
}

/**
 * Plays a backlog through many times, each job going to the first free slot, with run times joined by a Gaussian
 * copula. It is seeded, so equal input gives equal answers.
 */
export class BacklogPlayer {
  /** The sum of the jobs' means, with only what is left of the running ones. */
  readonly workSeconds: number;
  readonly isLong: boolean;
  readonly #running: DurationCurve[];
  readonly #curves = new Map<Prediction, DurationCurve>();

  constructor(readonly work: Work) {
    this.isLong = work.jobs - work.running.length > LONG_BACKLOG;
    this.#running = work.running.map((job) => curveOfTimeLeft(timeLeft(job.prediction, job.elapsedSeconds)));
    this.workSeconds = sum(this.#running.map((curve) => curve.mean));
    let place = 0;
    for (const { prediction, count } of work.queued) {
      if (!this.#curves.has(prediction)) this.#curves.set(prediction, curveOfPrediction(prediction));
      this.workSeconds += count * prediction.mean * driftOf(prediction, place, count).ratio;
      place += count;
    }
  }

  play(fleet: Fleet, onPlay: PlayListener): void {
    const { work, isLong } = this;
    const running = this.#running;
    const { concurrency, correlation } = fleet;
    const mostPlayed = isLong ? SAMPLED_SLOTS : Infinity;
    const realSlots = Math.min(fleet.replicas * concurrency, work.jobs, work.maxRunning);
    const slots = Array.from({ length: Math.min(realSlots, mostPlayed) }, (_, slot) => slot);
    const group = realSlots / slots.length;
    const realSlot = (slot: number, share = 0.5): number => Math.floor((slot + share) * group);
    const readyAt = slots.map((slot) => {
      const real = Array.from({ length: READY_SAMPLES }, (_, at) => realSlot(slot, at / READY_SAMPLES));
      return mean(
        real.map((one) => (one < running.length ? 0 : fleet.readyIn(Math.floor(one / concurrency)))),
      );
    });
    const slotsPerHost = concurrency * fleet.replicasPerHost;
    const realHosts = Math.ceil(Math.max(realSlots, running.length) / slotsPerHost);
    const hosts = Math.min(realHosts, mostPlayed);
    const hostOf = (real: number): number => Math.floor((real * hosts) / (slotsPerHost * realHosts));
    const slotHosts = slots.map((slot) => hostOf(realSlot(slot)));

    const batches = this.#batches(slots.length, group, correlation);
    const affordable = isLong ? 0 : Math.round(BATCHES_PER_CALL / (batches.length + running.length));
    const plays = clamp(affordable, FEWEST_PLAYS, MOST_PLAYS);
    const [hostShare, ownShare] = [Math.sqrt(correlation), Math.sqrt(1 - correlation)];
    const entryEnds = new Float64Array(work.queued.length);
    // Each slot is played as a host of its own, which a task after the batches holds until it is first free.
    const simulator = new Simulator(
      {
        count: batches.length + slots.length,
        waiting: batches.map((_, index) => index),
        running: slots.map((slot) => [batches.length + slot, slot]),
      },
      slots.map(() => ({ slots: 1 })),
    );
    for (let play = 0; play < plays; play++) {
      // Separate streams give a job the same luck whatever the number of replicas, so that fleets compare fairly.
      const hostScores = drawHosts(new Random(2 * play), (play + 0.5) / plays, hosts, realHosts);
      const jobLuck = new Random(2 * play + 1);
      const runningEnds = running.map((curve, job) => {
        const score = hostShare * hostScores[hostOf(job)]! + ownShare * scoreAt(jobLuck.next());
        return curve.toMean * secondsAt(curve, score);
      });
      let lastStart = 0;
      entryEnds.fill(0);
      simulator.play((task, slot, now) => {
        // Running jobs beyond the slots finish where they are, and nothing follows them.
        if (task >= batches.length) return runningEnds[realSlot(slot)] ?? readyAt[slot]!;
        const { curve, count, entry, scale, doubt, copies, holds, notBefore } = batches[task]!;
        const hostScore = hostScores[slotHosts[slot]!]!;
        const centre = hostShare * hostScore;
        const pace = doubt > 0 ? scale * Math.exp(doubt * hostScore) : scale;
        const luck = jobLuck.next();
        const one = secondsAt(curve, centre + ownShare * scoreAt(luck));
        const typical = count > 1 ? meanAround(curve, centre, ownShare) : one;
        const seconds = pace * (count * typical + Math.sqrt(count) * (one - typical));
        const allowed = notBefore - (count - 1) * Math.max(0, seconds / count);
        const start = Math.max(now, work.queued[entry]!.dueSeconds, allowed);
        if (task === batches.length - 1) lastStart = start;
        let done = start + seconds;
        // The slowest of several jobs is at the highest of as many uniform draws.
        if (copies > 1 && count === 1)
          done = start + pace * secondsAt(curve, centre + ownShare * scoreAt(luck ** (1 / copies)));
        if (done > entryEnds[entry]!) entryEnds[entry] = done;
        return start - now + holds * seconds;
      });
      onPlay(entryEnds.reduce(later, runningEnds.reduce(later, 0)), entryEnds, lastStart);
    }
  }

  /**
   * Batches shrink towards the end of each entry (guided self-scheduling), so that slots finish level. Each of the
   * `slots` stands for `group` real ones, and so takes one job in `group`, with the mean work of those that it skips.
   */
  #batches(slots: number, group: number, correlation: number): Batch[] {
    const { queued, running, jobs: allJobs, rateLimit } = this.work;
    const { jobs: perPeriod = Infinity, seconds: period = 0, blockedSeconds = 0 } = rateLimit ?? {};
    const batches: Batch[] = [];
    let place = 0;
    let skipped = { jobs: 0, seconds: 0 };
    queued.forEach(({ prediction, count: total }, entry) => {
      const curve = this.#curves.get(prediction)!;
      for (let left = total; left > 0;) {
        const count = Math.max(1, Math.floor(left / (2 * slots * group)));
        const jobs = Math.min(left, count * group);
        const { ratio, doubt } = driftOf(prediction, place, jobs, correlation);
        const isWaitedFor = allJobs - running.length - place > slots * group;
        const scale = ratio * Math.exp(-(doubt ** 2) / 2) * (isWaitedFor ? curve.toMean : 1);
        let holds = 1;
        if (jobs < group) {
          skipped = { jobs: skipped.jobs + jobs, seconds: skipped.seconds + jobs * curve.mean };
          holds = skipped.jobs < group ? 0 : skipped.seconds / (group * curve.mean);
          if (holds > 0) skipped = { jobs: 0, seconds: 0 };
        }
        left -= jobs;
        place += jobs;
        const notBefore = blockedSeconds + Math.floor((Math.ceil(place) - 1) / perPeriod) * period;
        batches.push({ curve, count, entry, scale, doubt, copies: Math.min(jobs, group), holds, notBefore });
      }
    });
    return batches;
  }
}

/**
 * How `count` like runs that start after `place` others differ from the next one, for which their prediction was made.
 * Present conditions fade exponentially, so their mean goes back to the usual one, by `ratio`. `doubt`, in log time, is
 * a further swing that they share on a host: it grows to the usual one, less what `correlation` accounts for already.
 */
function driftOf(
  { swings, mean, low, high }: Prediction,
  place: number,
  count: number,
  correlation = 0,
): { ratio: number; doubt: number } {
  if (!swings) return { ratio: 1, doubt: 0 };
  const { runs, spread } = swings;
  const left = (Math.exp(-place / runs) * Math.expm1(-count / runs)) / (count * Math.expm1(-1 / runs));
  const shared = correlation * (Math.log(high / low) / RANGE_SCORES) ** 2;
  return {
    ratio: left + ((1 - left) * swings.mean) / mean,
    doubt: Math.sqrt(Math.max(0, 1 - left ** 2) * Math.max(0, spread ** 2 - shared)),
  };
}

/** How slow each played host is, as a normal score. `share` is the quantile of what they have in common. */
function drawHosts(luck: Random, share: number, hosts: number, realHosts: number): number[] {
  const own = Array.from({ length: hosts }, () => scoreAt(luck.next()));
  // The mean of a sample of hosts strays further than that of all hosts would.
  const excess = mean(own) * (1 - Math.sqrt(hosts / realHosts));
  const common = Math.sqrt(ACROSS_HOSTS) * scoreOf(share);
  return own.map((score) => common + Math.sqrt(1 - ACROSS_HOSTS) * (score - excess));
}

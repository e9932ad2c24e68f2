import { scoreOf } from '../core/distribution.js';
import { Random } from '../core/random.js';
import { clamp, mean } from '../core/statistics.js';
import { isLong, type Work, type WorkerOptions } from './backlog.js';
import { driftOf } from './drift.js';
import { type DurationCurve, meanAround, secondsAt } from '../model/duration-curve.js';
import { Simulator } from './simulator.js';

export interface Fleet extends Required<WorkerOptions> {
  replicas: number;
  /** The seconds until a replica takes jobs. It never falls from one replica to the next. */
  readyIn(replica: number): number;
}

/** Gets the time at which all is done, and for each entry of the queue when it is done and when its last job starts. */
export type PlayListener = (end: number, entryEnds: Float64Array, entryStarts: Float64Array) => void;

/** The part of the correlation that holds across hosts too, since all their jobs rest on the same predictions. */
const ACROSS_HOSTS = 0.4;
/** A long backlog averages its jobs out, and needs fewer plays. */
const BATCHES_PER_CALL = 20_000;
const FEWEST_PLAYS = 50;
const MOST_PLAYS = 400;
/** A long backlog is played on a sample of this many slots, so that its cost does not grow with the fleet. */
const SAMPLED_SLOTS = 12;
const NORMAL_COUNT = 1024;
let normals: number[] | undefined;

/**
 * Plays the backlog through many times, each job going to the first free slot, with run times joined by a
 * Gaussian copula. It is seeded, so equal input gives equal answers.
 */
export function playBacklog(work: Work, fleet: Fleet, onPlay: PlayListener): void {
  const { running } = work;
  const { concurrency, correlation } = fleet;
  const long = isLong(work);
  const realSlots = Math.min(fleet.replicas * concurrency, work.jobs, work.maxRunning);
  const slots = long ? Math.min(realSlots, SAMPLED_SLOTS) : realSlots;
  const group = realSlots / slots || 1;
  const slotsPerHost = concurrency * fleet.replicasPerHost;
  const batches = batchesOf(work, slots, group, correlation);
  const affordable = Math.round(BATCHES_PER_CALL / (batches.length + running.length));
  const plays = long ? FEWEST_PLAYS : clamp(affordable, FEWEST_PLAYS, MOST_PLAYS);
  const hostShare = Math.sqrt(correlation);
  const ownShare = Math.sqrt(1 - correlation);
  const scores = (normals ??= Array.from({ length: NORMAL_COUNT }, (_, index) =>
    scoreOf((index + 0.5) / NORMAL_COUNT),
  ));

  const readyAt = readyTimes(fleet, slots, group, running.length);
  const hosts = Math.ceil(Math.max(realSlots, running.length) / slotsPerHost);
  const hostScores = new Float64Array(long ? Math.min(hosts, SAMPLED_SLOTS) : hosts);
  const hostsPerSlot = (group / slotsPerHost) * (hostScores.length / hosts);
  const hostOf = (slot: number): number =>
    Math.floor(long ? (slot + 0.5) * hostsPerSlot : slot / slotsPerHost);
  const slotHosts = readyAt.map((_, slot) => hostOf(slot));
  const runningEnds = new Float64Array(running.length);
  const entryEnds = new Float64Array(work.queued.length);
  const entryStarts = new Float64Array(work.queued.length);
  // Each slot is played as a host of its own, which a task after the batches holds until it is first free.
  const simulator = new Simulator(
    {
      count: batches.length + slots,
      waiting: batches.map((_, index) => index),
      running: readyAt.map((_, slot) => [batches.length + slot, slot]),
    },
    readyAt.map(() => ({ slots: 1 })),
  );
  for (let play = 0; play < plays; play++) {
    // Separate streams give a job the same luck whatever the number of replicas, so that fleets compare fairly.
    const hostLuck = new Random(2 * play);
    const jobLuck = new Random(2 * play + 1);
    const common = Math.sqrt(ACROSS_HOSTS) * scoreOf((play + 0.5) / plays);
    for (let host = 0; host < hostScores.length; host++)
      hostScores[host] = scores[hostLuck.below(NORMAL_COUNT)]!;
    // The mean of a sample of hosts strays further than that of all hosts would.
    const excess = long ? mean(hostScores) * (1 - Math.sqrt(hostScores.length / hosts)) : 0;
    for (let host = 0; host < hostScores.length; host++)
      hostScores[host] = common + Math.sqrt(1 - ACROSS_HOSTS) * (hostScores[host]! - excess);

    let end = 0;
    for (let job = 0; job < running.length; job++) {
      const curve = running[job]!;
      const hostScore = hostScores[Math.min(hostOf(job / group), hostScores.length - 1)]!;
      const score = hostShare * hostScore + ownShare * scores[jobLuck.below(NORMAL_COUNT)]!;
      end = Math.max(end, (runningEnds[job] = curve.toMean * secondsAt(curve, score)));
    }
    entryEnds.fill(0);
    simulator.play((task, slot, now) => {
      if (task >= batches.length) {
        // Running jobs beyond the slots finish where they are, and nothing follows them.
        const job = Math.floor((slot + 0.5) * group);
        return job < running.length ? runningEnds[job]! : readyAt[slot]!;
      }
      const { curve, count, entry, scale, doubt, copies, holds, notBefore } = batches[task]!;
      const hostScore = hostScores[slotHosts[slot]!]!;
      const centre = hostShare * hostScore;
      const pace = doubt > 0 ? scale * Math.exp(doubt * hostScore) : scale;
      const luck = jobLuck.next();
      const one = secondsAt(curve, centre + ownShare * scores[Math.floor(luck * NORMAL_COUNT)]!);
      const typical = count > 1 ? meanAround(curve, centre, ownShare) : one;
      const seconds = count * typical + Math.sqrt(count) * (one - typical);
      const { dueSeconds = 0 } = work.queued[entry]!;
      const start = Math.max(now, dueSeconds, notBefore - (count - 1) * pace * Math.max(0, seconds / count));
      let done = start + pace * seconds;
      // The slowest of several jobs is at the highest of as many uniform draws.
      if (copies > 1 && count === 1) {
        const slowest = scores[Math.min(NORMAL_COUNT - 1, Math.floor(luck ** (1 / copies) * NORMAL_COUNT))]!;
        done = start + pace * secondsAt(curve, centre + ownShare * slowest);
      }
      entryStarts[entry] = start;
      if (done > entryEnds[entry]!) entryEnds[entry] = done;
      return start - now + holds * pace * seconds;
    });
    onPlay(
      entryEnds.reduce((last, each) => Math.max(last, each), end),
      entryEnds,
      entryStarts,
    );
  }
}

/** Samples of a group's real slots, which is enough to place the step between those that are ready and the rest. */
const READY_SAMPLES = 16;

/** When each played slot can take a job, if it is not running one: the mean over the real slots that it stands for. */
function readyTimes(fleet: Fleet, slots: number, group: number, running: number): number[] {
  const samples = group > 1 ? READY_SAMPLES : 1;
  return Array.from({ length: slots }, (_, slot) => {
    let total = 0;
    for (let sample = 0.5; sample < samples; sample++) {
      const real = Math.floor((slot + sample / samples) * group);
      if (real >= running) total += fleet.readyIn(Math.floor(real / fleet.concurrency));
    }
    return total / samples;
  });
}

/** Jobs that one slot takes in one go, so that the cost of playing grows with the logarithm of a count. */
interface Batch {
  curve: DurationCurve;
  count: number;
  /** The index of its entry in the queue. */
  entry: number;
  /** Jobs that others wait for add up, so they are held to their means. The last ones keep their quantiles. */
  scale: number;
  /** See `Drift`. */
  doubt: number;
  /** How many jobs that run side by side each of its jobs stands for. */
  copies: number;
  /** The share of its time for which it holds its slot: 1, unless only a sample of the slots is played. */
  holds: number;
  /** The earliest that a rate limit lets its last job start. */
  notBefore: number;
}

/**
 * Batches shrink towards the end of each entry (guided self-scheduling), so that slots finish level. Each of the
 * `slots` stands for `group` real ones, and so takes one job in `group`, with the mean work of those that it skips.
 */
function batchesOf(work: Work, slots: number, group: number, correlation: number): Batch[] {
  const { queued, rateLimit } = work;
  const batches: Batch[] = [];
  const waiting = work.jobs - work.running.length;
  let place = 0;
  let [skipped, skippedSeconds] = [0, 0];
  queued.forEach(({ prediction, curve, count: total }, entry) => {
    for (let left = total; left > 0;) {
      const count = Math.max(1, Math.floor(left / (2 * slots * group)));
      const jobs = Math.min(left, count * group);
      const { ratio, doubt } = driftOf(prediction, place, jobs, correlation);
      const scale =
        ratio * Math.exp(-(doubt ** 2) / 2) * (waiting - place > slots * group ? curve.toMean : 1);
      let holds = 1;
      if (jobs < group) {
        skipped += jobs;
        skippedSeconds += jobs * curve.mean;
        holds = skipped < group ? 0 : skippedSeconds / (group * curve.mean);
        if (holds > 0) [skipped, skippedSeconds] = [0, 0];
      }
      left -= jobs;
      place += jobs;
      const notBefore = rateLimit ? allowedAt(rateLimit, Math.ceil(place) - 1) : 0;
      batches.push({ curve, count, entry, scale, doubt, copies: Math.min(jobs, group), holds, notBefore });
    }
  });
  return batches;
}

/** When the job that has `ahead` others before it may start. */
function allowedAt(
  { jobs, seconds, blockedSeconds = 0 }: NonNullable<Work['rateLimit']>,
  ahead: number,
): number {
  return blockedSeconds + Math.floor(ahead / jobs) * seconds;
}

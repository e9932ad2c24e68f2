import { Random } from '../core/random.js';
import { clamp } from '../core/statistics.js';
import type { Work, WorkerOptions } from './backlog.js';
import { driftOf } from './drift.js';
import { type DurationCurve, meanAround, scoreOf, secondsAt } from './duration-curve.js';
import { Heap } from './heap.js';

export interface Fleet extends Required<WorkerOptions> {
  replicas: number;
  /** Those beyond this number take `startupSeconds` to start. */
  readyReplicas: number;
  startupSeconds: number;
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
}

/** The part of the correlation that holds across hosts too, since all their jobs rest on the same predictions. */
const ACROSS_HOSTS = 0.4;
/** A long backlog averages its jobs out, and needs fewer plays. */
const BATCHES_PER_CALL = 20_000;
const FEWEST_PLAYS = 50;
const MOST_PLAYS = 400;
const NORMAL_COUNT = 1024;
let normals: number[] | undefined;

/**
 * Plays the backlog through many times, each job going to the first free slot, with run times joined by a
 * Gaussian copula. It is seeded, so equal input gives equal answers. `onPlay` gets the time at which all is
 * done, and the time at which each entry of the queue is.
 */
export function playBacklog(
  work: Work,
  fleet: Fleet,
  onPlay: (end: number, entryEnds: Float64Array) => void,
): void {
  const { running } = work;
  const { concurrency, correlation } = fleet;
  const slots = Math.min(fleet.replicas * concurrency, work.jobs);
  const slotsPerHost = concurrency * fleet.replicasPerHost;
  const batches = batchesOf(work, slots, correlation);
  const plays = clamp(
    Math.round(BATCHES_PER_CALL / (batches.length + running.length)),
    FEWEST_PLAYS,
    MOST_PLAYS,
  );
  const hostShare = Math.sqrt(correlation);
  const ownShare = Math.sqrt(1 - correlation);
  const scores = (normals ??= Array.from({ length: NORMAL_COUNT }, (_, index) =>
    scoreOf((index + 0.5) / NORMAL_COUNT),
  ));
  const draw = (random: Random): number => scores[random.below(NORMAL_COUNT)]!;

  const freeAt = new Float64Array(slots);
  const hostScores = new Float64Array(Math.ceil(Math.max(slots, running.length) / slotsPerHost));
  const entryEnds = new Float64Array(work.queued.length);
  const heap = new Heap(freeAt);
  for (let play = 0; play < plays; play++) {
    // Separate streams give a job the same luck whatever the number of replicas, so that fleets compare fairly.
    const hostLuck = new Random(2 * play);
    const jobLuck = new Random(2 * play + 1);
    const common = Math.sqrt(ACROSS_HOSTS) * scoreOf((play + 0.5) / plays);
    for (let host = 0; host < hostScores.length; host++) {
      hostScores[host] = common + Math.sqrt(1 - ACROSS_HOSTS) * draw(hostLuck);
    }

    let end = 0;
    heap.clear();
    for (let slot = 0; slot < Math.max(slots, running.length); slot++) {
      const curve = running[slot];
      let seconds = slot < fleet.readyReplicas * concurrency ? 0 : fleet.startupSeconds;
      if (curve) {
        const score = hostShare * hostScores[Math.floor(slot / slotsPerHost)]! + ownShare * draw(jobLuck);
        seconds = curve.toMean * secondsAt(curve, score);
        end = Math.max(end, seconds);
      }
      // Running jobs beyond the slots finish where they are, and nothing follows them.
      if (slot >= slots) continue;
      freeAt[slot] = seconds;
      heap.push(slot);
    }

    entryEnds.fill(0);
    for (const { curve, count, entry, scale, doubt } of batches) {
      const slot = heap.top!;
      const hostScore = hostScores[Math.floor(slot / slotsPerHost)]!;
      const centre = hostShare * hostScore;
      let seconds = secondsAt(curve, centre + ownShare * draw(jobLuck));
      if (count > 1) {
        const mean = meanAround(curve, centre, ownShare);
        seconds = count * mean + Math.sqrt(count) * (seconds - mean);
      }
      const done = (freeAt[slot]! += scale * seconds * Math.exp(doubt * hostScore));
      heap.sinkTop();
      if (done > entryEnds[entry]!) entryEnds[entry] = done;
      if (done > end) end = done;
    }
    onPlay(end, entryEnds);
  }
}

/** Batches shrink towards the end of each entry (guided self-scheduling), so that slots finish level. */
function batchesOf({ queued, jobs, running }: Work, slots: number, correlation: number): Batch[] {
  const batches: Batch[] = [];
  let waiting = jobs - running.length;
  queued.forEach(({ prediction, curve, count: total }, entry) => {
    for (let left = total; left > 0;) {
      const count = Math.max(1, Math.floor(left / (2 * slots)));
      const { ratio, doubt } = driftOf(prediction, jobs - running.length - waiting, count, correlation);
      const scale = ratio * Math.exp(-(doubt ** 2) / 2) * (waiting > slots ? curve.toMean : 1);
      batches.push({ curve, count, entry, scale, doubt });
      left -= count;
      waiting -= count;
    }
  });
  return batches;
}

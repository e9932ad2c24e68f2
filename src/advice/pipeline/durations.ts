import { probabilityOf, scoreOf } from '../../core/distribution.js';
import { Random } from '../../core/random.js';
import { scoreAt, secondsAt, secondsBeyond } from '../../model/duration-curve.js';
import type { JobModel } from '../../model/pipeline/job-model.js';
import { correlationOf, evidenceOf, scoresGiven } from '../../model/pipeline/shared-errors.js';

/** One job's model, with its steps' places in the pipeline. */
export interface PlacedModel {
  model: JobModel;
  indexes: number[];
}

/** What is known of a step's progress. */
export interface Progress {
  done: boolean;
  /** Absent unless it is running. */
  elapsedSeconds?: number;
  limitSeconds: number;
}

/** Looking a normal score up is several times quicker than drawing one. */
const NORMAL_SCORES = 1024;
/** Past this score a running step is like no run before it. */
const FURTHEST_SCORE = 3;
/** Such a step is taken to be overrun by at least this share of its time. */
const LEAST_OVERRUN = 0.1;

/** Draws the time that every step still needs, `count` times over. The array that it yields is used again. */
export function* drawDurations(
  jobs: PlacedModel[],
  progress: Progress[],
  count: number,
): Generator<Float64Array> {
  const random = new Random(1);
  const normals = evenScores(NORMAL_SCORES);
  const evidence = jobs.map(({ model, indexes }) => {
    const running = indexes.flatMap((index, step) => {
      const { elapsedSeconds } = progress[index]!;
      return elapsedSeconds ? { step, seconds: elapsedSeconds } : [];
    });
    const likelihood = model.likelihood(running);
    return likelihood && evidenceOf(likelihood);
  });
  const { shared, jobs: scores } = scoresGiven(evidence, correlationOf(jobs.map(({ model }) => model)));
  // A Latin hypercube: every score goes through the same evenly spread values, each in an order of its own.
  const even = evenScores(count);
  const ownScores = jobs.map(() => random.shuffle(even.slice()));
  const seconds = new Float64Array(progress.length);

  for (let draw = 0; draw < count; draw++) {
    const common = shared.mean + shared.deviation * even[draw]!;
    jobs.forEach(({ model: { level, loading, steps }, indexes }, job) => {
      const { offset, slope, deviation } = scores[job]!;
      const score = offset + slope * common + deviation * ownScores[job]![draw]!;
      const factor = level ? secondsBeyond(level, score) : 1;
      const spread = Math.sqrt(1 - loading ** 2);
      for (let step = 0; step < indexes.length; step++) {
        const { done, elapsedSeconds = 0, limitSeconds } = progress[indexes[step]!]!;
        if (done) continue;
        const { scale, curve } = steps[step]!;
        let own = loading * score + spread * normals[random.below(NORMAL_SCORES)]!;
        let least = 0;
        if (elapsedSeconds > 0) {
          // The same rank among the durations that are longer than the time that has passed.
          const reached = scoreAt(curve, elapsedSeconds / (scale * factor));
          const beyond = Math.max(probabilityOf(-own), 0.5 / count);
          own = -scoreOf(beyond * probabilityOf(-Math.min(reached, FURTHEST_SCORE)));
          // As in `timeLeft`, an overrun goes on by a Pareto law of index 2.
          const overrun = elapsedSeconds - scale * factor * secondsAt(curve, FURTHEST_SCORE);
          if (overrun > 0) least = Math.max(overrun, LEAST_OVERRUN * elapsedSeconds) * (beyond ** -0.5 - 1);
        }
        const total = Math.max(scale * factor * secondsAt(curve, own), elapsedSeconds + least);
        seconds[indexes[step]!] = Math.max(0, Math.min(total, limitSeconds) - elapsedSeconds);
      }
    });
    yield seconds;
  }
}

function evenScores(count: number): Float64Array {
  return Float64Array.from({ length: count }, (_, index) => scoreOf((index + 0.5) / count));
}

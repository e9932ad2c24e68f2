// The jobs of one execution err together: each job's score is a part of one that all share, plus a part of its own.
import { probabilityOf, scoreOf } from '../../core/distribution.js';
import { Random } from '../../core/random.js';
import { dot, sum } from '../../core/statistics.js';
import { scoreAt, secondsAt, secondsBeyond } from '../../model/duration-curve.js';
import type { JobModel, Step } from '../../model/pipeline/job-model.js';
import { overrunLeft } from '../../model/time-left.js';

/** One job's model, with its steps' places in the pipeline. */
export interface PlacedModel {
  model: JobModel;
  indexes: number[];
}

/** Looking a normal score up is several times quicker than drawing one. */
const NORMAL_SCORES = 1024;
/** Past this score a running step is like no run before it. */
const FURTHEST_SCORE = 3;
/** Such a step is taken to be overrun by at least this share of its time. */
const LEAST_OVERRUN = 0.1;
/** The scores at which a likelihood is looked at. */
const GRID_STEP = 0.05;
const GRID = Array.from({ length: 601 }, (_, index) => (index - 300) * GRID_STEP);
/** An observation of a score, with the variance of its error, that says nothing. */
const NO_EVIDENCE = { score: 0, variance: Infinity };

/** Draws the time that every step still needs, `count` times over. The array that it yields is used again. */
export function* drawDurations(
  jobs: PlacedModel[],
  progress: Step[],
  correlation: number,
  count: number,
): Generator<Float64Array> {
  const random = new Random(1);
  const normals = evenScores(NORMAL_SCORES);
  const evidence = jobs.map(({ model }) => (model.likelihood ? evidenceOf(model.likelihood) : NO_EVIDENCE));
  // What the evidence of all jobs says of the shared score.
  const sharedPart = Math.sqrt(correlation);
  const ownVariance = 1 - correlation;
  const precision = 1 + sum(evidence.map(({ variance }) => correlation / (ownVariance + variance)));
  const centre =
    sum(evidence.map(({ score, variance }) => (sharedPart * score) / (ownVariance + variance))) / precision;
  // A Latin hypercube: every score goes through the same evenly spread values, each in an order of its own.
  const even = evenScores(count);
  const ownScores = jobs.map(() => random.shuffle(even.slice()));
  const seconds = new Float64Array(progress.length);

  for (let draw = 0; draw < count; draw++) {
    const shared = centre + even[draw]! / Math.sqrt(precision);
    jobs.forEach(({ model: { level, loading, steps }, indexes }, job) => {
      const seen = evidence[job]!;
      const gain = ownVariance / (ownVariance + seen.variance);
      const expected = gain * seen.score + (1 - gain) * sharedPart * shared;
      const score = expected + Math.sqrt((1 - gain) * ownVariance) * ownScores[job]![draw]!;
      const factor = level ? secondsBeyond(level, score) : 1;
      const spread = Math.sqrt(1 - loading ** 2);
      for (let step = 0; step < indexes.length; step++) {
        const { done, elapsedSeconds, limitSeconds = Infinity } = progress[indexes[step]!]!;
        if (done) continue;
        const { scale, curve } = steps[step]!;
        let own = loading * score + spread * normals[random.below(NORMAL_SCORES)]!;
        let least = 0;
        if (elapsedSeconds > 0) {
          // The same rank among the durations that are longer than the time that has passed.
          const reached = scoreAt(curve, elapsedSeconds / (scale * factor));
          const beyond = Math.max(probabilityOf(-own), 0.5 / count);
          own = -scoreOf(beyond * probabilityOf(-Math.min(reached, FURTHEST_SCORE)));
          const overrun = elapsedSeconds - scale * factor * secondsAt(curve, FURTHEST_SCORE);
          if (overrun > 0) least = overrunLeft(Math.max(overrun, LEAST_OVERRUN * elapsedSeconds), beyond);
        }
        const total = Math.max(scale * factor * secondsAt(curve, own), elapsedSeconds + least);
        seconds[indexes[step]!] = Math.max(0, Math.min(total, limitSeconds) - elapsedSeconds);
      }
    });
    yield seconds;
  }
}

/** The normal observation that moves a standard normal score as this log likelihood does, by matching moments. */
export function evidenceOf(likelihood: (score: number) => number): typeof NO_EVIDENCE {
  const logWeights = GRID.map((score) => likelihood(score) - score ** 2 / 2);
  const best = Math.max(...logWeights);
  const weights = logWeights.map((logWeight) => Math.exp(logWeight - best));
  const centre = dot(weights, GRID) / sum(weights);
  const squares = GRID.map((score) => (score - centre) ** 2);
  const variance = dot(weights, squares) / sum(weights) + GRID_STEP ** 2 / 12;
  return variance < 1 ? { score: centre / (1 - variance), variance: variance / (1 - variance) } : NO_EVIDENCE;
}

function evenScores(count: number): Float64Array {
  return Float64Array.from({ length: count }, (_, index) => scoreOf((index + 0.5) / count));
}

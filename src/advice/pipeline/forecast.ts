import type { Conditions } from '../../core/run.js';
import { groupBy, median, quantileOfSorted } from '../../core/statistics.js';
import { LEVELS } from '../../model/prediction.js';
import { secondsAt } from '../../model/duration-curve.js';
import { drawDurations } from './durations.js';
import { type EndForecast, endForecast } from '../end-forecast.js';
import { type Graph, pathsToEnd } from '../graph.js';
import { correlationOf } from '../../model/pipeline/executions.js';
import { type JobKnowledge, jobModel, type JobModel, unknownModel } from '../../model/pipeline/job-model.js';
import { Simulator } from '../simulator.js';

/** One step of a pipeline: a run of a job. */
export interface PipelineStep extends Pick<Conditions, 'size' | 'labels' | 'signals' | 'limitSeconds'> {
  /** Unique in the pipeline. */
  id: string;
  job: string;
  /** The ids of the steps that have to end first. */
  after?: readonly string[];
  /** When it started, if it has. */
  startedAt?: number;
  /** It has ended. */
  done?: boolean;
}

/** What is expected of one step. Times are seconds from now, and 0 for what has happened. */
export interface StepForecast {
  id: string;
  startSeconds: number;
  endSeconds: number;
  /** The chance that it is on the critical path: the chain of steps, each waiting for the last or its worker, that ends last. */
  critical: number;
}

/** When a pipeline will end, in seconds from now. */
export interface PipelineForecast extends EndForecast {
  /** The ids of the steps that have not started. A free worker should take the first of them that is ready. */
  order: string[];
  /** In the order in which they were given. */
  steps: StepForecast[];
  /** How many unfinished steps have no history. They are guessed from the others, which widens the range. */
  unknownSteps: number;
}

const PLAYS = 200;

/** Plays the pipeline out many times, with durations that err together. Undefined if no job has any history. */
export function forecastPipeline(
  steps: readonly PipelineStep[],
  graph: Graph,
  knowledge: ReadonlyMap<string, JobKnowledge>,
  { workers, now }: { workers: number; now: number },
): PipelineForecast | undefined {
  const progress = steps.map(({ size, labels, signals, limitSeconds, done, startedAt = now }) => {
    const elapsedSeconds = done ? 0 : Math.max(0, now - startedAt) / 1000;
    return { size, labels, signals, limitSeconds, done, elapsedSeconds };
  });
  const byJob = groupBy(steps.keys(), (index) => steps[index]!.job);
  const modelled = [...byJob].map(([job, indexes]) => {
    const own = indexes.map((index) => progress[index]!);
    return { indexes, own, model: jobModel(knowledge.get(job)!, own) };
  });
  const known = modelled.flatMap(({ model }) => (model ? meanSeconds(model) : []));
  const unknownSteps = modelled
    .flatMap(({ own, model }) => (model ? [] : own))
    .filter(({ done }) => !done).length;
  if (known.length === 0 && unknownSteps > 0) return undefined;
  const typical = known.length > 0 ? median(known) : 1;
  const jobs = modelled.map(({ indexes, own, model = unknownModel(typical, own) }) => ({ indexes, model }));

  const expected = new Float64Array(steps.length);
  for (const { model, indexes } of jobs)
    meanSeconds(model).forEach((seconds, step) => (expected[indexes[step]!] = seconds));
  const ranks = pathsToEnd(graph, expected);
  const order = graph.sorted
    .filter((index) => !steps[index]!.done && steps[index]!.startedAt === undefined)
    .sort((one, other) => ranks[other]! - ranks[one]!);

  const running = steps.flatMap(({ done, startedAt }, index) =>
    done || startedAt === undefined ? [] : [[index, 0] as const],
  );
  const tasks = { count: steps.length, waiting: order, running, next: graph.next };
  const player = new Simulator(tasks, [{ slots: workers }]);
  const perStep = (): Float64Array => new Float64Array(steps.length);
  const [starts, ends, critical] = [perStep(), perStep(), perStep()];
  const correlation = correlationOf([...knowledge.values()].map(({ past }) => past));
  const totals: number[] = [];
  for (const seconds of drawDurations(jobs, progress, correlation, PLAYS)) {
    totals.push(player.play((step) => seconds[step]!));
    player.countCritical(critical);
    for (let index = 0; index < steps.length; index++) {
      starts[index]! += player.starts[index]!;
      ends[index]! += player.ends[index]!;
    }
  }
  const sorted = Float64Array.from(totals).sort();
  return {
    ...endForecast(LEVELS.map((q) => quantileOfSorted(sorted, q))),
    order: order.map((index) => steps[index]!.id),
    steps: steps.map(({ id }, index) => ({
      id,
      startSeconds: starts[index]! / PLAYS,
      endSeconds: ends[index]! / PLAYS,
      critical: critical[index]! / PLAYS,
    })),
    unknownSteps,
  };
}

/** Of each step, at the job's median level. */
function meanSeconds({ level, steps }: JobModel): number[] {
  return steps.map(({ scale, curve }) => scale * curve.mean * (level ? secondsAt(level, 0) : 1));
}

import type { Execution } from '../model/pipeline/executions.js';
import { forecastPipeline, type PipelineForecast, type PipelineStep } from '../advice/pipeline/forecast.js';
import { graphOf } from '../advice/graph.js';
import type { JobKnowledge } from '../model/pipeline/job-model.js';
import { checkFlag, checkList, checkName, checkSignal, checkTime } from '../core/checks.js';
import { ForerunError } from '../core/errors.js';
import { orDefault, readOptions, userRecord } from '../core/options.js';
import { CONDITION_FIELDS } from '../core/run.js';
import { integer, list, optional, orInfinity } from '../core/shapes.js';
import type { WaitOptions } from '../store/types.js';
import type { Launcher } from './launcher.js';

/** Options of {@link Forerun.predictPipeline}. */
export interface PipelineOptions extends WaitOptions {
  /** How many steps can run at once. By default there is no limit. */
  workers?: number;
  /**
   * The `execution` that its finished steps were stored with, so that they tell about the rest. By default it is
   * the latest that fits the steps that are done.
   */
  execution?: string;
}

const MOST_STEPS = 100_000;
const { size, labels, signals, limitSeconds } = CONDITION_FIELDS;
const checkStep = userRecord<PipelineStep>({
  id: checkName,
  job: checkName,
  after: optional(list(checkName)),
  startedAt: optional(checkTime),
  done: optional(checkFlag),
  ...{ size, labels, signals, limitSeconds },
});

export async function predictPipeline(
  { histories, borrowing, host, now: clock }: Launcher,
  given: readonly PipelineStep[],
  options: PipelineOptions,
): Promise<PipelineForecast | undefined> {
  const { workers, signal } = readOptions('predictPipeline', options, {
    workers: orDefault(orInfinity(integer(1)), Infinity),
    execution: optional(checkName),
    signal: (_, value) => checkSignal(value),
  });
  if (checkList('steps', given).length > MOST_STEPS)
    throw new ForerunError(
      'LIMIT_EXCEEDED',
      `A pipeline has at most ${MOST_STEPS} steps, got ${given.length}`,
    );
  const steps = Array.from(given, (step, index) => checkStep(`steps[${index}]`, step));
  const ids = new Set<string>();
  for (const [index, { id }] of steps.entries())
    if (ids.add(id).size === index)
      throw new ForerunError('INVALID_ARGUMENT', `The pipeline has two steps with the id "${id}"`);
  const graph = graphOf(steps);
  if (graph.fault !== undefined) throw new ForerunError('INVALID_ARGUMENT', graph.fault);

  const now = clock();
  const firstSteps = new Map(steps.toReversed().map((step) => [step.job, step]));
  const jobs = await Promise.all(
    [...firstSteps].map(async ([job, step]) => {
      const state = await histories.current(job, signal);
      const predictor = await borrowing.predictor(job, state, step, signal);
      return { job, predictor, executions: state.executions };
    }),
  );
  const execution = options.execution ?? executionUnderWay(steps, jobs);
  const knowledge = jobs.map(({ job, predictor, executions }): [string, JobKnowledge] => [
    job,
    {
      predict: (conditions) => predictor.predict({ ...conditions, time: now, host, execution }),
      past: executions.filter(({ id }) => id !== execution),
      current: executions.find(({ id }) => id === execution),
    },
  ]);
  return forecastPipeline(steps, graph, new Map(knowledge), { workers, now });
}

/** The latest execution of a job with finished steps, if no job has more runs in it than it has steps done. */
function executionUnderWay(
  steps: PipelineStep[],
  jobs: { job: string; executions: Execution[] }[],
): string | undefined {
  const done = new Map<string, number>();
  for (const step of steps) if (step.done) done.set(step.job, (done.get(step.job) ?? 0) + 1);
  const candidates = new Set(
    jobs.flatMap(({ job, executions }) => (done.has(job) && executions.at(-1)?.id) || []),
  );
  for (const { job, executions } of jobs)
    for (const { id, runs } of executions) if (runs > (done.get(job) ?? 0)) candidates.delete(id);
  return [...candidates][0];
}

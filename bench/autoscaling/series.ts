import { join } from 'node:path';
import { Random } from '../../src/core/random.js';
import { mean } from '../../src/core/statistics.js';
import { RuntimeModel } from '../../src/index.js';
import { readFolder } from '../scheduling/csv.js';
import type { Queue } from './queue.js';
import { type Recording, WARM_UP_RUNS } from './recordings.js';

const JOBS_PER_STEP = 40;
export const PLAYED_STEPS = 480;
/** In steps. */
const MEAN_RUN = 0.25;
const STARTUP = 1;
const TICK = 0.5;

export interface Series {
  name: string;
  stepSeconds: number;
  counts: number[];
}

/** The recorded series, and two made ones: bursts every quarter of an hour, and the same bursts at random. */
export function readSeries(data: string): Series[] {
  const random = new Random(1);
  const made = (name: string, isBurst: (step: number) => boolean): Series => ({
    name,
    stepSeconds: 60,
    counts: Array.from(
      { length: 2 * PLAYED_STEPS },
      (_, step) => (isBurst(step) ? 8 : 1) * (0.8 + 0.4 * random.next()),
    ),
  });
  return [
    ...readFolder(join(data, 'arrivals')).map(({ name, rows }) => ({
      name,
      stepSeconds: rows[1]!.time! - rows[0]!.time!,
      counts: rows.map(({ count }) => count!),
    })),
    made('cron (made)', (step) => step % 15 === 0),
    made('random bursts (made)', () => random.below(15) === 0),
  ];
}

/**
 * The `PLAYED_STEPS` before `end` as a queue, with the earlier steps as history. Counts are scaled to one mean, jobs
 * fall at random within their step, and the recording's runs are scaled to the step and repeated in their order.
 */
export async function queueOfSeries(
  { stepSeconds, counts: recorded }: Series,
  end: number,
  recording: Recording,
  deadlineSteps: number,
): Promise<Queue> {
  const random = new Random(end);
  const firstStep = end - PLAYED_STEPS;
  const scale = JOBS_PER_STEP / mean(recorded.slice(firstStep, end));
  const counts = recorded.slice(0, end).map((count) => Math.floor(scale * count + random.next()));
  const meanSeconds = MEAN_RUN * stepSeconds;
  const stretch = meanSeconds / mean(recording.all.map(({ seconds }) => seconds));
  const runs = recording.all.map(({ seconds }) => ({ seconds: stretch * seconds }));
  const model = new RuntimeModel();
  for (const run of runs.slice(-WARM_UP_RUNS)) await model.learn(run);
  const times = counts
    .slice(firstStep)
    // No pool is ready for the first jobs, so the queue opens once one could be.
    .flatMap((count, step) =>
      Array.from({ length: step < 2 ? 0 : count }, () => (step + random.next()) * stepSeconds),
    )
    .sort((one, other) => one - other);
  return {
    kinds: [{ runs, warmed: model.toJSON() }],
    arrivals: times.map((time, job) => ({ time, kind: 0, run: job % runs.length })),
    meanSeconds,
    tickSeconds: TICK * stepSeconds,
    startupSeconds: STARTUP * stepSeconds,
    deadlineSeconds: deadlineSteps * stepSeconds,
    learnEvery: 7,
    series: { stepSeconds, counts, firstStep },
  };
}

import { join } from 'node:path';
import { Random } from '../../src/core/random.js';
import { mean } from '../../src/core/statistics.js';
import { advisorPolicy, type QueueHistory } from '../../src/evaluate/scaling/policies.js';
import type { Policy, PoolSettings } from '../../src/evaluate/scaling/pool.js';
import { ArrivalModel } from '../../src/index.js';
import { readFolder } from '../scheduling/csv.js';
import type { Recording } from './recordings.js';

const JOBS_PER_STEP = 40;
const PLAYED_STEPS = 480;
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

/** A series as a queue. Time 0 is the start of step `firstStep`. */
export interface Queue extends Series {
  history: QueueHistory;
  pool: PoolSettings;
  firstStep: number;
  meanSeconds: number;
}

/**
 * The last `PLAYED_STEPS` as a queue, with the earlier steps as history. Counts are scaled to one mean, jobs fall at
 * random within their step, and the recording's runs are scaled to the step and repeated in their order.
 */
export function queueOfSeries(series: Series, recording: Recording, deadlineSteps: number): Queue {
  const { stepSeconds, counts: recorded } = series;
  const random = new Random(recorded.length);
  const firstStep = recorded.length - PLAYED_STEPS;
  const scale = JOBS_PER_STEP / mean(recorded.slice(firstStep));
  const counts = recorded.map((count) => Math.floor(scale * count + random.next()));
  const meanSeconds = MEAN_RUN * stepSeconds;
  const stretch = meanSeconds / mean(recording.map(({ seconds }) => seconds));
  const times = counts
    .slice(firstStep)
    // No pool is ready for the first jobs, so the queue opens once one could be.
    .flatMap((count, step) =>
      Array.from({ length: step < 2 ? 0 : count }, () => (step + random.next()) * stepSeconds),
    );
  const runs = times.map((_, job) => ({ seconds: stretch * recording[job % recording.length]!.seconds }));
  const history = {
    runs,
    arrivals: Float64Array.from(times).sort(),
    seconds: Float64Array.from(runs, ({ seconds }) => seconds),
    deadlines: new Float64Array(runs.length).fill(deadlineSteps * stepSeconds),
  };
  // With no time to drain, every policy stops idle replicas alone.
  const pool = {
    concurrency: 1,
    startupSeconds: STARTUP * stepSeconds,
    drainSeconds: 0,
    intervalSeconds: TICK * stepSeconds,
    spares: true,
  };
  return { ...series, counts, history, pool, firstStep, meanSeconds };
}

/** The advisor, with the whole series so far to forecast from. */
export function byAdvice(
  { history, pool, stepSeconds, counts, firstStep }: Queue,
  confidence: number,
): Policy {
  const model = new ArrivalModel({ stepSeconds });
  let learnt = 0;
  const arrivals = {
    stepSeconds,
    observedSeconds: firstStep * stepSeconds,
    predict: model.predict.bind(model),
    learn({ time }: { time: number }): void {
      for (; 1000 * stepSeconds * (learnt - firstStep) <= time; learnt++)
        model.learn({ time: 1000 * stepSeconds * (learnt - firstStep), count: counts[learnt] ?? 0 });
    },
  };
  const { startupSeconds, drainSeconds } = pool;
  return advisorPolicy(history, { confidence, startupSeconds, drainSeconds }, { spares: true, arrivals });
}

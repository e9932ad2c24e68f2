import { HostReview, type HostStanding, RECALLED_RUNS } from '../advice/dispatch/host-review.js';
import { invalid } from '../core/checks.js';
import type { Conditions } from '../core/run.js';
import type { Prediction } from '../model/prediction.js';
import type { WaitOptions } from '../store/types.js';
import { checkQuestion, givenConditions, withReading } from './conditions.js';
import type { Launcher } from './launcher.js';
import type { RunningRun } from './running.js';
import type { JobOptions } from './types.js';

/** One host's entry from {@link Forerun.predictByHost}. */
export interface HostPrediction extends HostStanding {
  host: string;
  prediction: Prediction;
  /** When the reading behind it was taken. Absent when it rests on history alone. */
  probedAt?: number;
}

/** A prediction under each host's own reading, the least mean time first and failing hosts last. */
export async function predictByHost(
  launcher: Launcher,
  listRunning: (options: WaitOptions) => Promise<RunningRun[]>,
  job: string,
  options: Omit<JobOptions, 'probe'> & { hosts?: readonly string[] },
): Promise<HostPrediction[]> {
  const { histories, borrowing, link, readings, freshMs } = launcher;
  const given = givenConditions(job, checkQuestion('predictByHost', options, ['hosts']), launcher);
  const { hosts, signal } = options;
  if (hosts !== undefined && !Array.isArray(hosts)) throw invalid('hosts', 'an array of names', hosts);
  const now = launcher.now();
  const state = await histories.current(job, signal);
  const store = await link.open();
  const fresh = await readings.find(now - freshMs, undefined, signal);
  const byHost = new Map(fresh.map((reading) => [reading.host, reading]));
  const runs = await store.read(job, { limit: RECALLED_RUNS, all: true, signal });
  const running = (await listRunning({ signal })).filter(({ lost }) => !lost);
  const predictor = await borrowing.predictor(job, state, given, signal);
  const usual = ({ size, labels }: Conditions = given): Prediction | undefined =>
    predictor.predict({ ...given, host: undefined, size, labels });
  const review = new HostReview({ job, now, runs, running, usual });

  const entries: HostPrediction[] = [];
  for (const host of new Set<string>(hosts ?? byHost.keys())) {
    const reading = byHost.get(host);
    const conditions = withReading({ ...given, host }, reading);
    const prediction = (await borrowing.predictor(job, state, conditions, signal)).predict(conditions);
    if (!prediction) continue;
    const standing = review.standingOf(host, prediction, reading);
    entries.push({ host, prediction, ...(reading && { probedAt: reading.time }), ...standing });
  }
  const isFailing = ({ failing = false }: HostPrediction): number => Number(failing);
  return entries.sort((a, b) => isFailing(a) - isFailing(b) || a.prediction.mean - b.prediction.mean);
}

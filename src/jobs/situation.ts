import { invalid } from '../core/checks.js';
import type { Situation } from './history/first-runs/predictor.js';
import { TALLY } from './history/parts.js';
import { checkQuestion, givenConditions, withReading } from './conditions.js';
import type { Launcher } from './launcher.js';
import type { HostPrediction, JobOptions, PredictOptions } from './types.js';

export async function situationOf(
  launcher: Launcher,
  job: string,
  options: PredictOptions,
): Promise<Situation> {
  const { histories, borrowing, link, readings, host: ownHost, now, freshMs } = launcher;
  const given = givenConditions(job, options, launcher);
  const { probe, signal } = options;
  if (probe === true && given.host !== ownHost)
    throw invalid('host', `this machine (${ownHost}) when probe is true`, given.host);
  const state = await histories.current(job, signal);
  const predictor = await borrowing.predictor(job, state, given, signal);
  if (state.get(TALLY).runs === 0 || (probe !== true && probe !== undefined))
    return { state, predictor, conditions: given };
  const [reading] = probe
    ? [await readings.tryMeasure(job, signal)]
    : await readings.find(await link.open(), now() - freshMs, given.host, signal);
  return { state, predictor, conditions: withReading(given, reading) };
}

/** A prediction under each host's own reading, the least mean time first. */
export async function predictByHost(
  launcher: Launcher,
  job: string,
  options: Omit<JobOptions, 'probe'> & { hosts?: readonly string[] },
): Promise<HostPrediction[]> {
  const { histories, borrowing, link, readings, now, freshMs } = launcher;
  const given = givenConditions(job, checkQuestion('predictByHost', options, ['hosts']), launcher);
  const { hosts, signal } = options;
  if (hosts !== undefined && !Array.isArray(hosts)) throw invalid('hosts', 'an array of names', hosts);
  const state = await histories.current(job, signal);
  const fresh = await readings.find(await link.open(), now() - freshMs, undefined, signal);
  const byHost = new Map(fresh.map((reading) => [reading.host, reading]));
  const entries: HostPrediction[] = [];
  for (const host of new Set<string>(hosts ?? byHost.keys())) {
    const reading = byHost.get(host);
    const conditions = withReading({ ...given, host }, reading);
    const prediction = (await borrowing.predictor(job, state, conditions, signal)).predict(conditions);
    if (prediction) entries.push({ host, prediction, ...(reading && { probedAt: reading.time }) });
  }
  return entries.sort((a, b) => a.prediction.mean - b.prediction.mean);
}

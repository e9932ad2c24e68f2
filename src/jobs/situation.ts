import { invalid } from '../core/checks.js';
import type { Situation } from './history/first-runs/predictor.js';
import { givenConditions, withReading } from './conditions.js';
import type { Launcher } from './launcher.js';
import type { PredictOptions } from './types.js';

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
  if (state.tally.runs === 0 || (probe !== true && probe !== undefined))
    return { state, predictor, conditions: given };
  const [reading] = probe
    ? [await readings.tryMeasure(job, signal)]
    : await readings.find(await link.open(), now() - freshMs, given.host, signal);
  return { state, predictor, conditions: withReading(given, reading) };
}

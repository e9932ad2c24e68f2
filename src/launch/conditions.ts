import { checkName, checkObject } from '../check.js';
import { checkConditions, type Conditions } from '../run.js';
import { probeTimes } from '../store/rows.js';
import type { PredictOptions } from './types.js';

/** What the caller said about a run, checked. */
export function givenConditions(
  job: string,
  options: PredictOptions,
  ownHost: string,
): Conditions & { host: string } {
  checkName('job', job);
  const { host = ownHost, size, signals, probe, signal } = checkObject('options', options);
  const reading = typeof probe === 'boolean' ? undefined : probe;
  checkConditions({ host, size, signals, probe: reading });
  checkConditions({ signals: reading?.signals });
  signal?.throwIfAborted();
  const given = { time: Date.now(), host, size, signals: signals && { ...signals } };
  return withReading(given, reading && { probe: probeTimes(reading), signals: reading.signals });
}

/** The caller's own signals win over the reading's. */
export function withReading<T extends Conditions>(
  conditions: T,
  reading?: Pick<Conditions, 'probe' | 'signals'>,
): T {
  if (!reading) return conditions;
  const signals = (reading.signals ?? conditions.signals) && { ...reading.signals, ...conditions.signals };
  return { ...conditions, probe: reading.probe, signals };
}

import { checkName, checkObject, checkSignal } from '../core/checks.js';
import { checkConditions, type Conditions } from '../core/run.js';
import type { PredictOptions } from './types.js';

/** What the caller said about a run, checked. */
export function givenConditions(
  job: string,
  options: PredictOptions,
  { host: ownHost, now }: { host: string; now: () => number },
): Conditions & { host: string } {
  checkName('job', job);
  const { host = ownHost, time = now(), probe, signal } = checkObject('options', options);
  const reading = typeof probe === 'boolean' ? undefined : probe;
  const given = { ...checkConditions({ ...options, time, host, probe: undefined }), host };
  const load =
    reading === undefined ? undefined : checkConditions({ probe: reading, signals: reading?.signals });
  checkSignal(signal)?.throwIfAborted();
  return withReading(given, load);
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

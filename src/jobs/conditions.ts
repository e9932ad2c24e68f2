import { checkName, checkObject, checkSignal } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import {
  checkConditions,
  type Conditions,
  refuseBareReading,
  type Tuple,
  TUPLE_FIELDS,
} from '../core/run.js';
import type { PredictOptions } from './types.js';

const JOB = ['time', 'size', 'labels', 'signals', 'probe', 'limitSeconds', 'execution', 'signal'] as const;
export const START_OPTIONS = [...JOB, 'id', 'queuedSeconds', 'host'] as const;
export const RUN_OPTIONS = [...JOB, 'id', 'queuedSeconds', 'timeoutSeconds'] as const;
/** The fields of a stored run, a ticket or a finished command. Any of these may be passed back as it is. */
export const RUN_FIELDS = [
  ...(Object.keys(TUPLE_FIELDS) as (keyof Tuple)[]),
  ...(['job', 'predicted', 'format', 'version', 'clock', 'stored', 'value'] as const),
  ...(['exitCode', 'signal', 'signalNumber', 'fallback', 'endedHere'] as const),
];
/** A question about a run may be handed the options that the run will be started with, or an earlier run. */
const QUESTION_OPTIONS = [...RUN_OPTIONS, ...RUN_FIELDS, 'cwd', 'env', 'stdio'] as const;

/** Refuses what a question about a run does not know. `others` are the options of this question alone. */
export function checkQuestion<Options extends object>(
  owner: string,
  options: Options,
  others: readonly string[] = [],
): Options {
  refuseBareReading(checkObject('options', options));
  return checkOptions<Options, string>(owner, options, [...QUESTION_OPTIONS, ...others] as never);
}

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

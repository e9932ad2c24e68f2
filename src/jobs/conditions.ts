import { checkName, checkObject, checkSignal, invalid } from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { checkConditions, type Conditions, refuseBareReading, TUPLE_FIELDS } from '../core/run.js';
import type { PredictOptions } from './types.js';

const JOB = ['time', 'size', 'labels', 'signals', 'probe', 'limitSeconds', 'execution', 'signal'] as const;
export const START_OPTIONS = [...JOB, 'id', 'queuedSeconds', 'host'] as const;
export const RUN_OPTIONS = [...JOB, 'id', 'queuedSeconds', 'timeoutSeconds'] as const;
/** The fields of what `run` and `runCommand` give, and then those of a stored run or a ticket too. Any may be passed back. */
const COMMAND_FIELDS = ['exitCode', 'signal', 'signalNumber', 'fallback', 'endedHere'];
const RESULT_FIELDS = ['outcome', 'seconds', 'usage', 'predicted', 'stored', 'value', ...COMMAND_FIELDS];
export const RUN_FIELDS = [
  ...new Set([...Object.keys(TUPLE_FIELDS), ...RESULT_FIELDS, 'job', 'format', 'version', 'clock']),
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

/** Refuses what would go unread in the end of a run. A failure that only its exit code tells would be stored as a success. */
export function checkEnding<Ending extends object>(
  owner: string,
  ending: Ending,
  known = RESULT_FIELDS,
): Ending {
  const { outcome, exitCode, signal } = checkOptions(owner, ending as Record<string, unknown>, known);
  if (outcome === undefined && (exitCode || typeof signal === 'string'))
    throw invalid('outcome', "given beside an exit code or a signal, as 'failed' or 'killed'", outcome);
  return ending;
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

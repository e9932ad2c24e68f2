import {
  ADVISOR_OPTIONS,
  type ReplicaAdvice,
  type ReplicaAdvisorOptions,
} from '../../advice/replicas/replica-advisor.js';
import { turnSecondsFor } from '../../advice/replicas/start-times.js';
import { checkFlag, checkFunction, checkPositive, checkSignal, ifGiven } from '../../core/checks.js';
import { checkOptions } from '../../core/options.js';
import { checkStep } from '../../forecast/arrivals/arrival-model.js';
import { READ_OPTIONS, type ReadQueueOptions } from './queue-reader.js';
import type { SourceJob } from './source.js';

/** Settings of {@link autoscale}. */
export interface AutoscaleOptions<Job = SourceJob>
  extends ReadQueueOptions<Job>, Omit<ReplicaAdvisorOptions, 'now'> {
  withinSeconds: number | ((job: Job) => number);
  /**
   * Sets the number of replicas, without waiting for them to start, and with `canSpare` stops none of those in `keep`.
   * It is called at first, on each change, after a failure, and while replicas are missing. Leave it out when something
   * else, such as KEDA, acts on the advice.
   */
  scaleTo?: (replicas: number, options: { keep: string[]; signal: AbortSignal }) => unknown;
  /** Learns and advises, but never calls `scaleTo`. */
  dryRun?: boolean;
  /** How many replicas there are, starting ones included. By default the advice is taken to have been followed. */
  replicas?: () => number | Promise<number>;
  /** The time between turns, and the step of the forecast. Default: about a tenth of `withinSeconds`, from 1 to 10. */
  intervalSeconds?: number;
  /** Hears the advice of every turn. */
  onAdvice?: (advice: ReplicaAdvice) => void;
}

const AUTOSCALE_OPTIONS = [
  ...READ_OPTIONS,
  ...ADVISOR_OPTIONS,
  ...(['scaleTo', 'dryRun', 'replicas', 'intervalSeconds', 'onAdvice'] as const),
] as const;

/** Where each job has a deadline of its own, the tightest is not known in advance. */
const MIXED_INTERVAL = 2;

/** Checks the loop's own settings, and gives the time between its turns. */
export function checkAutoscale<Job>(options: AutoscaleOptions<Job>): number {
  const {
    withinSeconds,
    intervalSeconds,
    dryRun = false,
  } = checkOptions('autoscale', options, AUTOSCALE_OPTIONS);
  for (const name of ['scaleTo', 'replicas', 'onAdvice'] as const)
    ifGiven(options[name], (value) => checkFunction(name, value));
  checkFlag('dryRun', dryRun);
  checkSignal(options.signal)?.throwIfAborted();
  const usual =
    typeof withinSeconds === 'function'
      ? MIXED_INTERVAL
      : turnSecondsFor(checkPositive('withinSeconds', withinSeconds));
  return checkStep('intervalSeconds', intervalSeconds ?? usual);
}

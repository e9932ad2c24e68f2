import { checkFinite, checkList, checkName, checkNonNegative, checkObject, ifGiven } from '../core/checks.js';
import { formatDuration, formatPercent } from '../core/format.js';
import { checkOptions } from '../core/options.js';
import { checkPrediction, type Prediction } from '../model/prediction.js';

/** A host that a job could run on. */
export interface HostCandidate {
  host: string;
  /** For the job on this host. */
  prediction: Prediction | undefined;
  /** How long until the host could start it. Default 0. */
  waitSeconds?: number;
}

/** How a job would fare on one host. */
export interface RankedHost {
  host: string;
  /** The wait plus the mean run time. */
  expectedSeconds: number;
  /** The chance of meeting the deadline, if there is one. */
  probability?: number;
}

/** The best host for a job, and why. */
export interface HostChoice extends RankedHost {
  reason: string;
  /** Every host with a prediction, best first. */
  ranking: RankedHost[];
}

/**
 * The host on which a job is expected to end first or, with a deadline in seconds from now, the one most likely
 * to meet it. Chances that round to the same percent count as equal. Undefined when no host has a prediction.
 *
 * It is for one job: it remembers nothing of earlier choices. For a stream of jobs, use `Forerun.dispatcher`.
 */
export function chooseHost(
  candidates: readonly HostCandidate[],
  options: { deadlineSeconds?: number } = {},
): HostChoice | undefined {
  const deadlineSeconds = ifGiven(
    checkOptions('chooseHost', options, ['deadlineSeconds']).deadlineSeconds,
    (value) => checkFinite('deadlineSeconds', value),
  );
  const percent = ({ probability = 0 }: RankedHost): number => Math.round(100 * probability);
  const ranking = checkList('candidates', candidates)
    .flatMap((candidate): RankedHost[] => {
      const host = checkName('host', checkObject('a candidate', candidate).host);
      const waitSeconds = checkNonNegative('waitSeconds', candidate.waitSeconds ?? 0);
      if (candidate.prediction === undefined) return [];
      const prediction = checkPrediction('prediction', candidate.prediction);
      const ranked = { host, expectedSeconds: waitSeconds + prediction.mean };
      if (deadlineSeconds === undefined) return [ranked];
      return [{ ...ranked, probability: prediction.probabilityWithin(deadlineSeconds - waitSeconds) }];
    })
    .sort((one, other) => percent(other) - percent(one) || one.expectedSeconds - other.expectedSeconds);
  const [best, second] = ranking;
  if (!best) return undefined;
  const reason = second ? `${describe(best)}, against ${describe(second)}` : describe(best);
  return { ...best, reason, ranking };
}

function describe({ host, expectedSeconds, probability }: RankedHost): string {
  const chance = probability === undefined ? '' : ` (${formatPercent(probability, 0)} in time)`;
  return `${formatDuration(expectedSeconds)} on ${host}${chance}`;
}

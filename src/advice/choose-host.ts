import { checkFinite, checkFlag, checkList, checkName, checkNonNegative, ifGiven } from '../core/checks.js';
import { formatDuration, formatPercent } from '../core/format.js';
import { checkOptions } from '../core/options.js';
import { fields, optional } from '../core/shapes.js';
import { checkPrediction, type Prediction } from '../model/prediction.js';
import type { HostStanding } from './dispatch/host-review.js';

/** A host that a job could run on. {@link Forerun.predictByHost} gives these. */
export interface HostCandidate extends HostStanding {
  host: string;
  /** For the job on this host. */
  prediction: Prediction | undefined;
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

const checkCandidate = fields<HostCandidate>({
  host: checkName,
  prediction: optional(checkPrediction),
  waitSeconds: optional(checkNonNegative),
  failing: optional(checkFlag),
  hopedSeconds: optional(checkNonNegative),
});

/**
 * The host on which a job is expected to end first or, with a deadline in seconds from now, the one most likely
 * to meet it. Chances that round to the same percent count as equal. As in a dispatcher, a failing host is the last
 * resort, and one that may have recovered has the benefit of the doubt. Undefined when no host has a prediction.
 */
export function chooseHost(
  candidates: readonly HostCandidate[],
  options: { deadlineSeconds?: number } = {},
): HostChoice | undefined {
  checkOptions('chooseHost', options, ['deadlineSeconds']);
  const deadlineSeconds = ifGiven(options.deadlineSeconds, (value) => checkFinite('deadlineSeconds', value));
  const weighed = checkList('candidates', candidates).flatMap((given, index) => {
    const candidate = checkCandidate(`candidates[${index}]`, given);
    const { host, prediction, waitSeconds = 0, failing = false, hopedSeconds } = candidate;
    if (!prediction) return [];
    const ranked: RankedHost = { host, expectedSeconds: waitSeconds + prediction.mean };
    if (deadlineSeconds !== undefined)
      ranked.probability = prediction.probabilityWithin(deadlineSeconds - waitSeconds);
    const percent = Math.round(100 * (ranked.probability ?? 0));
    return { ranked, failing, percent, cost: waitSeconds + (hopedSeconds ?? prediction.mean) };
  });
  weighed.sort(
    (one, other) =>
      Number(one.failing) - Number(other.failing) || other.percent - one.percent || one.cost - other.cost,
  );
  if (!weighed[0]) return undefined;
  const reasons = weighed.slice(0, 2).map(({ ranked, failing, cost }) => {
    const notes = [
      ranked.probability !== undefined && `${formatPercent(ranked.probability, 0)} in time`,
      cost < ranked.expectedSeconds && `${formatDuration(cost)} if it has recovered`,
      failing && 'failing',
    ].filter(Boolean);
    return `${formatDuration(ranked.expectedSeconds)} on ${ranked.host}${notes.length ? ` (${notes.join(', ')})` : ''}`;
  });
  const ranking = weighed.map(({ ranked }) => ranked);
  return { ...weighed[0].ranked, reason: reasons.join(', against '), ranking };
}

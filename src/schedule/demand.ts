// What workloads want, and what is measured of hosts.
import {
  checkFinite,
  checkFlag,
  checkList,
  checkNonNegative,
  checkObject,
  checkOneOf,
  checkPositive,
  checkTime,
  invalid,
} from '../core/checks.js';
import { checkOptions } from '../core/options.js';
import { checkProbeTimes, type ProbeTimes } from '../core/run.js';
import { checkSample, type Resource, RESOURCES, type Sample } from '../core/sample.js';
import { fields, oneOf, optional, record } from '../core/shapes.js';

/** So much of each resource, in the units of a {@link Sample}. An absent resource is left out of decisions. */
export type Amounts = Partial<Record<Resource, number>>;

export type Use = Omit<Sample, 'time'>;

/** The resource that a workload mainly depends on. */
export type Profile = Resource | 'idle';

/** What a workload is expected to want at one moment. */
export interface DemandAhead {
  aheadSeconds: number;
  /** The mean. An absent resource is interpolated from the moments that have it. */
  demand: Amounts;
  /** The standard deviation. */
  spread?: Amounts;
}

/** What a workload wants now and later: what a {@link Monitor} tells the {@link Scheduler}. */
export interface Outlook {
  /** When it was measured, in epoch milliseconds. */
  time: number;
  /** Use plus waiting. */
  demand: Amounts;
  /** Nearest first. Demand is interpolated between these moments and stays level after the last. */
  ahead?: readonly DemandAhead[];
  profile?: Profile;
  /** Resources whose waiting was not measured: on a full host the workload wants more than it shows. */
  floors?: readonly Resource[];
  /**
   * The sample behind it. From this the scheduler infers unregistered load, and judges whether a rise in demand will
   * last. An outlook without it is taken at its word.
   */
  measured?: Omit<Sample, 'time'>;
  /** Whether `ahead` comes from a trained model, which may foresee a rise, and not from an average of the past. */
  trained?: boolean;
}

/** What was measured of a whole host. A sample of `collectHost` is one, and so is a probe's reading. */
export interface HostReport {
  /** When it was measured, in epoch milliseconds. */
  time: number;
  /** Cores in use by everything on the host. */
  cpu?: number;
  /** Bytes per second. */
  io?: number;
  /** Cores that its tasks waited for. */
  waiting?: number;
  /** Cores that the hypervisor gave to others while the host wanted them. */
  steal?: number;
  /** The CPU time is compared with the host's own quicker readings. */
  probe?: ProbeTimes;
  /** A probe's signals, of which `steal` is used. */
  signals?: Record<string, number>;
  /** A forecast of the load that belongs to no known workload. Default: from how long such load has lasted before. */
  ahead?: readonly DemandAhead[];
}

/** The sample with `waiting` added to `cpu`: what the workload wanted. Train a monitor's predictor on these. */
export function demandOf(sample: Sample): Sample {
  checkSample(sample);
  const { waiting, ...wanted } = sample;
  if (wanted.cpu !== undefined) wanted.cpu += waiting ?? 0;
  return wanted;
}

export function isEmpty(amounts: Amounts | undefined): boolean {
  return amounts?.cpu === undefined && amounts?.io === undefined && amounts?.memory === undefined;
}

/** A checked copy. Other keys are ignored, so that a sample can stand for its amounts. */
export function checkAmounts(name: string, amounts: unknown, check = checkNonNegative): Amounts {
  const { cpu, io, memory } = checkObject(name, amounts as Amounts);
  const copy: Amounts = {};
  if (cpu !== undefined) copy.cpu = check(`${name}.cpu`, cpu);
  if (io !== undefined) copy.io = check(`${name}.io`, io);
  if (memory !== undefined) copy.memory = check(`${name}.memory`, memory);
  return copy;
}

/** As {@link checkAmounts}, for a setting. Another key, such as `cores`, would leave its resource out of decisions. */
export function checkRequests(name: string, amounts: unknown, check = checkNonNegative): Amounts {
  return checkAmounts(name, checkOptions(name, checkObject(name, amounts as Amounts), RESOURCES), check);
}

/** As {@link checkRequests}, for amounts that others are divided by. */
export function checkCapacity(name: string, capacity: unknown): Amounts {
  return checkRequests(name, capacity, checkPositive);
}

export const checkProfile = oneOf([...RESOURCES, 'idle']);

const amount = optional(checkNonNegative);
export const USE_CHECKS = { cpu: amount, io: amount, memory: amount, waiting: amount };
export const checkUse = fields<Use>(USE_CHECKS);

// Every report passes through these two, which take half as long written out as built from `fields`.

function checkAhead(name: string, ahead: unknown): DemandAhead[] {
  let earlier = 0;
  return checkList(name, ahead as DemandAhead[]).map((moment) => {
    const { aheadSeconds, demand, spread } = checkObject(name, moment);
    if (checkPositive('aheadSeconds', aheadSeconds) <= earlier)
      throw invalid('aheadSeconds', 'in rising order', aheadSeconds);
    earlier = aheadSeconds;
    return {
      aheadSeconds,
      demand: checkAmounts('ahead.demand', demand),
      spread: spread && checkAmounts('ahead.spread', spread),
    };
  });
}

export function checkOutlook(name: string, outlook: unknown): Outlook {
  const {
    time,
    demand,
    ahead = [],
    profile,
    floors = [],
    measured,
    trained,
  } = checkObject(name, outlook as Outlook);
  return {
    time: checkTime('time', time),
    demand: checkAmounts('demand', demand),
    ahead: checkAhead('ahead', ahead),
    profile: optional(checkProfile)('profile', profile),
    floors: checkList('floors', floors).map((resource) => checkOneOf('floors', resource, RESOURCES)),
    measured: optional(checkUse)('measured', measured),
    trained: optional(checkFlag)('trained', trained),
  };
}

export const checkHostReport = fields<HostReport>({
  time: checkTime,
  cpu: amount,
  io: amount,
  waiting: amount,
  steal: amount,
  probe: optional(checkProbeTimes),
  signals: optional(record(checkFinite)),
  ahead: optional(checkAhead),
});

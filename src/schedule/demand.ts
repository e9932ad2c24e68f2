import {
  checkFlag,
  checkList,
  checkNonNegative,
  checkObject,
  checkOneOf,
  checkPositive,
  checkTime,
  ifGiven,
  invalid,
} from '../core/checks.js';
import { checkSample, type Resource, RESOURCES, type Sample } from '../core/sample.js';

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

export const PROFILES = [...RESOURCES, 'idle'] as const;

/** The sample with `waiting` added to `cpu`: what the workload wanted. Train a monitor's predictor on these. */
export function demandOf(sample: Sample): Sample {
  checkSample(sample);
  const { waiting, ...wanted } = sample;
  if (wanted.cpu !== undefined) wanted.cpu += waiting ?? 0;
  return wanted;
}

/** A checked copy. Other keys are ignored, so that a sample can stand for its amounts. */
export function checkAmounts(name: string, amounts: Amounts, check = checkNonNegative): Amounts {
  const { cpu, io, memory } = checkObject(name, amounts);
  const copy: Amounts = {};
  // Every report comes through here several times, so a name is put together only for a value in doubt.
  if (cpu !== undefined) copy.cpu = isPlain(cpu) ? cpu : check(`${name}.cpu`, cpu);
  if (io !== undefined) copy.io = isPlain(io) ? io : check(`${name}.io`, io);
  if (memory !== undefined) copy.memory = isPlain(memory) ? memory : check(`${name}.memory`, memory);
  return copy;
}

/** A checked copy of a sample's amounts. */
export function checkUse(name: string, use: Use): Use {
  const copy: Use = checkAmounts(name, use);
  if (use.waiting !== undefined) copy.waiting = checkNonNegative(`${name}.waiting`, use.waiting);
  return copy;
}

function isPlain(value: number): boolean {
  return Number.isFinite(value) && value > 0;
}

export function isEmpty(amounts: Amounts | undefined): boolean {
  return amounts?.cpu === undefined && amounts?.io === undefined && amounts?.memory === undefined;
}

/** A checked copy. */
export function checkOutlook(outlook: Outlook): Outlook {
  const {
    time,
    demand,
    ahead = [],
    profile,
    floors = [],
    measured,
    trained,
  } = checkObject('the outlook', outlook);
  return {
    time: checkTime('time', time),
    demand: checkAmounts('demand', demand),
    profile: profile === undefined ? undefined : checkOneOf('profile', profile, PROFILES),
    floors: checkList('floors', floors).map((resource) => checkOneOf('floors', resource, RESOURCES)),
    ahead: checkAhead(ahead),
    measured: ifGiven(measured, (use) => checkUse('measured', use)),
    trained: ifGiven(trained, (flag) => checkFlag('trained', flag)),
  };
}

/** A checked copy. */
export function checkAhead(ahead: readonly DemandAhead[]): DemandAhead[] {
  let previousSeconds = 0;
  return checkList('ahead', ahead).map((moment) => {
    const aheadSeconds = checkPositive('aheadSeconds', checkObject('ahead', moment).aheadSeconds);
    if (aheadSeconds <= previousSeconds) throw invalid('aheadSeconds', 'in rising order', aheadSeconds);
    previousSeconds = aheadSeconds;
    return {
      aheadSeconds,
      demand: checkAmounts('ahead.demand', moment.demand),
      spread: moment.spread && checkAmounts('ahead.spread', moment.spread),
    };
  });
}

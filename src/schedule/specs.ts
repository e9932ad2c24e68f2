import {
  checkFlag,
  checkInteger,
  checkName,
  checkNonNegative,
  checkObject,
  checkOneOf,
  checkPositive,
  checkTime,
  ifGiven,
  invalid,
} from '../core/checks.js';
import { Affinity } from './affinity.js';
import { type Amounts, checkAmounts, type Profile, PROFILES } from './demand.js';

/** A machine, or any share of one, that workloads run on. */
export interface HostSpec {
  id: string;
  /** What it can deliver. Demand above this slows its workloads down. */
  capacity: Amounts;
  /** What its workloads' requests may add up to. Default: `capacity`, resource by resource. */
  allocatable?: Amounts;
  maxWorkloads?: number;
  /** A cordoned host takes no more workloads. */
  cordoned?: boolean;
  /** For a type of machine on which pairs behave differently. Default: the scheduler's. */
  affinity?: Affinity;
}

/** A process, container or VM. */
export interface WorkloadSpec {
  id: string;
  /** The application. A workload that has not reported yet is expected to behave like others of its kind. */
  kind?: string;
  /** What its host must set aside for it. */
  requests?: Amounts;
  /** What to expect until it reports. Default: the demand of its kind, or else its requests. */
  demand?: Amounts;
  /** What to expect until it reports. */
  profile?: Profile;
  /** A pinned workload is never moved. */
  pinned?: boolean;
  /** Default: the scheduler's. */
  moveCostSeconds?: number;
  /** When it is expected to finish, in epoch milliseconds. Ignored once it has passed. */
  endsAt?: number;
}

/** A workload and the host it is on. */
export interface PlacedWorkload extends WorkloadSpec {
  host: string;
}

export function checkAffinity(affinity: unknown): Affinity {
  if (affinity instanceof Affinity) return affinity;
  throw invalid('affinity', 'an Affinity', affinity);
}

/** A checked copy. */
export function checkHostSpec(host: HostSpec): HostSpec {
  const { id, capacity, allocatable, maxWorkloads, cordoned, affinity } = checkObject('the host', host);
  return {
    id: checkName('id', id),
    capacity: checkAmounts('capacity', capacity, checkPositive),
    allocatable: ifGiven(allocatable, (value) => checkAmounts('allocatable', value)),
    maxWorkloads: ifGiven(maxWorkloads, (value) => checkInteger('maxWorkloads', value, 0)),
    cordoned: ifGiven(cordoned, (value) => checkFlag('cordoned', value)),
    affinity: ifGiven(affinity, checkAffinity),
  };
}

/** A checked copy. */
export function checkWorkloadSpec(workload: WorkloadSpec): WorkloadSpec {
  checkObject('the workload', workload);
  return {
    id: checkName('id', workload.id),
    kind: ifGiven(workload.kind, (value) => checkName('kind', value)),
    requests: ifGiven(workload.requests, (value) => checkAmounts('requests', value)),
    demand: ifGiven(workload.demand, (value) => checkAmounts('demand', value)),
    profile: ifGiven(workload.profile, (value) => checkOneOf('profile', value, PROFILES)),
    pinned: ifGiven(workload.pinned, (value) => checkFlag('pinned', value)),
    moveCostSeconds: ifGiven(workload.moveCostSeconds, (value) => checkNonNegative('moveCostSeconds', value)),
    endsAt: ifGiven(workload.endsAt, (value) => checkTime('endsAt', value)),
  };
}

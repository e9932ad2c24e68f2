import { hostname } from 'node:os';
import { checkFlag, checkFunction, checkName, checkPositive, checkTime, invalid } from '../../core/checks.js';
import type { ForerunError } from '../../core/errors.js';
import { Notices } from '../../core/notices.js';
import { orDefault, readOptions } from '../../core/options.js';
import { list, optional, record, withMethod } from '../../core/shapes.js';
import type { ApplicationModelsOptions } from '../../forecast/usage/applications/application.js';
import { type SchedulerOptions, settingsOf } from '../../schedule/specs.js';
import { TupleStore } from '../../store/tuple-store.js';
import { processTrees } from '../../usage/process-source.js';
import { RETENTION_SECONDS } from '../../usage/recorder.js';
import { checkStep } from '../../usage/sampling.js';
import type { WorkloadSource } from '../../usage/source.js';
import type { CpuSets } from '../cpu-sets.js';
import { checkMover, type Mover } from '../mover.js';
import { checkCpuSets, type HostSource, machineHosts } from './sources.js';

/** Settings of an {@link Agent}. */
export interface AgentOptions {
  /** Where workloads are found. Default: `[processTrees()]`, every process that gets busy. */
  sources?: readonly WorkloadSource[];
  /** Keeps samples, events, models and cooldowns, and joins the agents that share it. The agent does not close it. */
  store?: TupleStore;
  /** This machine's name, which no other agent of the group may have. Default: its host name. */
  host?: string;
  /** Agents of one group plan together. Default: `default` or, with `cpuSets`, a group of its own. */
  group?: string;
  /** Divides the machine into hosts, by CPU number. A workload is on the set that holds every CPU it may use. */
  cpuSets?: Record<string, readonly number[]>;
  /** Hosts other than this machine or its CPU sets. Sources then name each workload's host. */
  hosts?: HostSource;
  /** Nothing is moved until this is set to false. */
  dryRun?: boolean;
  /** Moves this agent's workloads. Default with `cpuSets`: pinning their processes. */
  mover?: Mover;
  /** With `cpuSets`, where a move is cheap, `moveSeconds` defaults to 3, `moveCostSeconds` to 1 and `cooldownSeconds` to 30. */
  scheduler?: Omit<SchedulerOptions, 'now'>;
  /** `false` trains nothing. Default: horizons of 1, 5, 15 and 40 steps. */
  forecasts?: Omit<ApplicationModelsOptions, 'stepSeconds' | 'signal' | 'onWarning'> | false;
  /** Seconds between steps, from 0.01 to a day. Default 3. */
  stepSeconds?: number;
  /** How long stored samples and events are kept. Default a week. */
  retentionSeconds?: number;
  /** The clock, in epoch milliseconds. */
  now?: () => number;
  /** Told of trouble that the agent carries on through. Default `process.emitWarning`. */
  onWarning?: (warning: ForerunError) => void;
  /**
   * For `forerun watch`: forecast use instead of demand, join no group and plan nothing.
   * @internal
   */
  watchOnly?: { save: boolean };
}

type MayBeAbsent = 'store' | 'mover' | 'watchOnly';

export interface AgentSettings
  extends
    Pick<AgentOptions, MayBeAbsent>,
    Required<Omit<AgentOptions, MayBeAbsent | 'cpuSets' | 'onWarning'>> {
  cpuSets?: CpuSets;
  scheduler: SchedulerOptions & { staleSeconds: number };
  notices: Notices;
}

/** The first model is tried after 270 samples, and four hours are kept to train on at the default step. */
const FORECASTS = { horizons: [1, 5, 15, 40], maxSamples: 4800 };
const CPU_SET_MOVES = { moveSeconds: 3, moveCostSeconds: 1, cooldownSeconds: 30 };
/** Settings that are checked where they are used. Those that are undefined are left out, so that defaults apply. */
const givenOnly = record((_name, value) => value);
/** A pause of this many steps ends a run of samples, makes a report stale and frees the lock. */
export const SILENT_STEPS = 5;

export function agentSettings(options: AgentOptions): AgentSettings {
  const given = readOptions('Agent', options, {
    sources: optional(list(withMethod<WorkloadSource>('read', 'an object with a read method'))),
    store: optional(checkStore),
    host: orDefault(checkName, hostname()),
    group: optional(checkName),
    cpuSets: optional(checkCpuSets),
    hosts: optional(withMethod<HostSource>('read', 'an object with a read method')),
    dryRun: orDefault(checkFlag, true),
    mover: optional(checkMover),
    scheduler: orDefault(givenOnly, {}),
    forecasts: (name: string, value: unknown = {}) => value !== false && givenOnly(name, value),
    stepSeconds: () => checkStep(options.stepSeconds ?? 3),
    retentionSeconds: orDefault(checkPositive, RETENTION_SECONDS),
    now: orDefault(checkFunction, () => Date.now()),
    onWarning: optional(checkFunction),
    watchOnly: () => options.watchOnly,
  });
  const { host, cpuSets, dryRun, forecasts, watchOnly } = given;
  if (cpuSets && given.hosts) throw invalid('hosts', 'left out when cpuSets is given', given.hosts);
  if (!dryRun && !cpuSets) checkMover('mover', given.mover);
  if (!dryRun && !given.sources)
    throw invalid('sources', 'given unless dryRun is true, to say what may be moved', undefined);
  const now = (): number => checkTime('the result of now()', given.now!());
  const staleSeconds = Math.max(60, SILENT_STEPS * given.stepSeconds);
  const scheduler = { staleSeconds, ...(cpuSets && CPU_SET_MOVES), ...given.scheduler, now };
  return {
    ...given,
    now,
    scheduler: { ...scheduler, staleSeconds: settingsOf(scheduler).staleSeconds },
    group: given.group ?? (cpuSets ? host : 'default'),
    sources: given.sources ?? [processTrees()],
    hosts: given.hosts ?? machineHosts(host, cpuSets),
    forecasts: forecasts && { ...('horizons' in forecasts || watchOnly ? {} : FORECASTS), ...forecasts },
    notices: new Notices(given.onWarning),
  };
}

function checkStore(name: string, store: unknown): TupleStore {
  if (store instanceof TupleStore) return store;
  // Only its type is shown: an address given in its place may hold a password.
  throw invalid(name, 'the result of await TupleStore.open()', typeof store);
}

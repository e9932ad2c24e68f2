import { hostname } from 'node:os';
import {
  checkFlag,
  checkFunction,
  checkList,
  checkName,
  checkObject,
  checkPositive,
  checkTime,
  invalid,
} from '../../core/checks.js';
import type { ForerunError } from '../../core/errors.js';
import { Notices } from '../../core/notices.js';
import { checkOptions } from '../../core/options.js';
import type { CpuSets } from '../cpu-sets.js';
import type { ApplicationModelsOptions } from '../../forecast/usage/applications/application.js';
import { type Mover, moveTimeout } from '../mover.js';
import { type SchedulerOptions, settingsOf } from '../../schedule/scheduler-options.js';
import { TupleStore } from '../../store/tuple-store.js';
import { processTrees } from '../../usage/process-source.js';
import { RETENTION_SECONDS } from '../../usage/recorder.js';
import { checkStep } from '../../usage/sampling.js';
import type { WorkloadSource } from '../../usage/source.js';
import { checkCpuSets, type HostSource, machineHosts } from './machine.js';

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

export interface AgentSettings
  extends
    Required<Pick<AgentOptions, 'sources' | 'host' | 'group' | 'hosts' | 'dryRun' | 'forecasts'>>,
    Required<Pick<AgentOptions, 'stepSeconds' | 'retentionSeconds' | 'now'>>,
    Pick<AgentOptions, 'store' | 'mover' | 'watchOnly'> {
  cpuSets?: CpuSets;
  scheduler: Required<SchedulerOptions>;
  notices: Notices;
}

/** The first model is tried after 270 samples, and four hours are kept to train on at the default step. */
const FORECASTS = { horizons: [1, 5, 15, 40], maxSamples: 4800 };
const CPU_SET_MOVES = { moveSeconds: 3, moveCostSeconds: 1, cooldownSeconds: 30 };
/** A pause of this many steps ends a run of samples, makes a report stale and frees the lock. */
export const SILENT_STEPS = 5;

export function agentSettings(options: AgentOptions): AgentSettings {
  const {
    store,
    mover,
    watchOnly,
    forecasts = {},
    now = () => Date.now(),
  } = checkOptions('Agent', options, [
    'sources',
    'store',
    'host',
    'group',
    'cpuSets',
    'hosts',
    'dryRun',
    'mover',
    'scheduler',
    'forecasts',
    'stepSeconds',
    'retentionSeconds',
    'now',
    'onWarning',
    'watchOnly',
  ]);
  const host = checkName('host', options.host ?? hostname());
  const stepSeconds = checkStep(options.stepSeconds ?? 3);
  const dryRun = checkFlag('dryRun', options.dryRun ?? true);
  const cpuSets = options.cpuSets === undefined ? undefined : checkCpuSets(options.cpuSets);
  // Only its type is shown: an address given in its place may hold a password.
  if (store !== undefined && !(store instanceof TupleStore))
    throw invalid('store', 'the result of await TupleStore.open()', typeof store);
  if (cpuSets && options.hosts) throw invalid('hosts', 'left out when cpuSets is given', options.hosts);
  if (mover === undefined ? !dryRun && !cpuSets : typeof mover?.move !== 'function')
    throw invalid('mover', 'an object with a move method, unless dryRun is true or cpuSets is given', mover);
  if (!dryRun && !options.sources)
    throw invalid('sources', 'given unless dryRun is true, to say what may be moved', undefined);
  moveTimeout(mover);
  checkFunction('now', now);
  const clock = (): number => checkTime('the result of now()', now());
  const chosen = forecasts !== false && checkObject('forecasts', forecasts);
  return {
    store,
    mover,
    watchOnly,
    host,
    stepSeconds,
    dryRun,
    cpuSets,
    now: clock,
    group: checkName('group', options.group ?? (cpuSets ? host : 'default')),
    sources: checkList('sources', options.sources ?? [processTrees()]).map((source) =>
      checkSource('a source', source),
    ),
    hosts: checkSource('hosts', options.hosts ?? machineHosts(host, cpuSets)),
    retentionSeconds: checkPositive('retentionSeconds', options.retentionSeconds ?? RETENTION_SECONDS),
    forecasts: chosen && { ...(chosen.horizons || watchOnly ? {} : FORECASTS), ...withoutUndefined(chosen) },
    scheduler: settingsOf({
      staleSeconds: Math.max(60, SILENT_STEPS * stepSeconds),
      ...(cpuSets && CPU_SET_MOVES),
      ...withoutUndefined(checkObject('scheduler', options.scheduler ?? {})),
      now: clock,
    }),
    notices: new Notices(options.onWarning),
  };
}

function withoutUndefined<T extends object>(settings: T): T {
  return Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== undefined)) as T;
}

function checkSource<T extends { read: unknown }>(name: string, source: T): T {
  if (typeof source?.read === 'function') return source;
  throw invalid(name, 'an object with a read method', source);
}

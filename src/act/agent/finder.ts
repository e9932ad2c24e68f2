import {
  type Check,
  checkCount,
  checkFlag,
  checkName,
  checkNonNegative,
  checkTime,
} from '../../core/checks.js';
import { fields, list, optional } from '../../core/shapes.js';
import { withTimeout } from '../../core/time.js';
import { checkAmounts, checkUse, USE_CHECKS } from '../../schedule/demand.js';
import { checkHostSpec } from '../../schedule/specs.js';
import type { FoundWorkload, WorkloadSource } from '../../usage/source.js';
import type { FoundHost, HostSource } from './machine.js';
import type { AgentSettings } from './options.js';

const PATIENCE = {
  source: { seconds: 60, code: 'REMOTE_FAILED' },
  store: { seconds: 10, code: 'STORE_UNAVAILABLE' },
} as const;

const checkWorkload = fields<FoundWorkload>({
  id: checkName,
  kind: optional(checkName),
  use: optional(checkUse),
  host: optional(checkName),
  cpus: optional(list(checkCount)),
  pid: optional(checkCount),
  pids: optional(list(checkCount)),
  requests: optional(checkAmounts),
  pinned: optional(checkFlag),
  endsAt: optional(checkTime),
});

const checkHostUse = optional(fields({ ...USE_CHECKS, steal: optional(checkNonNegative) }));

function checkHost(name: string, host: unknown): FoundHost {
  return { ...checkHostSpec(name, host), use: checkHostUse(`${name}.use`, (host as FoundHost).use) };
}

/** Work on something outside that must not hold a step up. If it fails or is slow, this warns and gives undefined. */
export async function attempt<T>(
  { notices }: AgentSettings,
  party: keyof typeof PATIENCE,
  consequence: string,
  work: (signal: AbortSignal) => Promise<T>,
  stop?: AbortSignal,
): Promise<T | undefined> {
  const { seconds, code } = PATIENCE[party];
  try {
    return await withTimeout(
      seconds,
      () => new Error(`The ${party} gave no answer in ${seconds} s`),
      work,
      stop,
    );
  } catch (error) {
    stop?.throwIfAborted();
    notices.warn(error, consequence, code);
    return undefined;
  }
}

/** What an agent's sources found at one step. */
export interface Findings {
  hosts: FoundHost[];
  bySource: FoundWorkload[][];
}

/** Reads an agent's sources. What one that fails last found stays, with no new measurements, and is left alone. */
export async function readSources(
  settings: AgentSettings,
  last: Findings,
  stop: AbortSignal,
): Promise<Findings> {
  const read = <T>(
    source: WorkloadSource | HostSource,
    check: Check<T[]>,
    name: string,
  ): Promise<T[] | undefined> => {
    const work = async (signal: AbortSignal): Promise<T[]> =>
      check(name, await source.read({ signal, host: settings.host }));
    return attempt(settings, 'source', 'the agent keeps what that source last found', work, stop);
  };
  const [hosts, ...bySource] = await Promise.all([
    read(settings.hosts, list(checkHost), 'hosts'),
    ...settings.sources.map((source) => read(source, list(checkWorkload), 'workloads')),
  ]);
  return {
    hosts: hosts ?? last.hosts.map((host) => ({ ...host, use: undefined, cordoned: true })),
    bySource: bySource.map(
      (found, index) =>
        found ?? last.bySource[index]?.map((each) => ({ ...each, use: undefined, pinned: true })) ?? [],
    ),
  };
}

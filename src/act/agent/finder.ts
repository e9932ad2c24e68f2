import { checkCount, checkFlag, checkName, checkNonNegative, checkTime } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { checkedBy, type FieldChecks, fields, list, optional } from '../../core/shapes.js';
import { withTimeout } from '../../core/time.js';
import { checkAmounts, checkUse } from '../../schedule/demand.js';
import { checkHostSpec } from '../../schedule/specs.js';
import type { FoundWorkload } from '../../usage/source.js';
import type { FoundHost } from './machine.js';
import type { AgentSettings } from './options.js';

const READ_SECONDS = 60;

const checkWorkloads = list(
  fields<FoundWorkload>({
    id: checkName,
    kind: optional(checkName),
    use: optional((name, use) => checkUse(name, use as object)),
    host: optional(checkName),
    cpus: optional(list(checkCount)),
    pid: optional(checkCount),
    pids: optional(list(checkCount)),
    requests: optional((name, requests) => checkAmounts(name, requests as object)),
    pinned: optional(checkFlag),
    endsAt: optional(checkTime),
  } satisfies FieldChecks<FoundWorkload>),
);

const amount = optional(checkNonNegative);
const checkHostUse = optional(
  fields({ cpu: amount, io: amount, memory: amount, waiting: amount, steal: amount }),
);
const checkHosts = list(
  checkedBy((host: FoundHost): FoundHost => ({ ...checkHostSpec(host), use: checkHostUse('use', host.use) })),
);

/** Reads an agent's sources. One that fails is warned of, and what it last found stays, with no new measurements. */
export class Finder {
  hosts: FoundHost[] = [];
  /** By id, each with the host that it is on, if that is one of `hosts`. */
  workloads = new Map<string, FoundWorkload>();
  readonly #settings: AgentSettings;
  #bySource: FoundWorkload[][] = [];

  constructor(settings: AgentSettings) {
    this.#settings = settings;
  }

  async read(outer: AbortSignal): Promise<void> {
    const { hosts, sources, host, cpuSets, notices } = this.#settings;
    const attempt = async <T>(
      read: (signal: AbortSignal) => Promise<T[]>,
      last: T[],
      stale: object,
    ): Promise<T[]> => {
      try {
        const late = (): Error => new ForerunError('TIMEOUT', `A source gave no answer in ${READ_SECONDS} s`);
        return await withTimeout(READ_SECONDS, late, read, outer);
      } catch (error) {
        outer.throwIfAborted();
        notices.warn(error, 'the agent keeps what that source last found', 'REMOTE_FAILED');
        return last.map((each) => ({ ...each, use: undefined, ...stale }));
      }
    };
    [this.hosts, ...this.#bySource] = await Promise.all([
      attempt(async (signal) => checkHosts('hosts', await hosts.read({ signal })), this.hosts, {
        cordoned: true,
      }),
      ...sources.map((source, index) =>
        attempt(
          async (signal) => checkWorkloads('workloads', await source.read({ signal, host })),
          this.#bySource[index] ?? [],
          { pinned: true },
        ),
      ),
    ]);
    const known = new Set(this.hosts.map(({ id }) => id));
    this.workloads = new Map(
      this.#bySource.flat().map((found) => {
        const at = found.host ?? (cpuSets ? cpuSets.holding(found.cpus) : host);
        return [found.id, { ...found, host: at !== undefined && known.has(at) ? at : undefined }];
      }),
    );
  }
}

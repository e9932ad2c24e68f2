// What the agents of a group tell each other through the store.
import { randomUUID } from 'node:crypto';
import { type Check, checkFlag, checkName, checkText, checkTime } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { fields, list, oneOf, optional, restore } from '../../core/shapes.js';
import { checkMove } from '../../schedule/decision.js';
import { checkHostReport, checkOutlook } from '../../schedule/demand.js';
import { checkHostSpec, checkWorkloadSpec } from '../../schedule/specs.js';
import type { TupleStore } from '../../store/tuple-store.js';
import type { Ending } from '../mover.js';
import { type AgentSettings, SILENT_STEPS } from './options.js';

/** How far an agent has got with an order. `unknown` means that it was restarted during the move. */
export interface Progress extends Omit<Ending, 'status'> {
  order: string;
  status: 'moving' | Ending['status'];
}

/** A move that the deciding agent has asked of the agent that has the workload. */
export type Order = ReturnType<typeof checkOrders>[number];

/** `time` is when it was given or, later, last known to be under way. */
export const checkOrders = list(
  fields({ id: checkName, agent: checkName, move: checkMove, time: checkTime }),
);

/** What one agent publishes at every step. */
export type Bulletin = ReturnType<typeof checkBulletin>;

export const checkBulletin = fields({
  agent: checkName,
  time: checkTime,
  dryRun: checkFlag,
  hosts: list(fields({ spec: checkHostSpec, reports: list(checkHostReport) })),
  workloads: list(fields({ spec: checkWorkloadSpec, host: checkName, outlook: optional(checkOutlook) })),
  progress: list(
    fields<Progress>({
      order: checkName,
      status: oneOf(['moving', 'moved', 'refused', 'failed', 'unknown']),
      host: optional(checkName),
      workload: optional(checkName),
      error: optional(checkText),
    }),
  ),
});

/**
 * The store's names for an agent's own records, its bulletin and its models, and for those that only the holder of
 * the lock may write: all that it must remember, and the open orders alone.
 */
const KINDS = { bulletin: 'outlook', models: 'usage-model', plan: 'cooldown', orders: 'move' } as const;
const FORMAT = 'forerun-agent-record';
/** Short steps must not lose the lock to one slow query. */
const LEAST_LEASE_SECONDS = 3;

/** A group's records. Without a store it holds nothing and always gives the lock: the agent is then a group of one. */
export class Board {
  /** Tells this agent apart from an earlier one on the same host. */
  readonly holder: string = randomUUID();
  readonly #records: TupleStore['records'] | undefined;
  readonly #keys: Record<keyof typeof KINDS, string>;
  readonly #lock: { name: string; holder: string };

  constructor(private readonly settings: AgentSettings) {
    const { store, watchOnly, group, host, dryRun } = settings;
    const own = `${group}\n${host}`;
    // Dry runs have a bulletin, a lock and a plan of their own, so they never hold up real moves.
    const bulletin = dryRun ? `${own}\ndry run` : own;
    const shared = `${group}\n${dryRun ? 'dry run' : 'moves'}`;
    this.#records = watchOnly ? undefined : store?.records;
    this.#keys = { bulletin, models: own, plan: shared, orders: shared };
    this.#lock = { name: `agent\n${shared}`, holder: this.holder };
  }

  /** Takes or renews the right to decide. */
  async takeLock(signal: AbortSignal): Promise<boolean> {
    const seconds = Math.max(LEAST_LEASE_SECONDS, SILENT_STEPS * this.settings.stepSeconds);
    return this.#records?.takeLock(this.#lock.name, this.holder, seconds, { signal }) ?? true;
  }

  async releaseLock(signal: AbortSignal): Promise<void> {
    await this.#records?.releaseLock(this.#lock.name, this.holder, { signal });
  }

  async read<T>(what: keyof typeof KINDS, check: Check<T>, signal: AbortSignal): Promise<T | undefined> {
    const record = await this.#records?.read(KINDS[what], this.#keys[what], { signal });
    return record && this.#parse(record.text, check);
  }

  async write(what: keyof typeof KINDS, content: object, signal: AbortSignal): Promise<void> {
    if (!this.#records) return;
    const text = JSON.stringify({ format: FORMAT, version: 1, content });
    const lock = what === 'plan' || what === 'orders' ? this.#lock : undefined;
    const leaseSeconds = what === 'bulletin' ? this.settings.scheduler.staleSeconds : undefined;
    const isWritten = await this.#records.put(KINDS[what], this.#keys[what], text, {
      lock,
      leaseSeconds,
      signal,
    });
    if (!isWritten) throw new ForerunError('STORE_BUSY', 'The lock ran out during this step');
  }

  /**
   * The latest from every other machine in the group, for an hour after it has fallen silent. A dry run speaks for
   * its machine only once the real agent there is silent.
   */
  async otherBulletins(signal: AbortSignal): Promise<Bulletin[]> {
    const records = (await this.#records?.list(KINDS.bulletin, { signal })) ?? [];
    const { group, host, scheduler } = this.settings;
    const rank = ({ time, dryRun }: Bulletin): number =>
      dryRun ? time : time + 1000 * scheduler.staleSeconds;
    const bulletins = records
      .filter(({ key }) => key.startsWith(`${group}\n`) && key !== this.#keys.bulletin)
      .flatMap(({ text }) => this.#parse(text, checkBulletin) ?? [])
      .filter(({ agent }) => agent !== host)
      .sort((one, other) => rank(one) - rank(other));
    return [...new Map(bulletins.map((bulletin) => [bulletin.agent, bulletin])).values()];
  }

  #parse<T>(text: string, check: Check<T>): T | undefined {
    try {
      return restore(JSON.parse(text), FORMAT, 1, fields({ content: check })).content;
    } catch (error) {
      this.settings.notices.warn(error, 'the agent does without that record', 'STORE_DAMAGED');
      return undefined;
    }
  }
}

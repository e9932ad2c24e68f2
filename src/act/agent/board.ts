import { randomUUID } from 'node:crypto';
import type { Check } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { restore } from '../../core/shapes.js';
import type { TupleStore } from '../../store/tuple-store.js';
import type { RecordKind, RecordOptions } from '../../store/types.js';
import { type Bulletin, checkBulletin, checkOrders, type Order, type Orders } from './bulletin.js';
import { type AgentSettings, SILENT_STEPS } from './options.js';

const FORMAT = 'forerun-agent-record';
/** Short steps must not lose the lock to one slow query. */
const LEAST_LEASE_SECONDS = 3;

/** A group's records in the store. Dry runs have a lock and a plan of their own, so they never hold up real moves. */
export class Board {
  /** Tells this agent apart from an earlier one on the same host. */
  readonly holder: string = randomUUID();
  readonly #store: TupleStore;
  readonly #settings: AgentSettings;
  readonly #ownKey: string;
  readonly #planKey: string;
  readonly #lock: { name: string; holder: string };

  constructor(store: TupleStore, settings: AgentSettings) {
    const { group, host, dryRun } = settings;
    this.#store = store;
    this.#settings = settings;
    this.#ownKey = `${group}\n${host}`;
    this.#planKey = `${group}\n${dryRun ? 'dry run' : 'moves'}`;
    this.#lock = { name: `agent\n${this.#planKey}`, holder: this.holder };
  }

  /** Takes or renews the right to decide. */
  takeLock(signal: AbortSignal): Promise<boolean> {
    const seconds = Math.max(LEAST_LEASE_SECONDS, SILENT_STEPS * this.#settings.stepSeconds);
    return this.#store.records.takeLock(this.#lock.name, this.holder, seconds, { signal });
  }

  releaseLock(signal: AbortSignal): Promise<void> {
    return this.#store.records.releaseLock(this.#lock.name, this.holder, { signal });
  }

  async publish(bulletin: Bulletin, signal: AbortSignal): Promise<void> {
    const leaseSeconds = this.#settings.scheduler.staleSeconds;
    await this.#put('outlook', this.#ownKey, bulletin, { leaseSeconds, signal });
  }

  ownBulletin(signal: AbortSignal): Promise<Bulletin | undefined> {
    return this.#get('outlook', this.#ownKey, checkBulletin, signal);
  }

  /** The latest of every other agent in the group, for an hour after it has fallen silent. */
  async otherBulletins(signal: AbortSignal): Promise<Bulletin[]> {
    const records = await this.#store.records.list('outlook', { signal });
    return records
      .filter(({ key }) => key.startsWith(`${this.#settings.group}\n`) && key !== this.#ownKey)
      .flatMap(({ text }) => this.#parse(text, checkBulletin) ?? []);
  }

  readOrders(signal: AbortSignal): Promise<Orders | undefined> {
    return this.#get('move', this.#planKey, checkOrders, signal);
  }

  readPlan<T>(check: Check<T>, signal: AbortSignal): Promise<T | undefined> {
    return this.#get('cooldown', this.#planKey, check, signal);
  }

  /** The plan, which holds the orders too, is written first: no order is seen that a successor would not know of. */
  async writePlan(plan: object, orders: Order[], signal: AbortSignal): Promise<void> {
    const options = { lock: this.#lock, signal };
    const written =
      (await this.#put('cooldown', this.#planKey, plan, options)) &&
      (await this.#put('move', this.#planKey, { decider: this.holder, orders }, options));
    if (!written) throw new ForerunError('STORE_BUSY', 'The lock ran out during this step');
  }

  readModels<T>(check: Check<T>, signal: AbortSignal): Promise<T | undefined> {
    return this.#get('usage-model', this.#ownKey, check, signal);
  }

  async writeModels(models: object, signal: AbortSignal): Promise<void> {
    await this.#put('usage-model', this.#ownKey, models, { signal });
  }

  #put(kind: RecordKind, key: string, content: object, options: RecordOptions): Promise<boolean> {
    return this.#store.records.put(
      kind,
      key,
      JSON.stringify({ format: FORMAT, version: 1, content }),
      options,
    );
  }

  async #get<T>(kind: RecordKind, key: string, check: Check<T>, signal: AbortSignal): Promise<T | undefined> {
    const record = await this.#store.records.read(kind, key, { signal });
    return record && this.#parse(record.text, check);
  }

  #parse<T>(text: string, check: Check<T>): T | undefined {
    try {
      return restore(JSON.parse(text), FORMAT, 1, (_name, json) =>
        check('', (json as { content: unknown }).content),
      );
    } catch (error) {
      this.#settings.notices.warn(error, 'the agent does without that record', 'STORE_DAMAGED');
      return undefined;
    }
  }
}

import { checkName } from '../../core/checks.js';
import { messageOf } from '../../core/errors.js';
import { fields } from '../../core/shapes.js';
import { makeMove, type Mover } from '../mover.js';
import { type Board, type Bulletin, checkBulletin, checkOrders, type Order, type Progress } from './board.js';
import { Decider } from './decider.js';
import type { AgentSettings } from './options.js';
import type { AgentStep } from './step.js';

/** Without a move, what the decider has learnt is saved once in this many steps. */
const SAVE_EVERY_STEPS = 20;
/** The earliest instant that there is. */
const LONG_AGO = -8.64e15;
const POSTED = fields({ decider: checkName, orders: checkOrders });

/**
 * The part of an agent that works with its group: it publishes, decides if it has the lock, and carries out the
 * orders that it is given, each at most once, in the background.
 */
export class Coordinator {
  /** By order. */
  readonly progress = new Map<string, Progress>();
  /** The moves under way. */
  readonly moving = new Set<Promise<void>>();
  #decider: Decider | undefined;
  #stepsSinceSave = 0;
  #published: Bulletin | undefined;

  /** `stop` aborts the moves under way. */
  constructor(
    private readonly settings: AgentSettings,
    private readonly board: Board,
    private readonly mover: Mover,
    private readonly stop: AbortSignal,
  ) {}

  /** Takes over from an earlier agent on this host. A move that it had begun may or may not have happened. */
  async resume(signal: AbortSignal): Promise<void> {
    for (const entry of (await this.board.read('bulletin', checkBulletin, signal))?.progress ?? [])
      this.progress.set(entry.order, entry.status === 'moving' ? { ...entry, status: 'unknown' } : entry);
  }

  async round(bulletin: Bulletin, signal: AbortSignal): Promise<Partial<AgentStep>> {
    const { board, settings } = this;
    // It is given back only if the round succeeds, so after any doubt the plan in the store counts.
    let decider = this.#decider;
    this.#decider = undefined;
    await board.write('bulletin', bulletin, signal);
    this.#published = bulletin;
    const isDeciding = await board.takeLock(signal);
    const posted = await board.read('orders', POSTED, signal);
    if (!isDeciding) {
      await this.#obey(posted?.orders ?? [], bulletin, signal);
      return { deciding: false };
    }

    // Another agent may have decided in between, if this one was held up for longer than its lease.
    if (!decider || (posted && posted.decider !== board.holder)) {
      const revive = (_name: string, json: unknown): Decider => new Decider(settings, json);
      decider = (await board.read('plan', revive, signal)) ?? new Decider(settings);
      this.#stepsSinceSave = Infinity;
    }
    const { orders } = decider;
    const outcome = decider.round(bulletin, await board.otherBulletins(signal));
    this.#stepsSinceSave++;
    if (decider.orders !== orders || this.#stepsSinceSave >= SAVE_EVERY_STEPS)
      await this.#save(decider, signal);
    await this.#obey(decider.orders, bulletin, signal);
    this.#decider = decider;
    return { deciding: true, ...outcome };
  }

  /** Leaves the group. It counts as silent from now on, and another agent may decide at once. */
  async close(signal: AbortSignal): Promise<void> {
    const { board } = this;
    const decider = this.#decider;
    const last = this.#published;
    if (!last) return;
    await board.write('bulletin', { ...last, time: LONG_AGO, progress: [...this.progress.values()] }, signal);
    if (decider && (await board.takeLock(signal))) {
      const posted = await board.read('orders', POSTED, signal);
      if (posted?.decider === board.holder) await this.#save(decider, signal);
    }
    await board.releaseLock(signal);
  }

  /** The plan, which holds the orders too, is written first: no order is seen that a successor would not know of. */
  async #save(decider: Decider, signal: AbortSignal): Promise<void> {
    await this.board.write('plan', decider, signal);
    await this.board.write('orders', { decider: this.board.holder, orders: decider.orders }, signal);
    this.#stepsSinceSave = 0;
  }

  async #obey(orders: readonly Order[], bulletin: Bulletin, signal: AbortSignal): Promise<void> {
    if (this.settings.dryRun) return;
    for (const [id, { status }] of this.progress)
      if (status !== 'moving' && !orders.some((order) => order.id === id)) this.progress.delete(id);
    const accepted: Order[] = [];
    for (const order of orders) {
      if (order.agent !== bulletin.agent || this.progress.has(order.id)) continue;
      const error = this.#refusalOf(order, bulletin);
      if (error) this.progress.set(order.id, { order: order.id, status: 'refused', error });
      else accepted.push(order);
    }
    if (accepted.length === 0) return;
    // An order is published as begun before it is, so that a restarted agent does not begin it again.
    const begun = accepted.map(({ id }) => ({ order: id, status: 'moving' }));
    await this.board.write('bulletin', { ...bulletin, progress: [...bulletin.progress, ...begun] }, signal);
    for (const order of accepted) {
      const moving = this.#carryOut(order).finally(() => this.moving.delete(moving));
      this.moving.add(moving);
    }
  }

  #refusalOf({ move, time }: Order, bulletin: Bulletin): string | undefined {
    const entry = bulletin.workloads.find(({ spec }) => spec.id === move.workload);
    if (entry?.host !== move.from) return `it is no longer on ${move.from}`;
    if (entry.spec.pinned) return 'it is pinned';
    const isOld = bulletin.time - time > 1000 * this.settings.scheduler.staleSeconds;
    return isOld ? 'the order is too old' : undefined;
  }

  async #carryOut({ id, move }: Order): Promise<void> {
    this.progress.set(id, { order: id, status: 'moving' });
    const { error, ...ending } = await makeMove(this.mover, move, this.stop);
    const why = this.stop.aborted ? 'its agent stopped' : messageOf(error);
    this.progress.set(id, { order: id, ...ending, error: ending.status === 'moved' ? undefined : why });
  }
}

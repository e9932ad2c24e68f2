import { messageOf } from '../../core/errors.js';
import { makeMove, type Mover, moveTimeout } from '../mover.js';
import type { Board } from './board.js';
import type { Bulletin, Order, Progress } from './bulletin.js';
import { Decider } from './decider.js';
import type { AgentSettings } from './options.js';
import type { AgentStep } from './step.js';

export type RoundResult = Pick<AgentStep, 'deciding' | 'decisions' | 'moves'>;

/** Without a move, what the decider has learnt is saved once in this many steps. */
const SAVE_EVERY_STEPS = 20;

/** The part of an agent that works with its group: it publishes, decides if it has the lock, and takes orders. */
export class Coordinator {
  readonly #settings: AgentSettings;
  /** Absent without a store: the agent is then a group of one. */
  readonly #board: Board | undefined;
  /** Absent in a dry run. */
  readonly #executor: Executor | undefined;
  #decider: Decider | undefined;
  #stepsSinceSave = 0;
  #published: Bulletin | undefined;

  constructor(settings: AgentSettings, board: Board | undefined, executor: Executor | undefined) {
    this.#settings = settings;
    this.#board = board;
    this.#executor = executor;
  }

  async round(bulletin: Bulletin, signal: AbortSignal): Promise<RoundResult> {
    // It is given back only if the round succeeds, so after any doubt the plan in the store counts.
    let decider = this.#decider;
    this.#decider = undefined;
    const board = this.#board;
    await board?.publish(bulletin, signal);
    this.#published = bulletin;
    const deciding = (await board?.takeLock(signal)) ?? true;
    const posted = await board?.readOrders(signal);
    if (!deciding) {
      await this.#obey(posted?.orders ?? [], bulletin, signal);
      return { deciding, decisions: [], moves: [] };
    }

    // Another agent may have decided in between, if this one was held up for longer than its lease.
    if (board && (!decider || posted?.decider !== board.holder)) {
      decider = await board.readPlan(Decider.reviver(this.#settings), signal);
      this.#stepsSinceSave = Infinity;
    }
    decider ??= new Decider(this.#settings);
    const { orders } = decider;
    const outcome = decider.round(bulletin, (await board?.otherBulletins(signal)) ?? []);
    if (decider.orders !== orders || ++this.#stepsSinceSave >= SAVE_EVERY_STEPS) {
      await board?.writePlan(decider, decider.orders, signal);
      this.#stepsSinceSave = 0;
    }
    await this.#obey(decider.orders, bulletin, signal);
    this.#decider = decider;
    return { deciding, ...outcome };
  }

  /** Leaves the group. Its hosts take no more workloads, and another agent may decide at once. */
  async close(signal: AbortSignal): Promise<void> {
    const [board, decider, last] = [this.#board, this.#decider, this.#published];
    if (!board || !last) return;
    const hosts = last.hosts.map(({ spec }) => ({ spec: { ...spec, cordoned: true }, reports: [] }));
    const progress = this.#executor?.progress ?? [];
    // A workload whose move ended after the last reading is no longer where that reading saw it.
    const moved = new Set(progress.flatMap(({ status, workload }) => (status === 'moved' && workload) || []));
    const workloads = last.workloads
      .filter(({ spec }) => !moved.has(spec.id))
      .map((entry) => ({ ...entry, spec: { ...entry.spec, pinned: true } }));
    await board.publish({ ...last, hosts, workloads, progress }, signal);
    if (
      decider &&
      (await board.takeLock(signal)) &&
      (await board.readOrders(signal))?.decider === board.holder
    )
      await board.writePlan(decider, decider.orders, signal);
    await board.releaseLock(signal);
  }

  /** An order is published as begun before it is, so that a restarted agent does not begin it again. */
  async #obey(orders: readonly Order[], bulletin: Bulletin, signal: AbortSignal): Promise<void> {
    const executor = this.#executor;
    if (!executor) return;
    const accepted = executor
      .newAmong(orders.filter(({ agent }) => agent === bulletin.agent))
      .filter((order) => {
        const refusal = this.#refusalOf(order, bulletin);
        if (refusal) executor.refuse(order, refusal);
        return !refusal;
      });
    if (accepted.length === 0) return;
    const begun = accepted.map(({ id }): Progress => ({ order: id, status: 'moving' }));
    await this.#board?.publish({ ...bulletin, progress: [...bulletin.progress, ...begun] }, signal);
    for (const order of accepted) executor.start(order);
  }

  #refusalOf({ move, time }: Order, bulletin: Bulletin): string | undefined {
    const entry = bulletin.workloads.find(({ spec }) => spec.id === move.workload);
    if (entry?.host !== move.from) return `it is no longer on ${move.from}`;
    if (entry.spec.pinned) return 'it is pinned';
    return bulletin.time - time > 1000 * this.#settings.scheduler.staleSeconds
      ? 'the order is too old'
      : undefined;
  }
}

/** Carries out the orders that are given to one agent, each at most once, in the background. */
export class Executor {
  readonly #mover: Mover;
  readonly #stop: AbortSignal;
  readonly #progress = new Map<string, Progress>();
  readonly #moving = new Set<Promise<void>>();

  /** `stop` aborts the moves under way. */
  constructor(mover: Mover, stop: AbortSignal) {
    this.#mover = mover;
    this.#stop = stop;
  }

  get progress(): Progress[] {
    return [...this.#progress.values()];
  }

  /** Takes over from an earlier agent on this host. A move that it had begun may or may not have happened. */
  restore(earlier: readonly Progress[]): void {
    for (const entry of earlier)
      this.#progress.set(entry.order, entry.status === 'moving' ? { ...entry, status: 'unknown' } : entry);
  }

  /** Forgets the orders that have been closed, and gives those that are new. */
  newAmong(orders: readonly Order[]): Order[] {
    for (const [id, { status }] of this.#progress)
      if (status !== 'moving' && !orders.some((order) => order.id === id)) this.#progress.delete(id);
    return orders.filter(({ id }) => !this.#progress.has(id));
  }

  refuse({ id }: Order, error: string): void {
    this.#progress.set(id, { order: id, status: 'refused', error });
  }

  start({ id, move }: Order): void {
    this.#progress.set(id, { order: id, status: 'moving' });
    const moving = makeMove(this.#mover, move, moveTimeout(this.#mover), this.#stop)
      .then(({ error, ...ending }) => {
        const why =
          ending.status === 'moved' ? undefined : this.#stop.aborted ? 'its agent stopped' : messageOf(error);
        this.#progress.set(id, { order: id, ...ending, error: why });
      })
      .finally(() => this.#moving.delete(moving));
    this.#moving.add(moving);
  }

  async settled(): Promise<void> {
    await Promise.all(this.#moving);
  }
}

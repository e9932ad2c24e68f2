import { randomUUID } from 'node:crypto';
import { checkObject } from '../../core/checks.js';
import { messageOf } from '../../core/errors.js';
import { fields } from '../../core/shapes.js';
import { type Ending, MOVE_TIMEOUT_SECONDS, settleMove } from '../mover.js';
import type { Decision } from '../../schedule/decision.js';
import { Scheduler } from '../../schedule/scheduler.js';
import { type Bulletin, checkOrders, type Order } from './board.js';
import type { AgentSettings } from './options.js';
import type { MoveNotice } from './step.js';

/** A workload, and the bulletin that is the latest to list it. */
type Listings = Map<string, Bulletin['workloads'][number] & { bulletin: Bulletin }>;

const SAVED = fields({ scheduler: checkObject, orders: checkOrders });

/** Plans for a whole group from its agents' bulletins. It does no I/O, and all that it must remember is in its JSON. */
export class Decider {
  orders: Order[];
  readonly #scheduler: Scheduler;
  /** By agent, the time of the last bulletin that was reported to the scheduler. */
  #heard = new Map<string, number>();

  /** `json` is what an earlier decider saved. */
  constructor(
    private readonly settings: AgentSettings,
    json?: unknown,
  ) {
    const saved = json === undefined ? undefined : SAVED('', json);
    this.#scheduler = saved
      ? Scheduler.fromJSON(saved.scheduler, settings.scheduler)
      : new Scheduler(settings.scheduler);
    this.orders = saved?.orders ?? [];
  }

  toJSON(): object {
    return { scheduler: this.#scheduler, orders: this.orders };
  }

  /** Closes the orders that have ended, takes in the news, and gives new orders. `own` is this agent's bulletin. */
  round(own: Bulletin, others: readonly Bulletin[]): { moves: MoveNotice[]; decisions: Decision[] } {
    const scheduler = this.#scheduler;
    const bulletins = [...others, own].sort((one, other) => one.time - other.time);
    const listings: Listings = new Map();
    for (const bulletin of bulletins)
      for (const entry of bulletin.workloads) listings.set(entry.spec.id, { ...entry, bulletin });
    this.#setHosts(bulletins);
    const moves = this.orders.flatMap((order) => this.#settle(order, bulletins, listings) ?? []);
    this.#setWorkloads(listings);
    this.#report(bulletins, listings);

    const decisions = own.workloads.flatMap(({ spec }) =>
      scheduler.hostOf(spec.id) ? scheduler.decide(spec.id) : [],
    );
    for (const { workload, from, to, reason } of scheduler.plan()) {
      const move = { workload, from, to, reason };
      moves.push({ ...move, status: own.dryRun ? 'dry-run' : 'started' });
      if (own.dryRun) continue;
      scheduler.beginMove(move);
      const { agent } = listings.get(workload)!.bulletin;
      this.orders = [...this.orders, { id: randomUUID(), agent, move, time: scheduler.now() }];
    }
    return { moves, decisions };
  }

  #isFresh({ time }: Bulletin): boolean {
    return this.#scheduler.now() - time <= 1000 * this.settings.scheduler.staleSeconds;
  }

  /** The host of a silent agent may look empty and be anything, so it takes no workloads. */
  #setHosts(bulletins: readonly Bulletin[]): void {
    const gone = new Set(this.#scheduler.hosts());
    for (const bulletin of bulletins) {
      for (const { spec } of bulletin.hosts) {
        this.#scheduler.setHost(this.#isFresh(bulletin) ? spec : { ...spec, cordoned: true });
        gone.delete(spec.id);
      }
    }
    for (const id of gone) this.#scheduler.removeHost(id);
  }

  #setWorkloads(listings: Listings): void {
    const scheduler = this.#scheduler;
    const moving = new Set(this.orders.map(({ move }) => move.workload));
    for (const id of scheduler.workloads())
      if (!listings.has(id) && !moving.has(id)) scheduler.removeWorkload(id);
    for (const [id, { spec, host, outlook, bulletin }] of listings) {
      // One that has not been measured yet would keep its host from being judged.
      if (moving.has(id) || !(outlook ?? scheduler.hostOf(id))) continue;
      const unmovable = !this.#isFresh(bulletin) || (bulletin.dryRun && !this.settings.dryRun);
      scheduler.setWorkload({ ...spec, host, pinned: spec.pinned === true || unmovable });
    }
  }

  #report(bulletins: readonly Bulletin[], listings: Listings): void {
    const isNew = ({ agent, time }: Bulletin): boolean => time !== this.#heard.get(agent);
    for (const [id, { outlook, bulletin }] of listings)
      if (outlook && isNew(bulletin)) this.#scheduler.report(id, outlook);
    for (const { spec, reports } of bulletins.filter(isNew).flatMap(({ hosts }) => hosts))
      for (const report of reports) this.#scheduler.reportHost(spec.id, report);
    this.#heard = new Map(bulletins.map(({ agent, time }) => [agent, time]));
  }

  /** Closes the order if its move has ended. */
  #settle(order: Order, bulletins: readonly Bulletin[], listings: Listings): MoveNotice | undefined {
    const ending = this.#endingOf(order, bulletins, listings);
    if (!ending) return undefined;
    const { move } = order;
    this.orders = this.orders.filter((other) => other !== order);
    const outcome = settleMove(this.#scheduler, move, ending);
    if (outcome.status === 'moved')
      return { ...move, status: 'moved', workload: outcome.workload, to: outcome.host };
    return { ...move, status: outcome.status, error: messageOf(outcome.error) };
  }

  #endingOf(order: Order, bulletins: readonly Bulletin[], listings: Listings): Ending | undefined {
    const now = this.#scheduler.now();
    // The clock may have been put back since.
    order.time = Math.min(order.time, now);
    const owner = bulletins.find(({ agent }) => agent === order.agent);
    const progress = owner?.progress.find((each) => each.order === order.id);
    if (progress?.status === 'moving' && this.#isFresh(owner!)) {
      order.time = now;
      return undefined;
    }
    if (progress && progress.status !== 'moving' && progress.status !== 'unknown') return progress as Ending;
    // Its agent cannot say how the move went, so where the workload turns up must.
    const { host = order.move.from } = listings.get(order.move.workload) ?? {};
    if (host !== order.move.from) return { status: 'moved', host };
    if (now - order.time <= 1000 * MOVE_TIMEOUT_SECONDS) return undefined;
    return { status: 'unknown', error: `nothing was heard of it for ${MOVE_TIMEOUT_SECONDS} s` };
  }
}

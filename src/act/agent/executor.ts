import { codeOf, messageOf } from '../../core/errors.js';
import { attemptMove, type Mover, moveTimeout } from '../mover.js';
import { checkResult, type Order, type Progress } from './bulletin.js';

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
    const end = (progress: Omit<Progress, 'order'>): void =>
      void this.#progress.set(id, { order: id, ...progress });
    end({ status: 'moving' });
    const moving = attemptMove(this.#mover, move, moveTimeout(this.#mover), this.#stop)
      .then((result) =>
        end({ status: 'moved', workload: move.workload, ...checkResult('the result', result) }),
      )
      .catch((error: unknown) => {
        // A mover with a limit of its own has been waited for, so it is known that the workload stayed.
        if (this.#stop.aborted)
          return end({
            status: this.#mover.timeoutSeconds ? 'refused' : 'unknown',
            error: 'its agent stopped',
          });
        end({ status: codeOf(error) === 'MOVE_REFUSED' ? 'refused' : 'failed', error: messageOf(error) });
      })
      .finally(() => this.#moving.delete(moving));
    this.#moving.add(moving);
  }

  async settled(): Promise<void> {
    await Promise.all(this.#moving);
  }
}

import { HostTurns, migrationSecondsFor } from '../../act/migration.js';
import type { Mover } from '../../act/mover.js';
import { checkInteger, checkName, checkObject, checkPositive, ifGiven, invalid } from '../../core/checks.js';
import { checkOptions, signalOf } from '../../core/options.js';
import { type Move, moveRefusal, type MoveResult } from '../../schedule/decision.js';
import { type KeystoneOptions, NovaSession } from './keystone.js';
import { HOST, NovaMigration, type Server, serverOf } from './migration.js';

/** Settings of a {@link NovaMover}. */
export interface NovaMoverOptions extends KeystoneOptions {
  /** How often to ask how a migration is going. Default 2. */
  pollSeconds?: number;
  /**
   * A migration that takes longer is aborted. The default lets Nova's own limit come first: 800 for each GiB of the
   * flavor's memory and disks, at least 1,600, and 900 more for preparing.
   */
  migrationSeconds?: number;
  /** How many migrations leave a host at once, as Nova's `max_concurrent_live_migrations`. Default 1. */
  migrationsPerHost?: number;
}

/** Scheduling, pre-checks and plugging ports, all of which come before Nova starts its own clock. */
const PREPARING_SECONDS = 900;

/** Live-migrates servers through Nova. Workloads are server ids, and hosts are the names of compute hosts. */
export class NovaMover implements Mover {
  /** It ends every move by its own limits, so a `Rebalancer` sets none. */
  readonly timeoutSeconds: number = Infinity;
  readonly #nova: NovaSession;
  readonly #pollSeconds: number;
  readonly #migrationSeconds?: number;
  readonly #turns: HostTurns;

  constructor(options: NovaMoverOptions) {
    const { pollSeconds, migrationSeconds, migrationsPerHost } = checkOptions('NovaMover', options, [
      'authUrl',
      'credential',
      'region',
      'interface',
      'computeUrl',
      'agent',
      'timeoutSeconds',
      'pollSeconds',
      'migrationSeconds',
      'migrationsPerHost',
    ]);
    this.#nova = new NovaSession(options);
    this.#pollSeconds = checkPositive('pollSeconds', pollSeconds ?? 2);
    this.#migrationSeconds = ifGiven(migrationSeconds ?? undefined, (seconds) =>
      checkPositive('migrationSeconds', seconds),
    );
    this.#turns = new HostTurns(checkInteger('migrationsPerHost', migrationsPerHost ?? 1, 1));
  }

  /**
   * Resolves once the server is active on another host. An abort or timeout cancels the migration and waits for
   * that; if the server has arrived all the same, this resolves.
   */
  async move(move: Move, options: { signal?: AbortSignal } = {}): Promise<MoveResult> {
    const signal = signalOf('move', options);
    const { workload } = checkObject('the move', move);
    // Anything else could name another path.
    if (!/^[\w-]+$/.test(checkName('workload', workload)))
      throw invalid('workload', "a server's id", workload);
    checkName('from', move.from);
    if (checkName('to', move.to) === move.from) throw moveRefusal(move, 'it is there already');
    // Waiting here, rather than in Nova's queue, does not count towards the time limit.
    return this.#turns.take(move.from, signal, async () => {
      const { gibibytes } = await this.#readyServer(move, signal);
      const seconds = this.#migrationSeconds ?? PREPARING_SECONDS + migrationSecondsFor(gibibytes);
      return new NovaMigration(this.#nova, move, this.#pollSeconds).run(seconds, signal);
    });
  }

  async #readyServer(move: Move, signal?: AbortSignal): Promise<Server> {
    const reply = await this.#nova.call('GET', `servers/${move.workload}`, signal);
    if (reply.status === 404) throw moveRefusal(move, 'Nova does not know it');
    const server = serverOf(reply);
    const { status, host, task, locked } = server;
    if (host === undefined)
      throw moveRefusal(move, `the credential may not see ${HOST}, as an administrator can`);
    if (host !== move.from) throw moveRefusal(move, `it is on ${host}, not ${move.from}`);
    if (status !== 'ACTIVE' || task) throw moveRefusal(move, `it is ${task ?? status}`);
    // Nova would let an administrator's request through.
    if (locked) throw moveRefusal(move, 'it is locked');
    return server;
  }
}

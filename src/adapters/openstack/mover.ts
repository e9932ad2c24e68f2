import { HostTurns, type Migration, migrationSecondsFor, seeThrough } from '../../act/migration.js';
import { moveFailure, type Mover } from '../../act/mover.js';
import {
  checkCount,
  checkFlag,
  checkNonNegative,
  checkPositive,
  checkText,
  invalid,
} from '../../core/checks.js';
import { messageOf } from '../../core/errors.js';
import { orDefault, readOptions, signalOf } from '../../core/options.js';
import { fields, integer, optional } from '../../core/shapes.js';
import { sleep } from '../../core/time.js';
import { checkMove, type Move, moveRefusal, type MoveResult } from '../../schedule/decision.js';
import { items, nullish } from '../http/foreign-json.js';
import { KEYSTONE_CHECKS, type KeystoneOptions, NovaSession } from './keystone.js';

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
/** After a failed pre-check or a rollback the server rests where it was, as it does until a delayed request arrives. */
const POLLS_AT_REST = 5;
/** How long an abort is followed: five minutes at the default rate. */
const POLLS_AFTER_ABORT = 150;
/** However fast the polls, Nova gets this long to list the migration. It is Nova's own limit for a call between services. */
const LISTING_SECONDS = 60;
const MIB_PER_GIB = 1024;

/** Absent if the credential may not see it. */
const HOST = 'OS-EXT-SRV-ATTR:host';
/** What Nova is doing to the server, if anything. */
const TASK = 'OS-EXT-STS:task_state';
const SIZE = optional(checkNonNegative);
const SERVER = fields({
  server: fields({
    status: checkText,
    [HOST]: nullish(checkText),
    [TASK]: nullish(checkText),
    locked: optional(checkFlag),
    fault: optional(fields({ message: checkText })),
    flavor: optional(fields({ ram: SIZE, disk: SIZE, ephemeral: SIZE })),
  }),
});
const MIGRATIONS = fields({ migrations: items(fields({ id: checkCount, status: optional(checkText) })) });

type Server = ReturnType<typeof SERVER>['server'];

/** Live-migrates servers through Nova. Workloads are server ids, and hosts are the names of compute hosts. */
export class NovaMover implements Mover {
  /** It ends every move by its own limits, so a `Rebalancer` sets none. */
  readonly timeoutSeconds: number = Infinity;
  readonly #nova: NovaSession;
  readonly #pollSeconds: number;
  readonly #migrationSeconds?: number;
  readonly #turns: HostTurns;

  constructor(options: NovaMoverOptions) {
    const settings = readOptions('NovaMover', options, {
      ...KEYSTONE_CHECKS,
      pollSeconds: orDefault(checkPositive, 2),
      migrationSeconds: optional(checkPositive),
      migrationsPerHost: orDefault(integer(1), 1),
    });
    this.#nova = new NovaSession(settings);
    this.#pollSeconds = settings.pollSeconds;
    this.#migrationSeconds = settings.migrationSeconds;
    this.#turns = new HostTurns(settings.migrationsPerHost);
  }

  /**
   * Resolves once the server is active on another host. An abort or timeout cancels the migration and waits for
   * that; if the server has arrived all the same, this resolves.
   */
  async move(move: Move, options: { signal?: AbortSignal } = {}): Promise<MoveResult> {
    const signal = signalOf('move', options);
    const { workload, from, to } = checkMove('move', move);
    // Anything else could name another path.
    if (!/^[\w-]+$/.test(workload)) throw invalid('workload', "a server's id", workload);
    if (to === from) throw moveRefusal(move, 'it is there already');
    // Waiting here, rather than in Nova's queue, does not count towards the time limit.
    return this.#turns.take(from, signal, async () => {
      // The most that it could have to copy is the server's memory and local disks.
      const { ram = 0, disk = 0, ephemeral = 0 } = (await this.#readyServer(move, signal)).flavor ?? {};
      const allowed = PREPARING_SECONDS + migrationSecondsFor(ram / MIB_PER_GIB + disk + ephemeral);
      signal?.throwIfAborted();
      // The request is never cut short, since only its answer says whether there is a migration to abort.
      const request = await this.#request(move);
      const migration: Migration = {
        follow: (stop) => this.#follow(move, request, stop),
        cancel: () => this.#cancel(move),
      };
      return seeThrough(move, migration, this.#migrationSeconds ?? allowed, signal);
    });
  }

  async #readyServer(move: Move, signal?: AbortSignal): Promise<Server> {
    const reply = await this.#nova.send(`servers/${move.workload}`, { signal });
    if (reply.status === 404) throw moveRefusal(move, 'Nova does not know it');
    const server = reply.json(SERVER).server;
    const { status, [HOST]: host, [TASK]: task, locked } = server;
    if (host === undefined)
      throw moveRefusal(move, `the credential may not see ${HOST}, as an administrator can`);
    if (host !== move.from) throw moveRefusal(move, `it is on ${host}, not ${move.from}`);
    if (status !== 'ACTIVE' || task) throw moveRefusal(move, `it is ${task ?? status}`);
    // Nova would let an administrator's request through.
    if (locked) throw moveRefusal(move, 'it is locked');
    return server;
  }

  /** Gives what is known of the request, for the message should nothing come of it. */
  async #request(move: Move): Promise<string> {
    const { workload, to } = move;
    const body = { 'os-migrateLive': { host: to, block_migration: 'auto' } };
    const reply = await this.#nova.send(`servers/${workload}/action`, { body }).catch(messageOf);
    // The request may have arrived. Only the server's state can tell.
    if (typeof reply === 'string') return reply;
    const answer = reply.describe();
    // Any other 400 says that this server can migrate nowhere, as with a vTPM, SEV or an accelerator.
    if (reply.status === 400 && answer.includes(`host ${to} could not be found`))
      throw moveFailure(move, answer);
    if (reply.status >= 400 && reply.status < 500) throw moveRefusal(move, answer);
    if (reply.status !== 202) return answer;
    return `see openstack server event show ${workload} ${String(reply.headers['x-openstack-request-id'] ?? '')}`.trim();
  }

  async #follow(move: Move, request: string, signal: AbortSignal): Promise<string> {
    for (let atRest = 0; atRest < POLLS_AT_REST;) {
      await sleep(this.#pollSeconds, signal);
      const server = await this.#look(move, signal);
      if (!server) continue;
      const { status, [HOST]: host, fault } = server;
      if (status === 'ERROR') throw moveFailure(move, `it is in ERROR (${fault?.message ?? request})`);
      if (isBusy(server)) atRest = 0;
      else if (status !== 'ACTIVE') throw moveFailure(move, `it is ${status} on ${host}`);
      else if (host && host !== move.from) return host;
      else atRest++;
    }
    throw moveFailure(move, `it still runs on ${move.from} (${request})`);
  }

  /** Undefined while the API is down. The migration goes on meanwhile, so its destination has to stay reserved. */
  async #look(move: Move, signal?: AbortSignal): Promise<Server | undefined> {
    const reply = await this.#nova.send(`servers/${move.workload}`, { signal }).catch(() => undefined);
    if (!reply || reply.status >= 500 || reply.status === 429) return undefined;
    if (reply.status === 404) throw moveFailure(move, 'it was deleted');
    return reply.json(SERVER).server;
  }

  async #cancel(move: Move): Promise<string | undefined> {
    /** The id and status of the migration at each abort that Nova accepted. */
    const aborted = new Set<string>();
    const listedBy = performance.now() + 1000 * LISTING_SECONDS;
    const awaitsListing = (): boolean => aborted.size === 0 && performance.now() < listedBy;
    for (let polls = 0, atRest = 0; polls < POLLS_AFTER_ABORT || awaitsListing(); polls++) {
      // The error that matters is the one that led here, and the next poll tries again.
      await this.#abortListed(`servers/${move.workload}/migrations`, aborted).catch(() => undefined);
      await sleep(this.#pollSeconds);
      const server = await this.#look(move);
      if (!server || isBusy(server)) continue;
      if (server.status === 'ACTIVE' && server[HOST] && server[HOST] !== move.from) return server[HOST];
      if (aborted.size > 0 || ++atRest === POLLS_AT_REST) break;
    }
    return undefined;
  }

  /** Nova lists a migration only once it has passed the pre-checks, and can miss an abort as it changes status. */
  async #abortListed(path: string, aborted: Set<string>): Promise<void> {
    for (const { id, status } of (await this.#nova.send(path)).json(MIGRATIONS).migrations) {
      const stage = `${id} ${status}`;
      if (!aborted.has(stage) && (await this.#nova.send(`${path}/${id}`, { method: 'DELETE' })).succeeded)
        aborted.add(stage);
    }
  }
}

function isBusy(server: Server): boolean {
  return server.status === 'MIGRATING' || Boolean(server[TASK]);
}

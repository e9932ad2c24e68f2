import { moveFailure } from '../../act/mover.js';
import { checkCount, checkFlag, checkNonNegative, checkText } from '../../core/checks.js';
import { ForerunError, messageOf } from '../../core/errors.js';
import { fields, optional } from '../../core/shapes.js';
import { sleep, withTimeout } from '../../core/time.js';
import { describe, jsonOf, type Reply, succeeded } from '../http/client.js';
import { items, nullish } from '../http/foreign-json.js';
import { type Move, moveRefusal, type MoveResult } from '../../schedule/decision.js';
import type { NovaSession } from './keystone.js';

/** After a failed pre-check or a rollback the server rests where it was, as it does until a delayed request arrives. */
const POLLS_AT_REST = 5;
/** How long an abort is followed: five minutes at the default rate. */
const POLLS_AFTER_ABORT = 150;
/** However fast the polls, Nova gets this long to list the migration. It is Nova's own limit for a call between services. */
const LISTING_SECONDS = 60;

/** One live migration, from the request to its end. */
export class NovaMigration {
  readonly #nova: NovaSession;
  readonly #move: Move;
  readonly #pollSeconds: number;
  readonly #path: string;
  /** The id and status of the migration at each abort that Nova accepted. */
  readonly #aborted = new Set<string>();

  constructor(nova: NovaSession, move: Move, pollSeconds: number) {
    this.#nova = nova;
    this.#move = move;
    this.#pollSeconds = pollSeconds;
    this.#path = `servers/${move.workload}`;
  }

  async run(seconds: number, signal?: AbortSignal): Promise<MoveResult> {
    const tooSlow = (): Error =>
      new ForerunError('TIMEOUT', `Migrating ${this.#move.workload} took over ${seconds} s`);
    signal?.throwIfAborted();
    // The request is never cut short, since only its answer says whether there is a migration to abort.
    const request = await this.#request();
    let stop = signal;
    try {
      return await withTimeout(seconds, tooSlow, (inner) => this.#follow(request, (stop = inner)), signal);
    } catch (error) {
      const host = stop?.aborted ? await this.#abort() : undefined;
      if (host) return { host };
      throw error;
    }
  }

  /** Gives what is known of the request, for the message should nothing come of it. */
  async #request(): Promise<string> {
    const { workload, to } = this.#move;
    const body = { 'os-migrateLive': { host: to, block_migration: 'auto' } };
    let reply: Reply;
    try {
      reply = await this.#nova.call('POST', `${this.#path}/action`, undefined, body);
    } catch (error) {
      // The request may have arrived. Only the server's state can tell.
      return messageOf(error);
    }
    const answer = `Nova answered ${describe(reply)}`;
    // Any other 400 says that this server can migrate nowhere, as with a vTPM, SEV or an accelerator.
    if (reply.status === 400 && answer.includes(`host ${to} could not be found`))
      throw moveFailure(this.#move, answer);
    if (reply.status >= 400 && reply.status < 500) throw moveRefusal(this.#move, answer);
    if (reply.status !== 202) return answer;
    return `see openstack server event show ${workload} ${String(reply.headers['x-openstack-request-id'] ?? '')}`.trim();
  }

  async #follow(request: string, signal: AbortSignal): Promise<MoveResult> {
    const move = this.#move;
    for (let atRest = 0; atRest < POLLS_AT_REST;) {
      await sleep(this.#pollSeconds, signal);
      const server = await this.#look(signal);
      if (!server) continue;
      const { status, host, fault } = server;
      if (status === 'ERROR') throw moveFailure(move, `it is in ERROR (${fault ?? request})`);
      if (isBusy(server)) atRest = 0;
      else if (status !== 'ACTIVE') throw moveFailure(move, `it is ${status} on ${host}`);
      else if (host && host !== move.from) return { host };
      else atRest++;
    }
    throw moveFailure(move, `it still runs on ${move.from} (${request})`);
  }

  /** Undefined while the API is down. The migration goes on meanwhile, so its destination has to stay reserved. */
  async #look(signal?: AbortSignal): Promise<Server | undefined> {
    const reply = await this.#nova.call('GET', this.#path, signal).catch(() => undefined);
    if (!reply || reply.status >= 500 || reply.status === 429) return undefined;
    if (reply.status === 404) throw moveFailure(this.#move, 'it was deleted');
    return serverOf(reply);
  }

  /** Stops the migration and waits until the server is at rest. Gives its new host, if the abort came too late. */
  async #abort(): Promise<string | undefined> {
    const listedBy = performance.now() + 1000 * LISTING_SECONDS;
    const awaitsListing = (): boolean => this.#aborted.size === 0 && performance.now() < listedBy;
    for (let polls = 0, atRest = 0; polls < POLLS_AFTER_ABORT || awaitsListing(); polls++) {
      // The error that matters is the one that led here, and the next poll tries again.
      await this.#abortListed().catch(() => undefined);
      await sleep(this.#pollSeconds);
      const server = await this.#look();
      if (!server || isBusy(server)) continue;
      if (server.status === 'ACTIVE' && server.host && server.host !== this.#move.from) return server.host;
      if (this.#aborted.size > 0 || ++atRest === POLLS_AT_REST) break;
    }
    return undefined;
  }

  /** Nova lists a migration only once it has passed the pre-checks, and can miss an abort as it changes status. */
  async #abortListed(): Promise<void> {
    const path = `${this.#path}/migrations`;
    for (const { id, status } of migrationsOf(await this.#nova.call('GET', path))) {
      const stage = `${id} ${status}`;
      if (!this.#aborted.has(stage) && succeeded(await this.#nova.call('DELETE', `${path}/${id}`)))
        this.#aborted.add(stage);
    }
  }
}

function isBusy({ status, task }: Server): boolean {
  return status === 'MIGRATING' || Boolean(task);
}

export const HOST = 'OS-EXT-SRV-ATTR:host';
const TASK = 'OS-EXT-STS:task_state';
const MIB_PER_GIB = 1024;

/** What a migration needs to know of a server. */
export interface Server {
  status: string;
  /** Undefined if the credential may not see it. */
  host: string | null | undefined;
  /** What Nova is doing to it, if anything. */
  task: string | undefined;
  locked: boolean;
  fault: string | undefined;
  /** The most that a migration could have to copy: its memory and local disks. */
  gibibytes: number;
}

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

export function serverOf(reply: Reply): Server {
  const {
    status,
    [HOST]: host,
    [TASK]: task,
    locked = false,
    fault,
    flavor,
  } = jsonOf('Nova', reply, SERVER).server;
  const { ram = 0, disk = 0, ephemeral = 0 } = flavor ?? {};
  const gibibytes = ram / MIB_PER_GIB + disk + ephemeral;
  return { status, host, task: task ?? undefined, locked, fault: fault?.message, gibibytes };
}

export function migrationsOf(reply: Reply): ReturnType<typeof MIGRATIONS>['migrations'] {
  return jsonOf('Nova', reply, MIGRATIONS).migrations;
}

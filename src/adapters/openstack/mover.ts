import type { Mover } from '../../act/mover.js';
import {
  checkCount,
  checkName,
  checkObject,
  checkPositive,
  checkSignal,
  checkText,
  invalid,
} from '../../core/checks.js';
import { ForerunError, messageOf } from '../../core/errors.js';
import type { Move, MoveResult } from '../../schedule/decision.js';
import { fields, optional } from '../../core/shapes.js';
import { sleep, withTimeout } from '../../core/time.js';
import { describe, jsonOf, type Reply } from '../http/client.js';
import { items, nullish } from '../http/foreign-json.js';
import { type KeystoneOptions, NovaSession } from './keystone.js';

/** Settings of a {@link NovaMover}. */
export interface NovaMoverOptions extends KeystoneOptions {
  /** How often to ask how a migration is going. Default 2. */
  pollSeconds?: number;
  /** A migration that takes longer is aborted. Default 900. */
  migrationSeconds?: number;
}

const HOST = 'OS-EXT-SRV-ATTR:host';
const TASK = 'OS-EXT-STS:task_state';
const SERVER = fields({
  server: fields({
    status: checkText,
    [HOST]: nullish(checkText),
    [TASK]: nullish(checkText),
    fault: optional(fields({ message: checkText })),
  }),
});
const MIGRATIONS = fields({ migrations: items(fields({ id: checkCount })) });

/** Nova has no status for a migration that was turned down or rolled back: the server just rests where it was. */
const POLLS_AT_REST = 5;

/** Live-migrates servers through Nova. Workloads are server ids, and hosts are the names of compute hosts. */
export class NovaMover implements Mover {
  readonly #nova: NovaSession;
  readonly #pollSeconds: number;
  readonly #migrationSeconds: number;

  constructor(options: NovaMoverOptions) {
    this.#nova = new NovaSession(checkObject('options', options));
    this.#pollSeconds = checkPositive('pollSeconds', options.pollSeconds ?? 2);
    this.#migrationSeconds = checkPositive('migrationSeconds', options.migrationSeconds ?? 900);
  }

  /** Resolves once the server is active on another host. On an abort or timeout, Nova is asked to stop. */
  async move(move: Move, { signal }: { signal?: AbortSignal } = {}): Promise<MoveResult> {
    const { workload } = checkObject('the move', move);
    // Anything else could name another path.
    if (!/^[\w-]+$/.test(checkName('workload', workload)))
      throw invalid('workload', "a server's id", workload);
    checkName('from', move.from);
    if (checkName('to', move.to) === move.from) throw refusal(move, 'it is there already');
    checkSignal(signal)?.throwIfAborted();
    await this.#checkReady(move, signal);

    const tooSlow = (): Error =>
      new ForerunError('TIMEOUT', `Migrating ${workload} took over ${this.#migrationSeconds} s`);
    let stopped: AbortSignal | undefined;
    try {
      return await withTimeout(
        this.#migrationSeconds,
        tooSlow,
        async (inner) => this.#outcome(move, await this.#request(move, (stopped = inner)), inner),
        signal,
      );
    } catch (error) {
      // The error that matters is the first; Nova ends a migration that cannot be aborted by its own timeout.
      if (stopped?.aborted) await this.#abort(workload).catch(() => undefined);
      throw error;
    }
  }

  async #checkReady(move: Move, signal?: AbortSignal): Promise<void> {
    const reply = await this.#nova.call('GET', `servers/${move.workload}`, signal);
    if (reply.status === 404) throw refusal(move, 'Nova does not know it');
    const { status, [HOST]: host, [TASK]: task } = jsonOf('Nova', reply, SERVER).server;
    if (host === undefined)
      throw refusal(move, `the credential may not see ${HOST}, as an administrator can`);
    if (host !== move.from) throw refusal(move, `it is on ${host}, not ${move.from}`);
    if (status !== 'ACTIVE' || task) throw refusal(move, `it is ${task ?? status}`);
  }

  /** Gives what is known of the request, for the message should nothing come of it. */
  async #request(move: Move, signal: AbortSignal): Promise<string> {
    const body = { 'os-migrateLive': { host: move.to, block_migration: 'auto' } };
    let reply: Reply;
    try {
      reply = await this.#nova.call('POST', `servers/${move.workload}/action`, signal, body);
    } catch (error) {
      // The request may have arrived. Only the server's state can tell.
      return messageOf(error);
    }
    const answer = `Nova answered ${describe(reply)}`;
    // A 400 is about the destination, which a failure counts against and a refusal does not.
    if (reply.status === 400) throw failure(move, answer);
    if (reply.status > 400 && reply.status < 500) throw refusal(move, answer);
    if (reply.status !== 202) return answer;
    return `see openstack server event show ${move.workload} ${String(reply.headers['x-openstack-request-id'] ?? '')}`;
  }

  async #outcome(move: Move, request: string, signal: AbortSignal): Promise<MoveResult> {
    for (let atRest = 0; atRest < POLLS_AT_REST;) {
      await sleep(this.#pollSeconds, signal);
      // The migration goes on while the API is down, so its destination has to stay reserved.
      const reply = await this.#nova.call('GET', `servers/${move.workload}`, signal).catch(() => undefined);
      if (!reply || reply.status >= 500 || reply.status === 429) continue;
      if (reply.status === 404) throw failure(move, 'it was deleted');
      const { status, [HOST]: host, [TASK]: task, fault } = jsonOf('Nova', reply, SERVER).server;
      if (status === 'ERROR') throw failure(move, `it is in ERROR (${fault?.message ?? request})`);
      if (task || status === 'MIGRATING') atRest = 0;
      else if (status !== 'ACTIVE') throw failure(move, `it is ${status} on ${host}`);
      else if (host && host !== move.from) return { host };
      else atRest++;
    }
    throw failure(move, `it still runs on ${move.from} (${request.trim()})`);
  }

  async #abort(server: string): Promise<void> {
    const path = `servers/${server}/migrations`;
    const { migrations } = jsonOf('Nova', await this.#nova.call('GET', path), MIGRATIONS);
    for (const { id } of migrations) await this.#nova.call('DELETE', `${path}/${id}`);
  }
}

function refusal({ workload, to }: Move, why: string): ForerunError {
  return new ForerunError('MOVE_REFUSED', `${workload} cannot migrate to ${to}: ${why}`);
}

function failure({ workload, to }: Move, why: string): ForerunError {
  return new ForerunError('MOVE_FAILED', `${workload} did not migrate to ${to}: ${why}`);
}

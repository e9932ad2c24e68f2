import { HostTurns, migrationSecondsFor } from '../../act/migration.js';
import { moveFailure, type Mover } from '../../act/mover.js';
import { checkName, checkObject, checkPositive, checkText, ifGiven } from '../../core/checks.js';
import { codeOf, ForerunError, messageOf } from '../../core/errors.js';
import { checkOptions, signalOf } from '../../core/options.js';
import { list, where } from '../../core/shapes.js';
import { sleep, withTimeout } from '../../core/time.js';
import { type Move, moveRefusal, type MoveResult } from '../../schedule/decision.js';
import { fieldOf } from '../../system/kernel-files.js';
import { checkLibvirtUri, Virsh } from './virsh.js';

/** Settings of a {@link LiveMigrationMover}. */
export interface LiveMigrationMoverOptions {
  /** The libvirt URI of each host. */
  hosts: Record<string, string>;
  /** Further arguments of `virsh migrate`, such as `--tls`, `--auto-converge` or `--copy-storage-all`. */
  flags?: readonly string[];
  /** A migration that takes longer is aborted. Default 800 for each GiB of the domain's memory, and at least 1,600. */
  migrationSeconds?: number;
  /** For each other call of `virsh`, and for an aborted migration to end. Default 30. */
  timeoutSeconds?: number;
}

interface Candidate {
  uuid: string;
  persistent: boolean;
  gibibytes: number;
}

/** How libvirt and QEMU say that a domain can migrate nowhere, because of its disks or devices. */
const UNMIGRATABLE =
  /Unsafe migration|cannot migrate domain|migration (is )?(disabled|blocked)|non-migratable/i;
const ABORT_EVERY_SECONDS = 0.2;
const KIB_PER_GIB = 2 ** 20;

const checkFlags = list(where(checkText, 'text without NUL', (flag) => !flag.includes('\0')));

/** Live-migrates libvirt domains, one at a time from each host. Workloads are the names of domains. */
export class LiveMigrationMover implements Mover {
  /** It ends every move by its own limits, so a `Rebalancer` sets none. */
  readonly timeoutSeconds: number = Infinity;
  readonly #hosts = new Map<string, Virsh>();
  readonly #flags: string[];
  readonly #migrationSeconds?: number;
  readonly #turns = new HostTurns(1);

  constructor(options: LiveMigrationMoverOptions) {
    const {
      hosts,
      flags = [],
      migrationSeconds,
      timeoutSeconds,
    } = checkOptions('LiveMigrationMover', options, ['hosts', 'flags', 'migrationSeconds', 'timeoutSeconds']);
    for (const [id, uri] of Object.entries(checkObject('hosts', hosts)))
      this.#hosts.set(
        checkName('a host', id),
        new Virsh({ uri: checkLibvirtUri(`hosts.${id}`, uri), timeoutSeconds }),
      );
    this.#flags = checkFlags('flags', flags);
    this.#migrationSeconds = ifGiven(migrationSeconds, (seconds) =>
      checkPositive('migrationSeconds', seconds),
    );
  }

  /**
   * Resolves once the domain runs on the destination, to which its definition moves too. An abort or timeout
   * cancels the migration and waits for that; if the domain has arrived all the same, this resolves.
   */
  async move(move: Move, options: { signal?: AbortSignal } = {}): Promise<MoveResult> {
    const signal = signalOf('move', options);
    checkName('workload', checkObject('the move', move).workload);
    const [source, destination] = [this.#hostOf(move.from), this.#hostOf(move.to)];
    // A migration to the same daemon can hang it.
    if (source.uri === destination.uri) throw moveRefusal(move, 'it is there already');
    return this.#turns.take(move.from, signal, async () => {
      const domain = await candidateOf(move, source, signal);
      try {
        await this.#migrate(move, domain, signal);
      } catch (error) {
        // An arriving domain is paused until it has left the source for good.
        if ((await runsOn(destination, domain)) && !(await runsOn(source, domain))) return { host: move.to };
        signal?.throwIfAborted();
        if (codeOf(error) !== 'REMOTE_FAILED') throw error;
        const why = messageOf(error);
        throw UNMIGRATABLE.test(why) ? moveRefusal(move, why) : moveFailure(move, why);
      }
      return { host: move.to };
    });
  }

  async #migrate(move: Move, domain: Candidate, signal?: AbortSignal): Promise<void> {
    const source = this.#hostOf(move.from);
    const seconds = this.#migrationSeconds ?? migrationSecondsFor(domain.gibibytes);
    const tooSlow = (): Error =>
      new ForerunError('TIMEOUT', `Migrating ${move.workload} took over ${seconds} s`);
    const command = ['migrate', '--live', '--domain', domain.uuid, '--desturi', this.#hostOf(move.to).uri];
    // A definition left behind could be started a second time, on the same disks.
    if (domain.persistent) command.push('--persistent', '--undefinesource');
    signal?.throwIfAborted();
    const kill = new AbortController();
    const migration = source.runUntil([...command, ...this.#flags], kill.signal);
    try {
      await withTimeout(seconds, tooSlow, () => migration, signal);
    } catch (error) {
      if (codeOf(error) !== 'REMOTE_FAILED') await cancel(source, domain, migration);
      throw error;
    } finally {
      kill.abort();
    }
  }

  #hostOf(host: string): Virsh {
    const virsh = this.#hosts.get(host);
    if (virsh) return virsh;
    throw new ForerunError('NOT_FOUND', `No libvirt URI is given for the host ${JSON.stringify(host)}`);
  }
}

/** Trouble here is a refusal: nothing has been disturbed, and the destination is not to blame. */
async function candidateOf(move: Move, source: Virsh, signal?: AbortSignal): Promise<Candidate> {
  const refuse = (error: unknown): never => {
    signal?.throwIfAborted();
    throw moveRefusal(move, messageOf(error));
  };
  const uuid = (await source.domains(signal).catch(refuse)).find(({ name }) => name === move.workload)?.uuid;
  if (!uuid) throw moveRefusal(move, `it is not active on ${move.from}`);
  const { stdout, errors } = await source
    .runAll([`dominfo ${uuid}`, `domjobinfo ${uuid}`], signal)
    .catch(refuse);
  const field = (name: string): string | undefined => new RegExp(`^${name}: +(.*\\S)`, 'm').exec(stdout)?.[1];
  const state = field('State');
  if (state !== 'running') throw moveRefusal(move, state ? `it is ${state}` : errors);
  // Otherwise an abort could cancel somebody else's backup or migration.
  if (field('Job type') !== 'None') throw moveRefusal(move, 'it is busy with another job');
  const gibibytes = (fieldOf(stdout, 'Max memory') ?? 0) / KIB_PER_GIB;
  return { uuid, persistent: field('Persistent') === 'yes', gibibytes };
}

/** Asks again and again until `virsh migrate` ends, since there is no job to abort while it is still connecting. */
async function cancel(source: Virsh, { uuid }: Candidate, migration: Promise<unknown>): Promise<void> {
  const ended = new AbortController();
  const end = (): void => ended.abort();
  migration.then(end, end);
  const keepAsking = async (signal: AbortSignal): Promise<never> => {
    for (;;) {
      await source.run(['domjobabort', uuid], signal).catch(() => undefined);
      await sleep(ABORT_EVERY_SECONDS, signal);
    }
  };
  // However the asking ends, the caller goes on to look where the domain is.
  await withTimeout(source.timeoutSeconds, () => new Error(), keepAsking, ended.signal).catch(
    () => undefined,
  );
}

async function runsOn(host: Virsh, { uuid }: Candidate): Promise<boolean> {
  return (await host.run(['domstate', uuid]).catch(() => '')).trim() === 'running';
}

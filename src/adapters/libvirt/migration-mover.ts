import { HostTurns, type Migration, migrationSecondsFor, seeThrough } from '../../act/migration.js';
import { moveFailure, type Mover } from '../../act/mover.js';
import { checkPositive, checkText } from '../../core/checks.js';
import { codeOf, ForerunError, messageOf } from '../../core/errors.js';
import { orDefault, readOptions, signalOf } from '../../core/options.js';
import { list, optional, fullRecord, where } from '../../core/shapes.js';
import { after, sleep } from '../../core/time.js';
import { checkMove, type Move, moveRefusal, type MoveResult } from '../../schedule/decision.js';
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

/** Live-migrates libvirt domains, one at a time from each host. Workloads are the names of domains. */
export class LiveMigrationMover implements Mover {
  /** It ends every move by its own limits, so a `Rebalancer` sets none. */
  readonly timeoutSeconds: number = Infinity;
  readonly #options: LiveMigrationMoverOptions & { flags: string[] };
  readonly #turns = new HostTurns(1);

  constructor(options: LiveMigrationMoverOptions) {
    this.#options = readOptions('LiveMigrationMover', options, {
      hosts: fullRecord(checkLibvirtUri),
      flags: orDefault(list(where(checkText, 'text without NUL', (flag) => !flag.includes('\0'))), []),
      migrationSeconds: optional(checkPositive),
      timeoutSeconds: optional(checkPositive),
    });
  }

  /**
   * Resolves once the domain runs on the destination, to which its definition moves too. An abort or timeout
   * cancels the migration and waits for that; if the domain has arrived all the same, this resolves.
   */
  async move(move: Move, options: { signal?: AbortSignal } = {}): Promise<MoveResult> {
    const signal = signalOf('move', options);
    const { from, to } = checkMove('move', move);
    const [source, destination] = [this.#hostOf(from), this.#hostOf(to)];
    // A migration to the same daemon can hang it.
    if (source.uri === destination.uri) throw moveRefusal(move, 'it is there already');
    return this.#turns.take(from, signal, async () => {
      const domain = await candidateOf(move, source, signal);
      const { flags, migrationSeconds = migrationSecondsFor(domain.gibibytes) } = this.#options;
      signal?.throwIfAborted();
      const migration = startMigration(move, domain, source, destination, flags);
      return seeThrough(move, migration, migrationSeconds, signal);
    });
  }

  #hostOf(host: string): Virsh {
    const { hosts, timeoutSeconds } = this.#options;
    if (Object.hasOwn(hosts, host)) return new Virsh({ uri: hosts[host]!, timeoutSeconds });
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

function startMigration(
  move: Move,
  domain: Candidate,
  source: Virsh,
  destination: Virsh,
  flags: string[],
): Migration {
  const command = ['migrate', '--live', '--domain', domain.uuid, '--desturi', destination.uri];
  // A definition left behind could be started a second time, on the same disks.
  if (domain.persistent) command.push('--persistent', '--undefinesource');
  const ended = new AbortController();
  const running = source.runUntil([...command, ...flags], ended.signal);
  void Promise.allSettled([running]).then(() => ended.abort());
  const runsOn = async (host: Virsh): Promise<boolean> =>
    (await host.run(['domstate', domain.uuid]).catch(() => undefined))?.stdout.trim() === 'running';
  // An arriving domain is paused until it has left the source for good.
  const hasArrived = async (): Promise<boolean> => (await runsOn(destination)) && !(await runsOn(source));
  return {
    async follow() {
      try {
        await running;
        return move.to;
      } catch (error) {
        if (await hasArrived()) return move.to;
        if (codeOf(error) !== 'REMOTE_FAILED') throw error;
        const why = messageOf(error);
        throw UNMIGRATABLE.test(why) ? moveRefusal(move, why) : moveFailure(move, why);
      }
    },
    async cancel() {
      const clearLimit = after(source.timeoutSeconds, () => ended.abort());
      // It asks again and again until `virsh migrate` ends, since there is no job to abort while that is still connecting.
      while (!ended.signal.aborted) {
        await source.run(['domjobabort', domain.uuid], ended.signal).catch(() => undefined);
        await sleep(ABORT_EVERY_SECONDS);
      }
      clearLimit();
      return (await hasArrived()) ? move.to : undefined;
    },
  };
}

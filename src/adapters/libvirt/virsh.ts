import { execFile, type ExecFileException } from 'node:child_process';
import { promisify } from 'node:util';
import { checkPositive } from '../../core/checks.js';
import { ForerunError } from '../../core/errors.js';
import { withTimeout } from '../../core/time.js';
import { parseCpuList } from '../../system/kernel-files.js';

/** How to reach a libvirt daemon. */
export interface LibvirtOptions {
  /** Such as `qemu:///system` or `qemu+ssh://host/system`. There is no default, so that no daemon is reached by accident. */
  uri: string;
  /** For each call of `virsh`, other than a migration itself. Default 30. */
  timeoutSeconds?: number;
}

/** A domain that has a process, whether it is running or paused. */
export interface ActiveDomain {
  /** Commands are given this, since `virsh` would take a name such as `101` for another domain's id. */
  uuid: string;
  /** Changes each time that the domain is started. */
  id: number;
  name: string;
}

interface Output {
  stdout: string;
  /** What `virsh` complained of, on one line. */
  errors: string;
}

/** The statistics of one domain take a few kilobytes. */
const MOST_OUTPUT_BYTES = 64 * 2 ** 20;
const LONGEST_QUOTE = 500;

/** The value is not shown, as it may hold a password. */
export function checkLibvirtUri(name: string, value: unknown): string {
  if (typeof value === 'string' && /^\w[^\0\r\n]*$/.test(value)) return value;
  throw new ForerunError('INVALID_ARGUMENT', `${name} must be a libvirt URI, such as qemu:///system`);
}

/** One libvirt daemon, reached through the `virsh` program, which brings every transport and login that libvirt has. */
export class Virsh {
  readonly uri: string;
  readonly timeoutSeconds: number;

  constructor({ uri, timeoutSeconds = 30 }: LibvirtOptions) {
    this.uri = checkLibvirtUri('uri', uri);
    this.timeoutSeconds = checkPositive('timeoutSeconds', timeoutSeconds);
  }

  run(command: readonly string[], signal?: AbortSignal): Promise<Output> {
    const tooSlow = (): Error =>
      new ForerunError('TIMEOUT', `libvirt did not answer within ${this.timeoutSeconds} s`);
    return withTimeout(this.timeoutSeconds, tooSlow, (kill) => this.runUntil(command, kill), signal);
  }

  /** Runs commands over one connection, and goes on after one that fails. They must hold no text from outside. */
  runAll(commands: readonly string[], signal?: AbortSignal): Promise<Output> {
    // The exit status is that of the last command.
    return this.run([[...commands, 'echo'].join(';')], signal);
  }

  async domains(signal?: AbortSignal): Promise<ActiveDomain[]> {
    const { stdout } = await this.run(['list', '--uuid', '--id', '--name'], signal);
    const rows = stdout.matchAll(/^([\da-f-]{36}) (\d+) ([^\n]+)/gm);
    return [...rows].map(([, uuid, id, name]) => ({ uuid: uuid!, id: Number(id), name: name! }));
  }

  /** The CPUs that each vCPU may run on, by the domain's UUID. A domain that has gone is left out. */
  async vcpuPins(uuids: readonly string[], signal?: AbortSignal): Promise<Map<string, number[][]>> {
    const commands = uuids.flatMap((uuid) => [`echo =${uuid}`, `vcpupin ${uuid} --live`]);
    const { stdout } = await this.runAll(commands, signal);
    const pins = new Map<string, number[][]>();
    for (const [, uuid, table] of stdout.matchAll(/=([\da-f-]{36})([^=]*)/g)) {
      const vcpus = [...table!.matchAll(/^ *\d+ +([\d,-]+) *$/gm)].map(([, list]) => parseCpuList(list!));
      if (vcpus.length > 0) pins.set(uuid!, vcpus);
    }
    return pins;
  }

  /** Has no time limit. Aborting `kill` ends the process. */
  async runUntil(command: readonly string[], kill: AbortSignal): Promise<Output> {
    // Answers are read in English, and names stay UTF-8.
    const env = { ...process.env, LC_ALL: 'C.UTF-8', LANGUAGE: '' };
    const options = { env, signal: kill, killSignal: 'SIGKILL', maxBuffer: MOST_OUTPUT_BYTES } as const;
    const running = promisify(execFile)('virsh', ['--quiet', `--connect=${this.uri}`, ...command], options);
    running.child.stdin?.end();
    try {
      const { stdout, stderr } = await running;
      return { stdout, errors: complaintsIn(stderr) };
    } catch (error) {
      kill.throwIfAborted();
      const { code, signal, stderr = '' } = error as ExecFileException & { stderr?: string };
      if (code === 'ENOENT')
        throw new ForerunError('UNSUPPORTED', 'libvirt needs the virsh command: install libvirt-clients');
      // No cause: it quotes the command line, URI and all.
      throw new ForerunError('REMOTE_FAILED', `virsh failed: ${complaintsIn(stderr) || (signal ?? code)}`);
    }
  }
}

function complaintsIn(stderr: string): string {
  const complaints = stderr.replace(/^error: /gm, '').trim();
  return complaints.replace(/\s*\n/g, '; ').slice(0, LONGEST_QUOTE);
}

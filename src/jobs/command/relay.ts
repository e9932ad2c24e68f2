import { type ChildProcess, spawn } from 'node:child_process';
import { readProcessStat } from '../../system/process-tree.js';
import { send } from './end-tree.js';

const STOPPING: NodeJS.Signals[] = ['SIGINT', 'SIGQUIT', 'SIGTERM'];
export const RELAYED: NodeJS.Signals[] = [...STOPPING, 'SIGHUP', 'SIGUSR1', 'SIGUSR2', 'SIGALRM'];
/** For a sender that signals the processes of a group or a service one after another. */
const SETTLE_MS = 30;

/** Prints each signal it gets, and echoes each line, until its input ends. */
const WITNESS = `
for name in ${RELAYED.map((name) => name.slice(3)).join(' ')}; do trap "echo SIG$name; hit=1" $name; done
while hit=; read -r line || [ "$hit" ]; do [ -z "$line" ] || echo "$line"; done`;

/**
 * Passes the signals that this process gets on to a child, until the function it returns is called.
 *
 * A signal from the terminal, or one sent to the whole group, has reached the child already. Node does not say who
 * sent a signal, so a small shell in the same group is the witness: what it got too is not passed on.
 */
export function relaySignals(
  childPid: () => Promise<number | undefined>,
  onStopSignal: () => void,
): () => void {
  if (process.platform === 'win32') {
    // The console gives Ctrl-C to every process attached to it.
    process.on('SIGINT', onStopSignal);
    return () => void process.off('SIGINT', onStopSignal);
  }
  const witness = new Witness();
  const deciding = new Set<NodeJS.Signals>();
  const relay = (signal: NodeJS.Signals): void => {
    if (STOPPING.includes(signal)) onStopSignal();
    if (deciding.has(signal)) return;
    deciding.add(signal);
    void Promise.all([witness.saw(signal), childPid()]).then(([toGroup, pid]) => {
      if (deciding.delete(signal) && pid !== undefined && !(toGroup && sharesGroup(pid))) send(pid, signal);
    });
  };
  for (const signal of RELAYED) process.on(signal, relay);
  return () => {
    for (const signal of RELAYED) process.off(signal, relay);
    deciding.clear();
    witness.dismiss();
  };
}

function sharesGroup(pid: number): boolean {
  return readProcessStat(pid)?.group === readProcessStat(process.pid)?.group;
}

class Witness {
  readonly #shell?: ChildProcess;
  readonly #seen = new Set<string>();
  /** Questions that wait for their echo. */
  readonly #asked: (() => void)[] = [];
  #gone = false;

  constructor() {
    const leave = (): void => {
      this.#gone = true;
      for (const answer of this.#asked.splice(0)) answer();
    };
    try {
      this.#shell = spawn('/bin/sh', ['-c', WITNESS], { stdio: ['pipe', 'pipe', 'ignore'], env: {} });
    } catch {
      leave();
    }
    this.#shell?.on('error', leave).on('exit', (_, signal) => {
      // It had not set its traps yet.
      if (signal) this.#seen.add(signal);
      leave();
    });
    this.#shell?.stdin?.on('error', () => undefined);
    this.#shell?.stdout?.setEncoding('utf8').on('data', (text: string) => {
      for (const line of text.split('\n')) {
        if (line === '?') this.#asked.shift()?.();
        else this.#seen.add(line);
      }
    });
  }

  /** Without a shell, as in some containers, the answer is no and every signal is passed on. */
  async saw(signal: NodeJS.Signals): Promise<boolean> {
    await new Promise((resolve) => setTimeout(resolve, SETTLE_MS));
    if (!this.#gone) {
      // The shell runs its traps before it echoes, however busy the machine is.
      await new Promise<void>((resolve) => {
        this.#asked.push(resolve);
        this.#shell?.stdin?.write('?\n');
      });
    }
    return this.#seen.delete(signal);
  }

  dismiss(): void {
    this.#shell?.kill('SIGKILL');
  }
}

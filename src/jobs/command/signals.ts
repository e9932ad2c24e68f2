// Signals for a job. Its tree is ended from here only where the supervisor cannot do it: that is missing, was killed,
// or cannot see the whole tree.
import { spawnSync } from 'node:child_process';
import { attempt } from '../../core/errors.js';
import { newId } from '../../store/ids.js';
import { readText } from '../../system/kernel-files.js';
import { listProcesses, type ProcessStat, treeOf } from '../../system/process-tree.js';
import { sleep } from '../../core/time.js';

type Process = Pick<ProcessStat, 'pid' | 'parent' | 'state' | 'startTicks'>;

const STOPPING: NodeJS.Signals[] = ['SIGINT', 'SIGQUIT', 'SIGTERM'];
export const RELAYED: NodeJS.Signals[] = [...STOPPING, 'SIGHUP', 'SIGUSR1', 'SIGUSR2', 'SIGALRM'];
/** For a sender that signals the processes of a group or a service one after another. */
const SETTLE_MS = 30;
/** A process stuck in the kernel outlasts even SIGKILL. */
const GIVE_UP_MS = 3000;
const POLL_SECONDS = 0.05;

/** Hands the signals that this process gets to `relay`, until the function it returns is called. */
export function relaySignals(relay: (signal: NodeJS.Signals) => void, onStopSignal: () => void): () => void {
  if (process.platform === 'win32') {
    // The console gives Ctrl-C to every process attached to it.
    process.on('SIGINT', onStopSignal);
    return () => void process.off('SIGINT', onStopSignal);
  }
  const settling = new Set<NodeJS.Signals>();
  const listener = (signal: NodeJS.Signals): void => {
    if (STOPPING.includes(signal)) onStopSignal();
    if (!settling.has(signal)) setTimeout(() => settling.delete(signal) && relay(signal), SETTLE_MS);
    settling.add(signal);
  };
  for (const signal of RELAYED) process.on(signal, listener);
  return () => {
    for (const signal of RELAYED) process.off(signal, listener);
    settling.clear();
  };
}

/** Puts a mark in the environment, by which descendants are still found after their parent has exited. */
export function markTree(env: NodeJS.ProcessEnv): { env: NodeJS.ProcessEnv; mark: string } {
  const mark = newId();
  return { env: { ...env, FORERUN_TREE: env.FORERUN_TREE ? `${env.FORERUN_TREE},${mark}` : mark }, mark };
}

/** Asks a process and all that descend from it to end, and kills those that have not after a grace period. */
export async function endTree(root: number, mark: string | undefined, graceSeconds: number): Promise<void> {
  if (process.platform === 'win32') return void spawnSync('taskkill', ['/pid', String(root), '/t', '/f']);
  const start = performance.now();
  /** Start times by PID, so that a reused PID is left alone. */
  const members = new Map<number, number>();
  for (let round = 0; performance.now() - start < 1000 * graceSeconds + GIVE_UP_MS; round++) {
    const processes = listProcesses() ?? listWithPs();
    const roots = processes.filter(
      ({ pid, startTicks }) =>
        (round === 0 && pid === root) ||
        members.get(pid) === startTicks ||
        (mark !== undefined && readText(`/proc/${pid}/environ`)?.includes(mark)),
    );
    const alive = treeOf(
      processes,
      roots.map(({ pid }) => pid),
    ).filter(({ state }) => !/^[ZX]/.test(state));
    if (round === 0 && processes.length === 0) send(root, 'SIGKILL');
    if (alive.length === 0) return;
    for (const { pid, startTicks } of alive) {
      members.set(pid, startTicks);
      // What starts after the first round is left to tidy up until the grace period is over.
      if (performance.now() - start >= 1000 * graceSeconds) send(pid, 'SIGKILL');
      else if (round === 0) send(pid, 'SIGTERM', 'SIGCONT');
    }
    await sleep(POLL_SECONDS);
  }
}

function listWithPs(): Process[] {
  const { stdout } = spawnSync('/bin/ps', ['-A', '-o', 'pid=,ppid=,state='], { encoding: 'utf8' });
  return [...(stdout ?? '').matchAll(/(\d+) +(\d+) +(\S+)/g)].map(([, pid, parent, state]) => ({
    pid: Number(pid),
    parent: Number(parent),
    state: state!,
    startTicks: 0,
  }));
}

/** Passes over a process that has ended meanwhile, or belongs to another user. */
export function send(pid: number, ...signals: NodeJS.Signals[]): void {
  for (const signal of signals) attempt(() => process.kill(pid, signal));
}

import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { inForeground } from '../../system/process-tree.js';
import { resourceLimit } from '../../system/kernel-files.js';
import { Stopwatch } from '../stopwatch.js';
import { send } from './signals.js';
import type { Exit, Order, Started } from './started.js';

type Child = { pid: number; status: Promise<Pick<Exit, 'exitCode' | 'signalNumber'>> };

const SAMPLE_MS = 100;

/**
 * Node reports a child that a real-time signal killed as having exited with 0. The true status is field 52 of its
 * `stat` file until the event loop reaps it, so this thread starts the child and keeps its own loop from turning.
 */
const WAITER = `
  const { parentPort, workerData } = process.getBuiltinModule('worker_threads');
  const child = process.getBuiltinModule('child_process').spawn(...workerData);
  let status = 0;
  child.on('exit', (code, signal) => parentPort.postMessage([code, signal, status & 127]));
  if (child.pid) parentPort.postMessage(child.pid);
  try {
    for (let ms = 1; child.pid; ms = Math.min(2 * ms, 20)) {
      const stat = process.getBuiltinModule('fs').readFileSync('/proc/' + child.pid + '/stat', 'latin1');
      const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
      status = Number(fields[49]);
      if (fields[0] === 'Z' || Number(fields[1]) !== process.pid) break;
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
    }
  } catch {}`;

/** Starts a program without the supervisor, so that only its time and its end are seen. */
export async function startDirectly(order: Order): Promise<Started> {
  const { command, cwd, env, stdio, timeoutSeconds = Infinity } = order;
  const { pid, status } = await startChild(command[0]!, command.slice(1), { cwd, env: { ...env }, stdio });
  const stopwatch = new Stopwatch();
  let wasDue = false;
  const timer = setInterval(() => {
    const { seconds } = stopwatch;
    order.report({ seconds });
    // After Ctrl-Z this timer fires before the stopwatch has heard of the stop, so it takes two looks.
    if (wasDue && seconds >= timeoutSeconds) order.onTimeout();
    wasDue = seconds + SAMPLE_MS / 1000 >= timeoutSeconds;
  }, SAMPLE_MS);
  const exit = status.then(async (ended) => {
    clearInterval(timer);
    return { ...ended, seconds: await stopwatch.stop() };
  });
  const relay = (signal: NodeJS.Signals): void => {
    // The terminal gives these to the program as well.
    if (!((signal === 'SIGINT' || signal === 'SIGQUIT') && inForeground())) send(pid, signal);
  };
  return { pid, exit, relay };
}

async function startChild(...call: [program: string, args: string[], options: SpawnOptions]): Promise<Child> {
  const statusOf = ([code, name, unnamed]: unknown[]): Awaited<Child['status']> =>
    name || unnamed
      ? { signalNumber: constants.signals[name as NodeJS.Signals] ?? unnamed }
      : { exitCode: code as number };
  // A thread reserves address space, and Node aborts if it cannot have it.
  if (['address space', 'data size'].every((name) => resourceLimit(name, process.pid)?.soft === Infinity)) {
    const { Worker } = await import('node:worker_threads');
    const waiter = new Worker(WAITER, { eval: true, workerData: call, execArgv: [], env: {} });
    return new Promise((resolve, reject) => {
      const status: Child['status'] = new Promise((ended) =>
        waiter.on('error', reject).on('message', (message: number | unknown[]) => {
          if (typeof message === 'number') resolve({ pid: message, status });
          else ended(statusOf(message));
        }),
      );
    });
  }
  const child = spawn(...call);
  await once(child, 'spawn');
  return { pid: child.pid!, status: once(child, 'exit').then(statusOf) };
}

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { Stopwatch } from '../stopwatch.js';
import type { Exit, Order, Started } from './started.js';

const SAMPLE_MS = 100;

/** Starts a program without the supervisor, so that only its time and its end are seen. */
export async function startDirectly(order: Order): Promise<Started> {
  const { command, cwd, env, stdio, timeoutSeconds = Infinity } = order;
  const child = spawn(command[0]!, command.slice(1), { cwd, env, stdio });
  await once(child, 'spawn');
  const status = new Promise<Omit<Exit, 'seconds'>>((resolve) =>
    child
      .on('error', () => undefined)
      .on('exit', (code, name) =>
        resolve(name ? { signalNumber: constants.signals[name] } : { exitCode: code! }),
      ),
  );
  const stopwatch = new Stopwatch();
  let wasLate = false;
  const timer = setInterval(() => {
    const { seconds } = stopwatch;
    order.onSample({ seconds });
    // After Ctrl-Z this timer fires before the stopwatch has heard of the stop, so it takes two looks.
    if (wasLate && seconds >= timeoutSeconds) order.onTimeout();
    wasLate = seconds + SAMPLE_MS / 1000 >= timeoutSeconds;
  }, SAMPLE_MS);
  const exit = status.then(async (ended) => {
    clearInterval(timer);
    return { ...ended, seconds: await stopwatch.stop() };
  });
  return { pid: child.pid!, exit };
}

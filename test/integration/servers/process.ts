import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { accessSync, constants, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** The program's path. A missing one fails the test: a skipped test would pass for ever. */
export function findProgram(name) {
  for (const folder of process.env.PATH.split(delimiter)) {
    try {
      accessSync(resolve(folder, name), constants.X_OK);
      return resolve(folder, name);
    } catch {
      continue;
    }
  }
  throw new Error(
    `${name} is not on PATH. Install the test servers with: source .ci/servers && source .ci/virtualization && source .ci/slurm`,
  );
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await new Promise((done) => server.close(done));
  return port;
}

export function serverFolder(name) {
  const path = mkdtempSync(join(tmpdir(), `forerun-${name}-`));
  return { path, remove: () => rmSync(path, { recursive: true, force: true, maxRetries: 3 }) };
}

/** Starts a server and waits until `isReady` resolves truthy. Gives a function that stops it. */
export async function startServer(program, args, isReady, options = {}) {
  const child = spawn(findProgram(program), args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  let log = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text) => (log = (log + text).slice(-4000)));
  const exited = once(child, 'exit');
  const stop = async (signal = 'SIGKILL') => {
    child.kill(signal);
    await exited;
  };
  const deadline = Date.now() + 120_000;
  while (!(await isReady(log).catch(() => false))) {
    if (child.exitCode !== null || child.signalCode !== null || Date.now() > deadline) {
      await stop();
      throw new Error(`${program} did not start:\n${log}`);
    }
    await sleep(100);
  }
  return stop;
}

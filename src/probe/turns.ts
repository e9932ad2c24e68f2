import { rmSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { codeOf } from '../core/errors.js';
import { checkConditions } from '../core/run.js';
import { sleep } from '../core/time.js';
import type { Reading } from './reading.js';

const LONGEST_MESSAGE = 16_384;

/** A local address for this user's probes. On Linux and Windows it is no file, and vanishes with its process. */
export function meetingPlace(name = `forerun-probe-${process.getuid?.() ?? ''}`): string {
  // Full length, because versions of Node differ in how they pad a shorter abstract name.
  if (process.platform === 'linux') return `\0${name}`.padEnd(108, '-');
  return process.platform === 'win32' ? `\\\\.\\pipe\\${name}` : join(tmpdir(), name);
}

/**
 * Keeps the processes of one user from measuring each other. Whoever gets to listen at `address` measures, and
 * sends the reading to those who connected meanwhile. They take it if it is for the same `key`, and otherwise have
 * their turn next. After `patienceSeconds`, or where local sockets are forbidden, a caller measures regardless.
 */
export async function takeTurn(
  { address, key, patienceSeconds }: { address: string; key: string; patienceSeconds: number },
  measure: () => Promise<Reading>,
  signal: AbortSignal,
): Promise<Reading> {
  const deadline = performance.now() + 1000 * patienceSeconds;
  while (performance.now() < deadline) {
    const server = await listen(address);
    if (server === 'forbidden') break;
    if (server !== 'taken') return lead(server, key, measure);
    const reading = readingFor(key, await follow(address, deadline, signal));
    if (reading) return reading;
    await sleep(Math.random() / 200, signal);
  }
  signal.throwIfAborted();
  return measure();
}

function listen(path: string): Promise<Server | 'taken' | 'forbidden'> {
  return new Promise((resolve) => {
    const server = createServer();
    server.on('error', (error) => resolve(codeOf(error) === 'EADDRINUSE' ? 'taken' : 'forbidden'));
    // Exclusive, or the workers of a cluster would all be let in.
    server.listen({ path, exclusive: true }, () => resolve(server));
  });
}

async function lead(server: Server, key: string, measure: () => Promise<Reading>): Promise<Reading> {
  const followers: Socket[] = [];
  server.on('connection', (socket) => followers.push(socket.on('error', () => undefined)));
  let message = '';
  try {
    const reading = await measure();
    message = JSON.stringify({ key, reading });
    return reading;
  } finally {
    server.close();
    for (const socket of followers) socket.end(message, () => socket.destroy());
  }
}

/** What the leader sent before it hung up, died or ran out of time. */
function follow(path: string, deadline: number, signal: AbortSignal): Promise<string> {
  return new Promise((resolve) => {
    let text = '';
    const socket = connect({ path, signal }).setEncoding('utf8');
    const timer = setTimeout(() => socket.destroy(), Math.max(1, deadline - performance.now()));
    socket.on('data', (chunk: string) => (text += chunk).length > LONGEST_MESSAGE && socket.destroy());
    socket.on('error', (error) => {
      const leftByTheDead = codeOf(error) === 'ECONNREFUSED' && path.startsWith('/');
      if (leftByTheDead) rmSync(path, { force: true });
    });
    socket.on('close', () => {
      clearTimeout(timer);
      resolve(text);
    });
  });
}

function readingFor(key: string, text: string): Reading | undefined {
  try {
    const { key: theirKey, reading } = JSON.parse(text) as { key: string; reading: Reading };
    checkConditions({ time: reading.time, probe: reading, signals: reading.signals });
    return theirKey === key ? reading : undefined;
  } catch {
    return undefined;
  }
}

// Callers that probed at the same moment would measure each other, so they share a reading or take turns.
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { attempt, codeOf } from '../core/errors.js';
import { checkConditions } from '../core/run.js';
import { sleep, untilAborted } from '../core/time.js';
import type { Reading } from './reading.js';

interface Turn {
  address: string;
  /** The same for callers that would measure the same thing. */
  key: string;
  patienceSeconds: number;
}

const LONGEST_MESSAGE = 16_384;
const flights = new Map<string, { reading: Promise<Reading>; stop: AbortController; waiting: number }>();

/** This process's callers take one turn together. The measuring stops when all of them have given up. */
export async function shareReading(
  turn: Turn,
  measure: (signal: AbortSignal) => Promise<Reading>,
  signal?: AbortSignal,
): Promise<Reading> {
  signal?.throwIfAborted();
  const stop = new AbortController();
  const flight = flights.get(turn.key) ?? { reading: takeTurn(turn, measure, stop.signal), stop, waiting: 0 };
  flights.set(turn.key, flight);
  flight.waiting++;
  return untilAborted(flight.reading, signal).finally(() => {
    if (--flight.waiting > 0) return;
    flights.delete(turn.key);
    flight.stop.abort();
  });
}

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
  { address, key, patienceSeconds }: Turn,
  measure: (signal: AbortSignal) => Promise<Reading>,
  signal: AbortSignal,
): Promise<Reading> {
  const deadline = performance.now() + 1000 * patienceSeconds;
  while (performance.now() < deadline) {
    // Exclusive, or the workers of a cluster would all be let in.
    const server = createServer().listen({ path: address, exclusive: true });
    const refusal = await once(server, 'listening').then(() => undefined, codeOf);
    if (server.listening) return lead(server, key, () => measure(signal));
    if (refusal !== 'EADDRINUSE') break;
    const reading = readingFor(key, await follow(address, deadline, signal));
    if (reading) return reading;
    await sleep(Math.random() / 200, signal);
  }
  signal.throwIfAborted();
  return measure(signal);
}

async function lead(server: Server, key: string, measure: () => Promise<Reading>): Promise<Reading> {
  const followers: Socket[] = [];
  server.on('error', () => undefined);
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
  return attempt(() => {
    const { key: theirKey, reading } = JSON.parse(text) as { key: string; reading: Reading };
    checkConditions({ time: reading.time, probe: reading, signals: reading.signals });
    return theirKey === key ? reading : undefined;
  });
}

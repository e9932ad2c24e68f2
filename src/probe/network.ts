// The network probe's protocol. The client sends PING, one at a time, and each is sent back. It then sends FETCH,
// and the server answers with random bytes until it has sent MOST_BYTES or the client hangs up.
import { randomBytes } from 'node:crypto';
import { on, once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { invalid } from '../core/checks.js';
import { median } from '../core/statistics.js';
import { withTimeout } from '../core/time.js';

const PING = 'forerun ping 1\n';
const FETCH = 'forerun send 1\n';
const PINGS = 5;
const MOST_BYTES = 16 * 2 ** 20;
const BLOCK_BYTES = 2 ** 16;
/** The pings stop after this long, and so does the transfer. */
const PHASE_MS = 200;
/** Neither side keeps a connection for longer. */
const LONGEST_SECONDS = 3;
const MOST_CONNECTIONS = 16;

export interface Address {
  host: string;
  port: number;
}

/** From `HOST:PORT`, with an IPv6 host in brackets. */
export function checkAddress(name: string, text: unknown): Address {
  const [, ipv6, host = ipv6, port] = /^(?:\[([\w:.%]+)\]|([\w.-]+)):(\d{1,5})$/.exec(String(text)) ?? [];
  if (typeof text === 'string' && host !== undefined && Number(port) < 2 ** 16)
    return { host, port: Number(port) };
  throw invalid(name, 'HOST:PORT', text);
}

/** Times round trips to, and a short download from, a `forerun probe --serve`. Gives them as signals. */
export function measureNetwork(address: Address, outer: AbortSignal): Promise<Record<string, number>> {
  const tooSlow = (): Error =>
    new Error(`${address.host}:${address.port} gave no answer in ${LONGEST_SECONDS} s`);
  return withTimeout(LONGEST_SECONDS, tooSlow, (signal) => converse(address, signal), outer);
}

async function converse(address: Address, signal: AbortSignal): Promise<Record<string, number>> {
  const socket = connect({ ...address, noDelay: true, signal }).on('error', () => undefined);
  const notOurs = (): Error =>
    new Error(`${address.host}:${address.port} is busy, or no forerun probe --serve`);
  try {
    await once(socket, 'connect');
    const chunks = on(socket, 'data', { close: ['close'] });
    const receive = async (): Promise<Buffer | undefined> =>
      ((await chunks.next()).value as [Buffer] | undefined)?.[0];
    const trips: number[] = [];
    for (const first = performance.now(); trips.length < PINGS && performance.now() - first < PHASE_MS;) {
      const sent = performance.now();
      socket.write(PING);
      if (String(await receive()) !== PING) throw notOurs();
      trips.push(performance.now() - sent);
    }
    const start = performance.now();
    socket.write(FETCH);
    let bytes = 0;
    do {
      const chunk = await receive();
      if (!chunk) throw notOurs();
      bytes += chunk.length;
    } while (bytes < MOST_BYTES && performance.now() - start < PHASE_MS);
    const rate = (1000 * bytes) / (performance.now() - start);
    // In small units, since models read large signals on a log scale.
    return { net_latency_us: Math.round(1000 * median(trips)), net_bytes_per_second: Math.round(rate) };
  } finally {
    socket.destroy();
  }
}

/** Answers network probes. It reads nothing of the machine, and each connection is bounded in bytes and time. */
export async function serveProbes({ host, port }: Address): Promise<Server> {
  // Random, so that nothing on the way can compress it.
  const block = randomBytes(BLOCK_BYTES);
  const server = createServer({ noDelay: true }, (socket) => answer(socket, block));
  server.maxConnections = MOST_CONNECTIONS;
  await once(server.listen(port, host), 'listening');
  return server;
}

function answer(socket: Socket, block: Buffer): void {
  const timer = setTimeout(() => socket.resetAndDestroy(), 1000 * LONGEST_SECONDS);
  let pings = 0;
  socket.on('error', () => undefined).on('close', () => clearTimeout(timer));
  socket.on('data', (chunk) => {
    const request = socket.writableEnded ? undefined : String(chunk);
    if (request === PING && pings++ < PINGS) return void socket.write(PING);
    if (request !== FETCH) return void socket.destroy();
    // The one block is queued many times over, which takes no memory.
    for (let sent = 0; sent < MOST_BYTES; sent += BLOCK_BYTES) socket.write(block);
    socket.end();
  });
}

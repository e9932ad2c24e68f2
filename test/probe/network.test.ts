import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { Probe } from '../../src/probe/index.js';
import { checkAddress, measureNetwork, serveProbes } from '../../src/probe/network.js';
import { cli } from '../support/cli.js';

const never = new AbortController().signal;

async function addressOf(server) {
  if (!server.listening) await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  return { host: '127.0.0.1', port: server.address().port };
}

test('probe --serve answers on loopback, and a reading has latency and throughput', async () => {
  const server = cli(['probe', '--serve', '0']);
  onTestFinished(() => (server.kill(), server));
  const [network] = /127\.0\.0\.1:\d+/.exec(await once(server.stdout, 'data'));
  const { signals, method } = JSON.parse((await cli(['probe', '--json', '--probe-network', network])).stdout);
  expect(signals.net_latency_us).toBeGreaterThan(0);
  expect(signals.net_bytes_per_second).toBeGreaterThan(1e5);
  expect(method).toContain(network);
});

test('an address that is no probe server is absent with the reason, and the rest is measured', async () => {
  const { port } = await addressOf(
    createServer((socket) => socket.on('error', () => {}).end('HTTP/1.1 400\r\n')),
  );
  const reading = await new Probe({ network: `127.0.0.1:${port}` }).measure();
  expect(reading).toMatchObject({
    cpu: expect.any(Number),
    absent: { network: expect.stringContaining('--serve') },
  });
  expect(reading.signals).not.toHaveProperty('net_bytes_per_second');
});

test.each([
  ['forerun send 1\n', 16 * 2 ** 20],
  ['GET / HTTP/1.1\r\n\r\n', 0],
])('the server answers %j with %d bytes, and goes on serving', async (request, expected) => {
  const address = await addressOf(await serveProbes({ host: '127.0.0.1', port: 0 }));
  const socket = connect(address);
  socket.resume().write(request);
  await once(socket, 'close');
  expect(socket.bytesRead).toBe(expected);
  expect(await measureNetwork(address, never)).toHaveProperty('net_latency_us');
});

test('an address is HOST:PORT', () => {
  expect(checkAddress('network', '[::1]:7417')).toEqual({ host: '::1', port: 7417 });
  for (const network of ['db', 'http://db:80', 'db:99999', 7417])
    expect(() => new Probe({ network })).toThrow('network must be HOST:PORT');
});
